//! The host's share of a proof: adding up the results of the device's MSMs.

use crate::msm::Windows;
use group::{Curve as _, Group, prime::PrimeCurveAffine};
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Proof, Query};

/// A = α + Σ wᵢ·Aᵢ, B = β + Σ wᵢ·Bᵢ and C = Σ wᵢ·Lᵢ + Σ hⱼ·Hⱼ, so far.
pub struct ProofAssembler<C: Curve> {
    /// A and B end before C does, so they are made affine meanwhile.
    a: C::G1,
    b: C::G2,
    c: <C::G1 as PrimeCurveAffine>::Curve,
}

impl<C: Curve> ProofAssembler<C> {
    /// Before any MSM.
    pub fn new(alpha: C::G1, beta: C::G2) -> Self {
        Self { a: alpha, b: beta, c: Group::identity() }
    }

    /// Adds the result of an MSM over a query, or over a part of it, from the points that `write_results` wrote.
    pub fn add(&mut self, query: Query, windows: Windows, results: &[u64]) {
        match query {
            Query::A => self.a = (windows.total::<C::G1>(results) + self.a).to_affine(),
            Query::BG2 => self.b = (windows.total::<C::G2>(results) + self.b).to_affine(),
            _ => self.c += windows.total::<C::G1>(results),
        }
    }

    /// The proof, once every MSM is added.
    pub fn proof(&self) -> Proof {
        Proof::new(self.a, self.b, self.c.to_affine())
    }
}

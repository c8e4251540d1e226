//! Proofs, and their encoding as bytes.

use crate::curve::{CheckedPoint, Pairing, PointError};
use crate::verifier::name_point;
use crate::{CurveKind, ProofError, on_curve};
use proofrack_plugin_api::curve::{Curve, Point};

/// A proof that may be published. Its points are in their subgroups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    curve: CurveKind,
    a: Vec<u64>,
    b: Vec<u64>,
    c: Vec<u64>,
}

impl Proof {
    /// Takes three points of the prime-order subgroups.
    pub fn new<C: Pairing>(a: C::G1, b: C::G2, c: C::G1) -> Self {
        Self { curve: C::KIND, a: a.to_limbs(), b: b.to_limbs(), c: c.to_limbs() }
    }

    /// A, B and C, or `None` for a proof on another curve.
    pub fn points<C: Pairing>(&self) -> Option<(C::G1, C::G2, C::G1)> {
        (self.curve == C::KIND).then(|| self.typed::<C>())
    }

    fn typed<C: Curve>(&self) -> (C::G1, C::G2, C::G1) {
        (Point::from_limbs(&self.a), Point::from_limbs(&self.b), Point::from_limbs(&self.c))
    }

    /// The curve.
    pub fn curve(&self) -> CurveKind {
        self.curve
    }

    /// Takes three points as they were decoded, and checks that a valid proof could have them.
    pub fn checked<C: Pairing>(
        a: Result<C::G1, PointError>,
        b: Result<C::G2, PointError>,
        c: Result<C::G1, PointError>,
    ) -> Result<Self, ProofError> {
        Ok(Self::new::<C>(
            name_point("A", a.and_then(|a| a.finite()?.in_subgroup()))?,
            name_point("B", b.and_then(|b| b.finite()?.in_subgroup()))?,
            name_point("C", c.and_then(|c| c.in_subgroup()))?,
        ))
    }

    /// The inverse of [`Proof::to_bytes`]. There must be [`CurveKind::proof_bytes`] of them.
    pub fn from_bytes(curve: CurveKind, bytes: &[u8]) -> Result<Self, ProofError> {
        let (a, rest) = bytes.split_at(bytes.len() / 4);
        let (b, c) = rest.split_at(bytes.len() / 2);
        on_curve!(curve, C => Self::checked::<C>(decode::<C, _>(a), decode::<C, _>(b), decode::<C, _>(c)))
    }

    /// A, B and C. On BLS12-381 they are compressed, as bellperson writes them. On BN254 they are the
    /// eight big-endian words that Ethereum's verifiers take.
    pub fn to_bytes(&self) -> Vec<u8> {
        on_curve!(self.curve, C => {
            let (a, b, c) = self.typed::<C>();
            [encode::<C, _>(&a), encode::<C, _>(&b), encode::<C, _>(&c)].concat()
        })
    }
}

fn encode<C: Pairing, P: CheckedPoint>(point: &P) -> Vec<u8> {
    if C::COMPRESSES_PROOFS { point.to_bytes().as_ref().into() } else { point.to_big_endian() }
}

fn decode<C: Pairing, P: CheckedPoint>(bytes: &[u8]) -> Result<P, PointError> {
    if !C::COMPRESSES_PROOFS {
        return P::from_big_endian(bytes);
    }
    let mut repr = P::Repr::default();
    repr.as_mut().copy_from_slice(bytes);
    Option::from(P::from_bytes_unchecked(&repr)).ok_or(PointError::OffCurve)
}

//! Verifying keys.

use crate::{CurveKind, Forgeable, on_curve};

/// A verifying key, in the ABI's limbs. Its points are in their subgroups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyingKey {
    /// The curve.
    pub curve: CurveKind,
    /// α in G1.
    pub alpha_g1: Vec<u64>,
    /// β in G2.
    pub beta_g2: Vec<u64>,
    /// γ in G2.
    pub gamma_g2: Vec<u64>,
    /// δ in G2.
    pub delta_g2: Vec<u64>,
    /// A point in G1 for each public wire, the constant 1 first.
    pub ic: Vec<Vec<u64>>,
}

impl VerifyingKey {
    /// How many public inputs a proof has, not counting the constant 1.
    pub fn public_inputs(&self) -> usize {
        self.ic.len() - 1
    }

    /// Why anyone can forge proofs for this key, if its points show that. `None` does not prove a ceremony sound.
    pub fn forgeable(&self) -> Option<Forgeable> {
        on_curve!(self.curve, C => Forgeable::find::<C>(self))
    }
}

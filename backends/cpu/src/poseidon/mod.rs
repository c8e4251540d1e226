//! Poseidon over BLS12-381's scalars, on many preimages at once. No proof needs it, but Filecoin's witnesses are
//! mostly its values, and the packed fields that make it quick live in this crate.
//!
//! It is the optimised form of the Poseidon paper's appendix B: round keys are added after the S-boxes, the partial
//! rounds have sparse matrices, and the full round before those has a matrix of its own.

mod rounds;
#[cfg(test)]
mod tests;

use crate::packed::{Lanes, Single, dispatch};
use proofrack_plugin_api::Scalar;
use rounds::{Element, Hash, rounds};

/// What defines a hash. Its *width* is one more than its arity, and every number must be below r.
pub struct PoseidonConstants {
    /// The first element of the state, before the preimage.
    pub tag: Scalar,
    /// The full rounds on each side of the partial ones.
    pub half_full_rounds: usize,
    /// One for each element of the first state, then one for each S-box but those of the last round.
    pub round_keys: Vec<Scalar>,
    /// The matrix of the full rounds, by rows. The state is a row vector on its left.
    pub matrix: Vec<Vec<Scalar>>,
    /// The matrix of the last full round before the partial ones.
    pub matrix_before_partial: Vec<Vec<Scalar>>,
    /// One for each partial round.
    pub sparse_matrices: Vec<SparseMatrix>,
}

/// The identity matrix, but for its first column and its first row.
pub struct SparseMatrix {
    /// The whole first column.
    pub column: Vec<Scalar>,
    /// The first row, without its first element.
    pub row: Vec<Scalar>,
}

/// Takes a preimage's index, and the next values of its hash: 64 at most.
pub type Trace<'a> = &'a mut dyn FnMut(usize, &[Scalar]);

/// A hash with its constants in the processor's form.
pub struct Poseidon {
    arity: usize,
    /// For a preimage that is alone, which would leave the other lanes empty.
    alone: Box<dyn Hash>,
    together: Box<dyn Hash>,
}

impl Poseidon {
    /// A number of preimages that fills the lanes of any processor.
    pub const BATCH: usize = 8;

    /// Uses the fastest arithmetic that this processor has.
    ///
    /// # Panics
    /// Unless the arity is from 1 to 15.
    pub fn new(constants: &PoseidonConstants) -> Self {
        Self::with_lanes(constants, Lanes::fastest())
    }

    fn with_lanes(constants: &PoseidonConstants, lanes: Lanes) -> Self {
        Self {
            arity: constants.matrix.len() - 1,
            alone: rounds::<Single<Element>>(constants),
            together: dispatch!(lanes, rounds::<Element>(constants)),
        }
    }

    /// The digest of each preimage. They lie end to end, and their numbers are below r.
    ///
    /// `trace` gets what a circuit has as wires, for each preimage in order. For each S-box that is x, x², x⁴, and x⁵
    /// plus its key, and after the last one the digest. The first round has no x, and nothing for the tag.
    ///
    /// # Panics
    /// If the last preimage is not whole.
    pub fn hash(&self, preimages: &[Scalar], trace: Option<Trace<'_>>) -> Vec<Scalar> {
        assert!(preimages.len().is_multiple_of(self.arity), "each preimage must have the hash's arity");
        let rounds = if preimages.len() == self.arity { &self.alone } else { &self.together };
        rounds.hash(preimages, trace)
    }
}

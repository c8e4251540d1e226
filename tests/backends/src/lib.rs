//! Circuits, keys and reference provers for testing backends. The README says how to run the tests.

mod backend_list;
mod chosen;
mod packed_key;
mod reference;
mod sapling;

pub use chosen::{ChosenBackend, all_backends, fast_backends};
pub use packed_key::pack_key;
pub use proofrack_conform::oracle::{Basis, PointPattern, TestKey, seeded};
pub use reference::BellpersonKey;
pub use sapling::Sapling;

use proofrack_conform::oracle;

/// A circuit with a witness, on bellperson's curve.
pub type Instance = oracle::Instance<blstrs::Scalar>;
/// One row of its matrices.
pub type Row = oracle::Row<blstrs::Scalar>;
/// A key of the oracle's, on bellperson's curve.
pub type SyntheticKey = oracle::SyntheticKey<blstrs::Bls12>;

//! Circuits, keys and reference provers for testing backends. The README says how to run the tests.

mod packed_key;
mod reference;
mod roster;
mod sapling;
mod subject;

pub use packed_key::pack_key;
pub use proofrack_conform::oracle::{Basis, Points, TestKey, seeded};
pub use reference::Reference;
pub use sapling::Sapling;
pub use subject::{Subject, all_backends, fast_backends};

use proofrack_conform::oracle;

/// A circuit with a witness, on bellperson's curve.
pub type Instance = oracle::Instance<blstrs::Scalar>;
/// One row of its matrices.
pub type Row = oracle::Row<blstrs::Scalar>;
/// A key of the oracle's, on bellperson's curve.
pub type SyntheticKey = oracle::SyntheticKey<blstrs::Bls12>;

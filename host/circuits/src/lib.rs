//! From a bellperson circuit on BLS12-381 to what a prover needs.
//!
//! [`record`] gives its matrices and [`synthesize`] its witness; [`write_r1cs`] and [`write_wtns`] put
//! them in files; [`write_test_key`] and [`write_test_zkey`] make keys. [`Workload`] has the circuits that benchmarks use,
//! on either curve.

mod iden3;
mod r1cs;
mod record;
mod repeat;
mod setup;
mod witness;
mod workload;
mod zero_rows;

pub use iden3::{write_r1cs, write_wtns, write_wtns_on};
pub use r1cs::{R1cs, R1csView};
pub use record::{record, record_with_witness};
pub use repeat::record_repeated;
pub use setup::{SetupError, Trapdoor, write_test_key, write_test_zkey};
pub use witness::{synthesize, synthesize_quickly};
pub use workload::{UnknownWorkload, Workload};
pub use zero_rows::zero_row_share;

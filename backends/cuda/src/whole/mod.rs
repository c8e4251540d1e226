//! Proofs with a key that fits the device whole: all of a proof is queued at once, and two are in flight.

mod head;
mod job;
mod key;
mod prove;

pub use key::{JOBS_IN_FLIGHT, Outline, WholeKey};
pub use prove::Prover;

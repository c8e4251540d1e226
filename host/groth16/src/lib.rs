//! The part of Groth16 that the host does itself, because it trusts no backend: it checks a backend's points,
//! blinds them, and verifies the result. This crate reads no file and starts no process.

pub mod curve;

mod forgery;
mod key;
mod proof;
mod verifier;

pub use curve::CurveKind;
pub use forgery::Forgeable;
pub use key::VerifyingKey;
pub use proof::Proof;
pub use verifier::{Blinder, ProofError, Verifier};

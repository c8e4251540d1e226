//! Filecoin's circuits: commit phase 2 of a sealed sector, and what a test key needs.
//!
//! The Filecoin crates have no hook for a prover, but their circuits are public. This crate builds those,
//! and is the only one that depends on them.

mod input;
pub mod native;
mod partition;
mod proof_type;
mod sector;

pub use partition::Partition;
pub use proof_type::{ProofType, STANDARD_CIRCUITS};
pub use sector::{Commit1, Sector};

use proofrack_engine::{Error, Result};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Calls into the Filecoin crates, which panic on some malformed proofs and settings.
fn guarded<T, E: Display>(
    context: impl Display,
    call: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => cause.to_string(),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").into()
        }
    };
    Err(Error::bad_input(format_args!("{context}: {cause}")))
}

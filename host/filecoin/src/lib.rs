//! Filecoin's circuits: commit phase 2 of a sealed sector, and what a test key needs.
//!
//! The Filecoin crates have no hook for a prover, but their circuits are public. This crate builds those,
//! and is the only one that depends on them.

mod commit;
mod input;
mod partition;
mod proof_type;

pub use commit::Commit1;
pub use partition::Partition;
pub use proof_type::ProofType;

use proofrack_prover::{Error, ErrorKind, Result};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn bad_input(message: impl Display) -> Error {
    Error::new(ErrorKind::BadInput, message)
}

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
    Err(bad_input(format_args!("{context}: {cause}")))
}

//! From bellperson circuits to verified proofs, on a [`Rack`](proofrack_engine::Rack).
//!
//! ```text
//! circuit -> gate -> values only -> engine -> proof
//!              ^                      |
//!              +- matrices and values +  the first time, and once more after a proof that fails
//! ```
//!
//! Each circuit of a batch has a thread that takes this way. The gate bounds how many are being run and
//! the memory of their witnesses, so synthesis goes on while the engine proves.

mod cache;
mod circuit;
mod error;
mod gate;
mod key;
mod partitions;
mod passage;
mod pipeline;

pub use circuit::{Once, Provable};
pub use error::{Error, ErrorKind, Result};
pub use key::Key;
pub use partitions::Partitions;
pub use pipeline::{Options, Pipeline, Step};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A circuit's panic may pass through a lock, and leaves what it guards whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

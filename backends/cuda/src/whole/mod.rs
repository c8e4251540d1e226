//! Proofs with a key that fits the device whole: all of a proof is queued at once, and two are in flight.

mod buffers;
mod head_start;
mod key;
mod plan;
mod prove;
mod queue;

pub use key::WholeKey;
pub use plan::WholePlanner;

/// One proof uploads, or finishes on the host, while the other computes.
pub const PROOFS_IN_FLIGHT: u32 = 2;

//! Proofs with a key that is too large to be whole: one chunk at a time, through one stream.
//!
//! Each chunk of a query is a sum of its own, so that scratch memory goes by the chunk and not by the key.
//! That memory lies over the vectors that the quotient has finished with. Chunks that do not fit the device
//! wait in pinned host memory, and come in while the one before is in use.

mod belt;
mod key;
mod plan;
mod prove;

pub use key::ChunkedKey;
pub use plan::{LARGEST_CHUNK, Needs};

//! Proofs with a key that is too large to be whole: one chunk at a time, through one stream.
//!
//! Each chunk of a query is an MSM of its own, so that scratch memory grows with the chunk and not with the key.
//! Chunks that do not fit the device wait in pinned host memory, and are prefetched while the one before is in use.

mod key;
mod plan;
mod prefetch;
mod prove;
mod workspace;

pub use key::ChunkedKey;
pub use plan::{ChunkPlan, ChunkPlanner, MAX_CHUNK_POINTS};

/// The partitions of a Filecoin sector. In a larger batch, the shared pass is under a tenth of a proof, and a job
/// that must evict the key waits longer.
const MAX_BATCH: usize = 10;

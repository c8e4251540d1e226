//! A part of a key's points or matrices, on the device or ready to be streamed to it.

use crate::driver::{Buffer, Pinned};
use crate::gpu::LoadContext;
use proofrack_plugin_api::Result;
use rayon::prelude::*;

/// What one thread fills at a time.
const PIECE_BYTES: usize = 2 << 20;

/// Bytes that proofs only read.
pub enum KeyChunk {
    /// On the device.
    Resident(Buffer),
    /// In pinned host memory.
    Streamed(Pinned),
}

/// Loads chunks, and keeps each on the device if it fits what is left of the budget.
pub struct ChunkLoader<'a> {
    pub loading: &'a LoadContext<'a>,
    pub resident_budget: u64,
}

impl ChunkLoader<'_> {
    /// Loads `count` items of `size` bytes, a multiple of 8, on the current rayon pool. `fill` is as for
    /// [`Transfers::upload_with`](crate::transfer::Transfers::upload_with).
    pub fn load(
        &mut self,
        count: usize,
        size: usize,
        fill: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<KeyChunk> {
        let LoadContext { gpu, stream, .. } = self.loading;
        if let Some(left) = self.resident_budget.checked_sub((count * size) as u64) {
            let buffer = self.loading.allocate(count * size)?;
            gpu.transfers.upload_with(stream, &buffer, count, size, fill)?;
            self.resident_budget = left;
            return Ok(KeyChunk::Resident(buffer));
        }
        let mut memory = Pinned::new(&gpu.context, count * size / 8)?;
        let piece = PIECE_BYTES / size;
        let pieces = bytemuck::cast_slice_mut(memory.words_mut()).par_chunks_mut(piece * size);
        pieces.enumerate().try_for_each(|(index, bytes)| fill(index * piece, bytes))?;
        Ok(KeyChunk::Streamed(memory))
    }
}

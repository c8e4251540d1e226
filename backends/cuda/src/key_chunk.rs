//! A part of a key's points or matrices, on the device or ready to be streamed to it.

use crate::driver::{Buffer, Pinned};
use crate::gpu::LoadContext;
use crate::point_reader::PointReader;
use proofrack_plugin_api::{Query, Result};
use rayon::prelude::*;
use std::ops::Range;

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
        if let Some(buffer) = self.allocate_resident(count * size)? {
            gpu.transfers.upload_with(stream, &buffer, count, size, fill)?;
            return Ok(KeyChunk::Resident(buffer));
        }
        let mut memory = Pinned::large(&gpu.context, count * size / 8)?;
        let piece = PIECE_BYTES / size;
        let pieces = bytemuck::cast_slice_mut(memory.words_mut()).par_chunks_mut(piece * size);
        pieces.enumerate().try_for_each(|(index, bytes)| fill(index * piece, bytes))?;
        Ok(KeyChunk::Streamed(memory))
    }

    /// Loads points of `size` bytes. Those that are to be streamed may be decoded in `staging`, which must have room.
    pub fn load_points(
        &mut self,
        reader: &PointReader<'_>,
        (query, indices): (Query, Range<usize>),
        size: usize,
        staging: &Buffer,
    ) -> Result<KeyChunk> {
        let (LoadContext { gpu, stream, .. }, bytes) = (self.loading, indices.len() * size);
        if let Some(buffer) = self.allocate_resident(bytes)? {
            return reader.read(query, indices, &buffer).map(|()| KeyChunk::Resident(buffer));
        }
        if !reader.decodes_on_device(query) {
            let fill = |first, bytes: &mut [u8]| reader.read_on_host(query, indices.start + first, bytes);
            return self.load(indices.len(), size, fill);
        }
        // Locking the pages takes one thread, and the others read meanwhile.
        let (memory, read) =
            rayon::join(|| Pinned::large(&gpu.context, bytes / 8), || reader.read(query, indices, staging));
        let mut memory = read.and(memory)?;
        // SAFETY: the memory is next touched after the stream has finished, or freed after the device has.
        unsafe { stream.download(staging, 0, &mut memory, bytes)? };
        stream.finish().map(|()| KeyChunk::Streamed(memory))
    }

    /// `None` once the budget has too little left.
    fn allocate_resident(&mut self, bytes: usize) -> Result<Option<Buffer>> {
        let Some(left) = self.resident_budget.checked_sub(bytes as u64) else { return Ok(None) };
        self.resident_budget = left;
        self.loading.allocate(bytes).map(Some)
    }
}

//! A piece of a key, on the device or ready to be sent there.

use crate::driver::{Buffer, Pinned};
use crate::gpu::Errand;
use proofrack_plugin_api::Result;
use rayon::prelude::*;

/// What one thread fills at a time.
const PIECE_BYTES: usize = 2 << 20;

/// Bytes that proofs only read.
pub enum Cargo {
    Resident(Buffer),
    Streamed(Pinned),
}

/// Loads cargo, and keeps on the device whatever comes while its allowance lasts.
pub struct Loader<'a> {
    pub errand: &'a Errand<'a>,
    pub allowance: u64,
}

impl Loader<'_> {
    /// Loads `count` items of `size` bytes, a multiple of 8, on the current rayon pool. `fill` is as for
    /// [`Transfers::upload_with`](crate::transfer::Transfers::upload_with).
    pub fn load(
        &mut self,
        (count, size): (usize, usize),
        fill: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<Cargo> {
        let Errand { gpu, stream, .. } = self.errand;
        if let Some(left) = self.allowance.checked_sub((count * size) as u64) {
            let buffer = self.errand.allocate(count * size)?;
            gpu.transfers.upload_with(stream, &buffer, (count, size), fill)?;
            self.allowance = left;
            return Ok(Cargo::Resident(buffer));
        }
        let (mut memory, piece) = (Pinned::new(&gpu.context, count * size / 8)?, PIECE_BYTES / size);
        let pieces = bytemuck::cast_slice_mut(memory.words_mut()).par_chunks_mut(piece * size);
        pieces.enumerate().try_for_each(|(index, bytes)| fill(index * piece, bytes))?;
        Ok(Cargo::Streamed(memory))
    }
}

//! Copies to and from the device, through pinned chunks that are allocated once.
//!
//! Threads of the current rayon pool fill some chunks while the copy engine drains others.

use crate::driver::{Buffer, Context, Event, Pinned, Stream};
use crate::pool::Pool;
use bytemuck::Pod;
use proofrack_plugin_api::Result;
use rayon::prelude::*;
use std::sync::Arc;

const CHUNK_BYTES: usize = 2 << 20;
/// A smaller piece costs more in waking a thread than it saves.
const SMALLEST_PIECE: usize = 256 << 10;
/// This many threads saturate the link.
const MOST_THREADS: usize = 16;

struct Chunk {
    memory: Pinned,
    /// Marks the end of the last copy that used the memory.
    idle: Event,
}

/// Pinned chunks, which are borrowed in turn.
pub struct Transfers {
    chunks: Pool<Chunk>,
    threads: usize,
}

impl Transfers {
    /// Two chunks for each thread. `sleeps` is as for [`Event::new`].
    pub fn new(context: &Arc<Context>, threads: usize, sleeps: bool) -> Result<Self> {
        let threads = threads.min(MOST_THREADS);
        let chunk = |_| {
            Ok(Chunk { memory: Pinned::new(context, CHUNK_BYTES / 8)?, idle: Event::new(context, sleeps)? })
        };
        Ok(Self { chunks: (0..2 * threads).map(chunk).collect::<Result<_>>()?, threads })
    }

    /// Queues `count` items of `size` bytes for the start of `to`. `fill` writes a range of them, given
    /// the index of its first. The bytes are aligned for any integer.
    pub fn upload_with(
        &self,
        stream: &Stream,
        to: &Buffer,
        (count, size): (usize, usize),
        fill: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let piece = (count * size / self.threads).clamp(SMALLEST_PIECE, CHUNK_BYTES) / size;
        let pieces = count.div_ceil(piece);
        // `fill` may let rayon run another task on top of this one. With no more tasks than threads,
        // such a pile cannot hold every chunk.
        (0..pieces.min(self.threads)).into_par_iter().try_for_each(|task| {
            for first in (task..pieces).step_by(self.threads).map(|index| index * piece) {
                let (mut chunk, bytes) = (self.chunks.borrow(), piece.min(count - first) * size);
                chunk.idle.wait()?;
                fill(first, &mut bytemuck::cast_slice_mut(chunk.memory.words_mut())[..bytes])?;
                // SAFETY: the chunk's next user waits for `idle`.
                unsafe { stream.upload(&chunk.memory, to, first * size, bytes)? };
                stream.record(&chunk.idle)?;
            }
            Ok(())
        })
    }

    /// Queues a slice for the start of `to`.
    pub fn upload<T: Pod + Sync>(&self, stream: &Stream, to: &Buffer, items: &[T]) -> Result<()> {
        self.upload_with(stream, to, (items.len(), size_of::<T>()), |first, bytes| {
            bytes.copy_from_slice(&bytemuck::cast_slice(&items[first..])[..bytes.len()]);
            Ok(())
        })
    }

    /// Fills `out` from the start of `from`, after the stream's earlier work.
    pub fn download(&self, stream: &Stream, from: &Buffer, out: &mut [u64]) -> Result<()> {
        out.par_chunks_mut(CHUNK_BYTES / 8).enumerate().try_for_each(|(index, out)| {
            let mut chunk = self.chunks.borrow();
            chunk.idle.wait()?;
            // SAFETY: the memory is next touched after a wait for `idle`.
            unsafe { stream.download(from, index * CHUNK_BYTES, &mut chunk.memory, 8 * out.len())? };
            stream.record(&chunk.idle)?;
            chunk.idle.wait()?;
            out.copy_from_slice(&chunk.memory.words()[..out.len()]);
            Ok(())
        })
    }
}

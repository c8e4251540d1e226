//! Copies to and from the device, through pinned chunks that are allocated once.
//!
//! Threads of the current rayon pool fill some chunks while the copy engine drains others.

use crate::driver::{Buffer, Context, Event, Pinned, Stream};
use crate::pool::Pool;
use bytemuck::Pod;
use proofrack_plugin_api::Result;
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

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

/// Copies what only the device will read. A large piece goes past the cache, which spares reading the old bytes.
fn stage(from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if from.len() > SMALLEST_PIECE {
        use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
        let (from_lines, from_rest) = from.as_chunks::<16>();
        let (to_lines, to_rest) = to.split_at_mut(from.len() - from_rest.len());
        for (from, to) in from_lines.iter().zip(bytemuck::cast_slice_mut::<_, __m128i>(to_lines)) {
            // SAFETY: every x86-64 has SSE2, and the fence comes before any other use of the bytes.
            unsafe { _mm_stream_si128(to, bytemuck::cast(*from)) };
        }
        // SAFETY: as above.
        unsafe { _mm_sfence() };
        return to_rest.copy_from_slice(from_rest);
    }
    to.copy_from_slice(from);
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
        // Pieces go to whichever thread is free, so one that shares its core holds up no other.
        let next = AtomicUsize::new(0);
        let claim = || Some(next.fetch_add(piece, Ordering::Relaxed)).filter(|&first| first < count);
        // `fill` may let rayon run another task on top of this one. With no more tasks than threads,
        // such a pile cannot hold every chunk.
        (0..count.div_ceil(piece).min(self.threads)).into_par_iter().try_for_each(|_| {
            while let Some(first) = claim() {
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
            stage(&bytemuck::cast_slice(&items[first..])[..bytes.len()], bytes);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn staging_copies_any_length_from_any_address() {
        let from: Vec<u8> = (0..SMALLEST_PIECE + 64).map(|index| (index % 251 + 1) as u8).collect();
        for (start, length) in
            [(0, 5), (0, SMALLEST_PIECE + 16), (3, SMALLEST_PIECE + 21), (8, SMALLEST_PIECE + 4)]
        {
            let mut memory = vec![0u128; from.len() / 16];
            let (to, after) = bytemuck::cast_slice_mut(&mut memory).split_at_mut(length);
            stage(&from[start..][..length], to);
            assert!(to == &from[start..][..length] && after.iter().all(|&byte| byte == 0));
        }
    }
}

//! Copies to and from the device, through pinned buffers that are allocated once.
//!
//! Threads of the current rayon pool fill some buffers while the copy engine drains others.

use crate::driver::{Buffer, Context, Event, Pinned, Stream};
use crate::pool::Pool;
use bytemuck::Pod;
use proofrack_plugin_api::Result;
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const BUFFER_BYTES: usize = 2 << 20;
/// A smaller piece costs more in waking a thread than it saves.
const MIN_PIECE_BYTES: usize = 256 << 10;
/// This many threads saturate the link.
const MAX_THREADS: usize = 16;

struct PinnedBuffer {
    memory: Pinned,
    /// Marks the end of the last copy that used the memory.
    idle: Event,
}

/// Copies what only the device will read. A large piece uses non-temporal stores, which spares reading the old bytes.
fn copy_to_pinned(from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if from.len() > MIN_PIECE_BYTES {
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

/// Pinned buffers, which are borrowed in turn.
pub struct Transfers {
    buffers: Pool<PinnedBuffer>,
    threads: usize,
}

impl Transfers {
    /// Two buffers for each thread. `blocking` is as for [`Event::new`].
    pub fn new(context: &Arc<Context>, threads: usize, blocking: bool) -> Result<Self> {
        let threads = threads.min(MAX_THREADS);
        let buffer = |_| {
            Ok(PinnedBuffer {
                memory: Pinned::new(context, BUFFER_BYTES / 8)?,
                idle: Event::new(context, blocking)?,
            })
        };
        Ok(Self { buffers: (0..2 * threads).map(buffer).collect::<Result<_>>()?, threads })
    }

    /// Queues `count` items of `size` bytes for the start of `to`. `fill` writes a range of them, given
    /// the index of its first. The bytes are aligned for any integer.
    pub fn upload_with(
        &self,
        stream: &Stream,
        to: &Buffer,
        count: usize,
        size: usize,
        fill: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let piece = (count * size / self.threads).clamp(MIN_PIECE_BYTES, BUFFER_BYTES) / size;
        // Pieces go to whichever thread is free, so one that shares its core holds up no other.
        let next = AtomicUsize::new(0);
        let claim = || Some(next.fetch_add(piece, Ordering::Relaxed)).filter(|&first| first < count);
        // `fill` may let rayon run another task on top of this one. With no more tasks than threads,
        // the suspended tasks cannot hold every buffer, which would deadlock.
        (0..count.div_ceil(piece).min(self.threads)).into_par_iter().try_for_each(|_| {
            while let Some(first) = claim() {
                let bytes = piece.min(count - first) * size;
                let mut buffer = self.buffers.borrow();
                buffer.idle.wait()?;
                fill(first, &mut bytemuck::cast_slice_mut(buffer.memory.words_mut())[..bytes])?;
                // SAFETY: the buffer's next user waits for `idle`.
                unsafe { stream.upload(&buffer.memory, to, first * size, bytes)? };
                stream.record(&buffer.idle)?;
            }
            Ok(())
        })
    }

    /// Queues a slice for the start of `to`.
    pub fn upload<T: Pod + Sync>(&self, stream: &Stream, to: &Buffer, items: &[T]) -> Result<()> {
        self.upload_with(stream, to, items.len(), size_of::<T>(), |first, bytes| {
            copy_to_pinned(&bytemuck::cast_slice(&items[first..])[..bytes.len()], bytes);
            Ok(())
        })
    }

    /// Fills `out` from the start of `from`, after the stream's earlier work.
    pub fn download(&self, stream: &Stream, from: &Buffer, out: &mut [u64]) -> Result<()> {
        out.par_chunks_mut(BUFFER_BYTES / 8).enumerate().try_for_each(|(index, out)| {
            let mut buffer = self.buffers.borrow();
            buffer.idle.wait()?;
            // SAFETY: the memory is next touched after a wait for `idle`.
            unsafe { stream.download(from, index * BUFFER_BYTES, &mut buffer.memory, 8 * out.len())? };
            stream.record(&buffer.idle)?;
            buffer.idle.wait()?;
            out.copy_from_slice(&buffer.memory.words()[..out.len()]);
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn staging_copies_any_length_from_any_address() {
        let from: Vec<u8> = (0..MIN_PIECE_BYTES + 64).map(|index| (index % 251 + 1) as u8).collect();
        for (start, length) in
            [(0, 5), (0, MIN_PIECE_BYTES + 16), (3, MIN_PIECE_BYTES + 21), (8, MIN_PIECE_BYTES + 4)]
        {
            let mut memory = vec![0u128; from.len() / 16];
            let (to, after) = bytemuck::cast_slice_mut(&mut memory).split_at_mut(length);
            copy_to_pinned(&from[start..][..length], to);
            assert!(to == &from[start..][..length] && after.iter().all(|&byte| byte == 0));
        }
    }
}

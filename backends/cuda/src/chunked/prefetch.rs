//! Double buffering: copies each streamed chunk to the device while the one before is in use.

use crate::driver::{Address, Buffer, Event, Pinned, Stream};
use crate::gpu::LoadContext;
use crate::key_chunk::KeyChunk;
use proofrack_plugin_api::Result;

/// Two buffers on the device, and the stream that fills them.
pub(super) struct Prefetcher {
    pub(super) stream: Stream,
    staging: [StagingBuffer; 2],
}

struct StagingBuffer {
    memory: Buffer,
    /// Marks the end of the last copy into it.
    filled: Event,
    /// Marks the end of the last work that read it.
    released: Event,
}

/// The streamed chunks of one call, in the order of their use. Chunk i goes through staging buffer i % 2.
pub(super) struct PrefetchQueue<'a> {
    prefetcher: &'a Prefetcher,
    chunks: Vec<&'a Pinned>,
    /// How many have had their copy queued.
    sent: usize,
    /// How many have been released.
    used: usize,
}

impl Prefetcher {
    pub(super) fn new(loading: &LoadContext<'_>, staging_bytes: usize) -> Result<Self> {
        let context = &loading.gpu.context;
        let event = || Event::new(context, false);
        let staging = || {
            Ok(StagingBuffer {
                memory: loading.allocate(staging_bytes)?,
                filled: event()?,
                released: event()?,
            })
        };
        Ok(Self { stream: Stream::new(context, 0)?, staging: [staging()?, staging()?] })
    }

    /// A staging buffer, for the load to use before any call does.
    pub(super) fn spare_buffer(&self) -> &Buffer {
        &self.staging[0].memory
    }

    /// Starts a call that will acquire these chunks, in this order.
    pub(super) fn queue<'a>(&'a self, order: impl Iterator<Item = &'a KeyChunk>) -> PrefetchQueue<'a> {
        let streamed = |chunk: &'a KeyChunk| match chunk {
            KeyChunk::Streamed(memory) => Some(memory),
            KeyChunk::Resident(_) => None,
        };
        PrefetchQueue { prefetcher: self, chunks: order.filter_map(streamed).collect(), sent: 0, used: 0 }
    }
}

impl PrefetchQueue<'_> {
    /// Where the next chunk is on the device, for the work that is queued on `compute` until its release.
    pub(super) fn acquire(&mut self, chunk: &KeyChunk, compute: &Stream) -> Result<Address> {
        self.prefetch()?;
        match chunk {
            KeyChunk::Resident(buffer) => Ok(buffer.address()),
            KeyChunk::Streamed(memory) => {
                assert!(std::ptr::eq(memory, self.chunks[self.used]), "a chunk is used out of its order");
                let staging = &self.prefetcher.staging[self.used % 2];
                compute.wait_for(&staging.filled).map(|()| staging.memory.address())
            }
        }
    }

    /// Frees the chunk's staging buffer, once what is queued on `compute` has run.
    pub(super) fn release(&mut self, chunk: &KeyChunk, compute: &Stream) -> Result<()> {
        if let KeyChunk::Streamed(_) = chunk {
            compute.record(&self.prefetcher.staging[self.used % 2].released)?;
            self.used += 1;
        }
        self.prefetch()
    }

    /// Queues a copy into each staging buffer whose last chunk has been released.
    fn prefetch(&mut self) -> Result<()> {
        let stream = &self.prefetcher.stream;
        while self.sent < self.chunks.len().min(self.used + 2) {
            let chunk = self.chunks[self.sent];
            let staging = &self.prefetcher.staging[self.sent % 2];
            stream.wait_for(&staging.released)?;
            // SAFETY: a chunk is never written once it is loaded.
            unsafe { stream.upload(chunk, &staging.memory, 0, size_of_val(chunk.words()))? };
            stream.record(&staging.filled)?;
            self.sent += 1;
        }
        Ok(())
    }
}

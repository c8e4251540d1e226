//! Streams, and the events that order and time them.

use super::{Buffer, Context, Pinned, cuda};
use cudarc::driver::sys;
use proofrack_plugin_api::Result;
use std::ptr::null_mut;
use std::sync::Arc;

/// A queue of device work.
pub struct Stream {
    context: Arc<Context>,
    raw: sys::CUstream,
}

// SAFETY: the driver API is thread-safe.
unsafe impl Send for Stream {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stream {}

impl Stream {
    /// A stream whose blocks go before those of streams with a lower `priority`.
    pub fn new(context: &Arc<Context>, priority: u8) -> Result<Self> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let mut raw = null_mut();
        context.enter()?;
        // SAFETY: the output is writable.
        unsafe { cuda!(cuStreamCreateWithPriority(&mut raw, flags, -i32::from(priority)))? };
        Ok(Self { context: context.clone(), raw })
    }

    /// The handle, with its context made current.
    pub(super) fn enter(&self) -> Result<sys::CUstream> {
        self.context.enter().map(|()| self.raw)
    }

    /// Marks this point of the stream.
    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { cuda!(cuEventRecord(event.raw, self.enter()?)) }
    }

    /// Holds later work back until the event's latest mark is reached.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { cuda!(cuStreamWaitEvent(self.enter()?, event.raw, 0)) }
    }

    /// Blocks until the stream is empty.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { cuda!(cuStreamSynchronize(self.enter()?)) }
    }

    /// Queues zeroing the first `words` 32-bit words of a buffer.
    pub fn clear(&self, buffer: &Buffer, words: usize) -> Result<()> {
        // SAFETY: the range is inside the buffer, which outlives the work.
        unsafe { cuda!(cuMemsetD32Async(buffer.range(0, 4 * words).0, 0, words, self.enter()?)) }
    }

    /// Queues a copy of the first `bytes` of `from` to an offset in `to`.
    ///
    /// # Safety
    /// `from` must not be written until the stream has passed this point.
    pub unsafe fn upload(&self, from: &Pinned, to: &Buffer, offset: usize, bytes: usize) -> Result<()> {
        let from = &from.words()[..bytes.div_ceil(8)];
        // SAFETY: both ranges are checked, and their owners outlive the work.
        unsafe {
            cuda!(cuMemcpyHtoDAsync_v2(to.range(offset, bytes).0, from.as_ptr().cast(), bytes, self.enter()?))
        }
    }

    /// Queues a copy of `bytes` from an offset in `from` to the start of `to`.
    ///
    /// # Safety
    /// `to` must not be touched until the stream has passed this point.
    pub unsafe fn download(&self, from: &Buffer, offset: usize, to: &mut Pinned, bytes: usize) -> Result<()> {
        let to = to.words_mut()[..bytes.div_ceil(8)].as_mut_ptr();
        // SAFETY: both ranges are checked, and their owners outlive the work.
        unsafe { cuda!(cuMemcpyDtoHAsync_v2(to.cast(), from.range(offset, bytes).0, bytes, self.enter()?)) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver lets queued work finish.
        let _ = self.enter().and_then(|raw| unsafe { cuda!(cuStreamDestroy_v2(raw)) });
    }
}

/// A mark in a stream, with the time at which the device reached it.
pub struct Event {
    context: Arc<Context>,
    raw: sys::CUevent,
}

// SAFETY: the driver API is thread-safe.
unsafe impl Send for Event {}
// SAFETY: as for `Send`.
unsafe impl Sync for Event {}

impl Event {
    /// A thread that waits for a `blocking` event sleeps. Otherwise it spins, which wakes sooner and takes a core.
    pub fn new(context: &Arc<Context>, blocking: bool) -> Result<Self> {
        let flags = sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
        let mut raw = null_mut();
        context.enter()?;
        // SAFETY: the output is writable.
        unsafe { cuda!(cuEventCreate(&mut raw, if blocking { flags } else { 0 }))? };
        Ok(Self { context: context.clone(), raw })
    }

    /// Blocks until the latest mark is reached, or returns at once if there is none.
    pub fn wait(&self) -> Result<()> {
        self.context.enter()?;
        // SAFETY: the handle is alive.
        unsafe { cuda!(cuEventSynchronize(self.raw)) }
    }

    /// The nanoseconds since an earlier event. Both must have been reached.
    pub fn nanos_since(&self, earlier: &Event) -> Result<u64> {
        let mut millis = 0.0;
        self.context.enter()?;
        // SAFETY: both handles are alive, and the output is writable.
        unsafe { cuda!(cuEventElapsedTime(&mut millis, earlier.raw, self.raw))? };
        Ok((f64::from(millis) * 1e6) as u64)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver lets a pending mark pass.
        let _ = self.context.enter().and_then(|()| unsafe { cuda!(cuEventDestroy_v2(self.raw)) });
    }
}

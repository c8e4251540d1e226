//! The services that the host offers to one call: cancellation and timing.

use crate::{Error, Result, abi, extension};
use std::ffi::CStr;

/// Where a phase ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum Lane {
    /// On the host's processors.
    Cpu = abi::LANE_CPU,
    /// In a transfer to or from a device.
    Copy = abi::LANE_COPY,
    /// In kernels on a device.
    Compute = abi::LANE_COMPUTE,
}

/// Nanoseconds of `CLOCK_MONOTONIC`, the clock of spans. All processes on a machine share it.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable, and this clock always exists.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The context of one call.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    raw: &'a abi::Call,
}

// SAFETY: the contract of `abi::Call` makes its functions thread-safe.
unsafe impl Send for Call<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Call<'_> {}

impl<'a> Call<'a> {
    /// Views a context that came across the boundary.
    ///
    /// # Safety
    /// `raw` must keep the contract of [`abi::Call`] for `'a`.
    pub unsafe fn from_abi(raw: &'a abi::Call) -> Self {
        Self { raw }
    }

    /// The struct behind the view, for its priority and extensions.
    pub fn as_abi(&self) -> &'a abi::Call {
        self.raw
    }

    /// Fails with [`abi::STATUS_CANCELLED`] once the result is no longer wanted.
    pub fn check_stop(&self) -> Result<()> {
        // SAFETY: the function and its context are valid for `'a`.
        match unsafe { (self.raw.should_stop)(self.raw.context) } {
            0 => Ok(()),
            _ => Err(Error::new(abi::STATUS_CANCELLED, "cancelled")),
        }
    }

    /// Whether the proof of a batch's witness is no longer wanted, so that any proof will do in its place.
    pub fn should_skip(&self, index: usize) -> bool {
        // SAFETY: the functions and their context are valid for `'a`, and this name means this type.
        unsafe {
            let table = (self.raw.extension)(self.raw.context, extension::BATCH_STOP.as_ptr());
            let table = table.cast::<extension::BatchStop>().as_ref();
            table.is_some_and(|table| (table.should_skip)(self.raw.context, index as u64) != 0)
        }
    }

    /// Reports a phase, with times from [`now_ns`].
    pub fn report(&self, name: &CStr, lane: Lane, start_ns: u64, end_ns: u64) {
        // SAFETY: the function and its context are valid for `'a`, and `name` outlives the call.
        unsafe { (self.raw.span)(self.raw.context, name.as_ptr(), lane as u32, start_ns, end_ns) }
    }

    /// Starts a phase that is reported when the result is dropped.
    pub fn span(&self, name: &'static CStr, lane: Lane) -> Span<'a> {
        Span { call: *self, name, lane, start_ns: now_ns() }
    }
}

/// A running phase.
#[must_use = "the phase ends when this is dropped"]
pub struct Span<'a> {
    call: Call<'a>,
    name: &'static CStr,
    lane: Lane,
    start_ns: u64,
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        self.call.report(self.name, self.lane, self.start_ns, now_ns());
    }
}

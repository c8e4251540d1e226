//! Seeded damage to a file's bytes, and a watch on what a parser then allocates.

use rand::Rng;
use rand::rngs::StdRng;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// No parser needs a larger allocation for the tests' files. A damaged count that is believed asks for far more.
pub const MOST_BYTES: usize = 32 << 20;

/// The largest allocation of the whole process, so a test that reads it needs a process of its own.
static LARGEST: AtomicUsize = AtomicUsize::new(0);

/// Every test of this binary allocates through here, so it writes only when there is a new maximum.
fn record(size: usize) {
    if size > LARGEST.load(Relaxed) {
        LARGEST.fetch_max(size, Relaxed);
    }
}

pub fn largest_allocation() -> usize {
    LARGEST.load(Relaxed)
}

struct PeakAllocator;

#[global_allocator]
static ALLOCATOR: PeakAllocator = PeakAllocator;

// SAFETY: the system's allocator does all of the work.
unsafe impl GlobalAlloc for PeakAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(size);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Most counts lie near the start of a file, so half of the damage goes there.
pub fn damage(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    let reach = if rng.r#gen() { bytes.len().min(160) } else { bytes.len() };
    let at = rng.gen_range(0..reach);
    let end = bytes.len().min(at + rng.gen_range(1..64));
    match rng.gen_range(0..8) {
        0 => bytes.truncate(at.max(1)),
        1 => bytes[at..end].fill([0, 0xff, b'9'][rng.gen_range(0..3)]),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        3 => drop(bytes.drain(at + 1..end)),
        4 => bytes[at] ^= 1 << rng.gen_range(0..8),
        _ => {
            let count: u32 =
                [0, 1, 2, 1 << 24, 1 << 28, 1 << 31, u32::MAX - 1, u32::MAX][rng.gen_range(0..8)];
            bytes[at / 4 * 4..].iter_mut().zip(count.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
    }
}

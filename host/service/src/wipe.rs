//! Overwrites memory as it is freed.
//!
//! A witness passes through the buffers of the network libraries and through vectors that grow, and
//! only the allocator sees all of them go.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static WIPING: AtomicBool = AtomicBool::new(false);

/// The system's allocator, which from the start of [`serve`](crate::serve) overwrites what it frees. A
/// program that serves makes it its `#[global_allocator]`.
pub struct WipingAllocator;

pub(crate) fn start() {
    WIPING.store(true, Relaxed);
}

// SAFETY: every block is the system allocator's, and is written only while it is still ours.
unsafe impl GlobalAlloc for WipingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises a live block of this size.
        unsafe {
            if WIPING.load(Relaxed) {
                libc::explicit_bzero(block.cast(), layout.size());
            }
            System.dealloc(block, layout);
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block, and a size that is valid with its alignment. The
        // copy stays within both blocks, which are distinct.
        unsafe {
            if !WIPING.load(Relaxed) {
                return System.realloc(block, layout, new_size);
            }
            let moved = System.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

//! Views of a memfd, placed so that the kernel can map its large pages whole.

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, MAP_SHARED};
use libc::{PROT_NONE, PROT_READ, PROT_WRITE, c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::os::fd::AsRawFd;

/// The bytes of a large page.
pub(crate) const LARGE_PAGE: usize = 2 << 20;
/// The same on every architecture, but not in every C library.
const MADV_COLLAPSE: c_int = 25;

/// A read-only view.
pub(crate) struct Mapping {
    /// A large page longer than the view, which lies inside it.
    reserved: *mut c_void,
    length: usize,
}

// SAFETY: it owns its addresses, and writing through them takes `&mut`.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

fn mapped(address: *mut c_void) -> io::Result<*mut c_void> {
    if address == MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address) }
}

impl Mapping {
    /// Maps a range that starts at a large page. The mapping is private, because Linux before 6.7 refuses a
    /// shared one of a sealed file.
    ///
    /// # Safety
    /// The file must hold the range, and keep it as it is while the bytes are borrowed.
    pub(crate) unsafe fn new(file: &File, range: Range<usize>) -> io::Result<Self> {
        Self::with_access(file, range, PROT_READ, MAP_PRIVATE)
    }

    fn with_access(file: &File, range: Range<usize>, protection: c_int, sharing: c_int) -> io::Result<Self> {
        let (length, anywhere) = (range.len(), std::ptr::null_mut());
        // SAFETY: the kernel picks unused addresses.
        let reserved = unsafe {
            libc::mmap(anywhere, length + LARGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        };
        let mapping = Self { reserved: mapped(reserved)?, length };
        if length > 0 {
            let (file, offset) = (file.as_raw_fd(), range.start as libc::off_t);
            // SAFETY: it replaces only addresses that were just reserved.
            mapped(unsafe {
                libc::mmap(mapping.start(), length, protection, sharing | MAP_FIXED, file, offset)
            })?;
        }
        Ok(mapping)
    }

    fn start(&self) -> *mut c_void {
        self.reserved.map_addr(|address| address.next_multiple_of(LARGE_PAGE))
    }

    /// Asks that the file keep the range in large pages. Each needs a byte that has been written. Linux does so
    /// from 6.1 on, even where new shared memory gets none.
    pub(crate) fn collapse(&self) {
        // SAFETY: this changes no contents.
        unsafe { libc::madvise(self.start(), self.length, MADV_COLLAPSE) };
    }

    /// Drops the page tables of one large page's worth of the view. The file keeps the contents.
    pub(crate) fn release(&self, page: usize) {
        let piece = &self[page * LARGE_PAGE..][..LARGE_PAGE];
        // SAFETY: the view has no pages of its own, so a later read finds the same bytes.
        unsafe { libc::madvise(piece.as_ptr().cast_mut().cast(), LARGE_PAGE, libc::MADV_DONTNEED) };
    }
}

/// A view through which the file is written. Unlike writes to the file, those to several views need not take turns.
pub(crate) struct MappingMut(Mapping);

impl MappingMut {
    /// Maps a range that starts at a large page.
    ///
    /// # Safety
    /// The file must hold the range, and nothing else may use the bytes that are borrowed from the view.
    pub(crate) unsafe fn new(file: &File, range: Range<usize>) -> io::Result<Self> {
        Mapping::with_access(file, range, PROT_READ | PROT_WRITE, MAP_SHARED).map(Self)
    }

    /// Borrows a range of the view.
    pub(crate) fn bytes(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.0.length);
        // SAFETY: `new` mapped these bytes for writing, and its caller keeps others from them.
        unsafe { std::slice::from_raw_parts_mut(self.0.start().cast::<u8>().add(range.start), range.len()) }
    }

    /// As [`Mapping::release`].
    pub(crate) fn release(&self, page: usize) {
        self.0.release(page);
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `new` mapped these bytes, and its caller keeps them still.
        unsafe { std::slice::from_raw_parts(self.start().cast(), self.length) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the addresses any more.
        unsafe { libc::munmap(self.reserved, self.length + LARGE_PAGE) };
    }
}

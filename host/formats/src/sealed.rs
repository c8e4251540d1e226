//! Memory that processes share and none can change.

use crate::mapping::{LARGE_PAGE, Mapping, MappingMut};
use rustix::fs::{
    FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, fcntl_get_seals, memfd_create,
};
use rustix::io::retry_on_intr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

const FIXED_LENGTH: SealFlags = SealFlags::SHRINK.union(SealFlags::GROW);

/// One thread takes about a tenth of a second to get or to clear this much memory. A witness may have gigabytes.
const THREAD_BYTES: usize = 128 * LARGE_PAGE;

/// Works on each piece, with a thread for each but the first. It uses no pool, since its caller may be what a pool
/// waits for. A thread that cannot be started leaves its piece to the others.
fn on_threads<T>(
    pieces: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let (count, pieces) = (pieces.len(), Mutex::new(pieces));
    let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).try_for_each(&work);
    thread::scope(|scope| {
        let helpers =
            Vec::from_iter((1..count).flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain)));
        drain()?;
        helpers.into_iter().try_for_each(|helper| helper.join().expect("the work does not panic"))
    })
}

/// A memfd that is being filled. If that is through a mapping, it must end with [`Unsealed::seal_until_wiped`]: one that
/// a forked child inherited would make the other seal fail.
pub(crate) struct Unsealed(File);

impl Unsealed {
    pub(crate) fn new(name: &str) -> io::Result<Self> {
        Ok(Self(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into()))
    }

    pub(crate) fn write<T: bytemuck::Pod>(&self, offset: usize, items: &[T]) -> io::Result<()> {
        self.0.write_all_at(bytemuck::cast_slice(items), offset as u64)
    }

    /// Gives large pages, where the kernel has them, to a range that is about to be written at the file's end.
    /// They take a fraction of the time to map and to free. The file grows to the end of the last.
    pub(crate) fn reserve(&self, range: Range<usize>) -> io::Result<()> {
        let pages = range.start.next_multiple_of(LARGE_PAGE)..range.end.next_multiple_of(LARGE_PAGE);
        let pieces =
            pages.clone().step_by(THREAD_BYTES).map(|start| start..pages.end.min(start + THREAD_BYTES));
        on_threads(pieces, |piece| {
            piece
                .clone()
                .step_by(LARGE_PAGE)
                .try_for_each(|page| self.write(page + LARGE_PAGE - 1, &[0u8]))?;
            // SAFETY: its bytes are never borrowed.
            if let Ok(mapping) = unsafe { Mapping::new(&self.0, piece) } {
                mapping.collapse();
            }
            Ok(())
        })
    }

    /// As [`Unsealed::reserve`], and gets small pages for whatever has no large ones. Where the kernel refuses
    /// memory, as under strict overcommit, that is then an error here, and not a signal when a mapping is written.
    pub(crate) fn allocate(&self, range: Range<usize>) -> io::Result<()> {
        // A file that ends within its first large page is quicker to fill without one.
        self.reserve(range.start.max(LARGE_PAGE)..range.end)?;
        // In pieces, since a signal undoes all of a call.
        range.clone().step_by(LARGE_PAGE).try_for_each(|start| {
            let length = LARGE_PAGE.min(range.end - start) as u64;
            Ok(retry_on_intr(|| fallocate(&self.0, FallocateFlags::empty(), start as u64, length))?)
        })
    }

    /// Maps a range that starts at a large page, for writing.
    ///
    /// # Safety
    /// As for [`MappingMut::new`].
    pub(crate) unsafe fn map_mut(&self, range: Range<usize>) -> io::Result<MappingMut> {
        // SAFETY: the caller keeps the contract.
        unsafe { MappingMut::new(&self.0, range) }
    }

    /// Cuts off what was reserved past `length`.
    pub(crate) fn trim(&self, length: usize) -> io::Result<()> {
        self.0.set_len(length as u64)
    }

    pub(crate) fn seal(self) -> io::Result<Sealed> {
        fcntl_add_seals(&self.0, FIXED_LENGTH | SealFlags::WRITE)?;
        Sealed::map(self.0.into())
    }

    /// Seals it against all but one mapping, through which it is overwritten when it is dropped.
    /// That seal is why proofrack needs Linux 5.1.
    pub(crate) fn seal_until_wiped(self) -> io::Result<Sealed> {
        // SAFETY: no other process has the file yet, and this mapping is not touched before the drop.
        let eraser = unsafe { self.map_mut(0..self.0.metadata()?.len() as usize)? };
        fcntl_add_seals(&self.0, FIXED_LENGTH | SealFlags::FUTURE_WRITE)?;
        let mut sealed = Sealed::map(self.0.into())?;
        sealed.eraser = Some(eraser);
        Ok(sealed)
    }
}

/// A sealed memfd, mapped read-only.
pub struct Sealed {
    file: Arc<File>,
    map: Mapping,
    eraser: Option<MappingMut>,
}

impl Drop for Sealed {
    fn drop(&mut self) {
        if let Some(eraser) = &mut self.eraser {
            let wipe = |piece: &mut [u8]| {
                piece.fill(0);
                Ok(())
            };
            on_threads(eraser.bytes(0..self.map.len()).chunks_mut(THREAD_BYTES), wipe)
                .expect("filling does not fail");
        }
        // Unmapping holds the process's lock on its mappings until every page is gone, and the next job's `mmap`
        // would wait for it. So the pages go in pieces first, and only what is left goes with the mapping.
        for page in 0..self.map.len() / LARGE_PAGE {
            self.map.release(page);
            if let Some(eraser) = &self.eraser {
                eraser.release(page);
            }
        }
    }
}

impl Sealed {
    /// Seals a copy of some bytes.
    pub fn copy_of(name: &str, bytes: &[u8]) -> io::Result<Self> {
        let memory = Unsealed::new(name)?;
        memory.write(0, bytes)?;
        memory.seal()
    }

    /// Seals a copy of a file, which never passes through the heap.
    pub fn copy_of_file(name: &str, mut file: File) -> io::Result<Self> {
        let mut memory = Unsealed::new(name)?;
        io::copy(&mut file, &mut memory.0)?;
        memory.seal()
    }

    /// Maps a memfd that another process sealed.
    pub fn map(fd: OwnedFd) -> io::Result<Self> {
        let seals = fcntl_get_seals(&fd)?;
        if !seals.contains(FIXED_LENGTH) || !seals.intersects(SealFlags::WRITE | SealFlags::FUTURE_WRITE) {
            return Err(io::Error::other("the shared memory is not sealed"));
        }
        let file = File::from(fd);
        let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        // SAFETY: the seals keep the contents and the length from changing, until the owner of a witness
        // wipes it, which is after the calls that borrow it.
        let map = unsafe { Mapping::new(&file, 0..length)? };
        Ok(Self { file: Arc::new(file), map, eraser: None })
    }

    /// Its descriptor, for another thread to send. That does not put off the wiping of a witness.
    pub fn share(&self) -> Arc<File> {
        Arc::clone(&self.file)
    }

    /// The contents.
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// `count` items from byte `offset` on. Panics when they are misaligned or past the end.
    pub(crate) fn items<T: bytemuck::Pod>(&self, offset: usize, count: usize) -> &[T] {
        bytemuck::cast_slice(&self.map[offset..offset + count * size_of::<T>()])
    }
}

impl AsFd for Sealed {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sealed_memory_refuses_writes_and_unsealed_memory_is_not_mapped() {
        let sealed = Sealed::copy_of("test", b"abc").unwrap();
        assert!(sealed.file.write_all_at(b"x", 0).is_err());
        assert!(sealed.file.set_len(1).is_err());
        assert_eq!(sealed.bytes(), b"abc");
        assert!(Sealed::map(Unsealed::new("test").unwrap().0.into()).is_err());
    }

    #[test]
    fn dropping_one_large_mapping_leaves_the_contents_to_the_others() {
        let bytes = vec![7; 2 * LARGE_PAGE + 5];
        let sealed = Sealed::copy_of("test", &bytes).unwrap();
        let other = Sealed::map(sealed.file.try_clone().unwrap().into()).unwrap();
        assert!(sealed.bytes() == bytes);
        drop(sealed);
        assert!(other.bytes() == bytes);
    }

    #[test]
    fn reserving_pages_changes_no_contents_however_the_writes_fall_on_them() {
        let bytes: Vec<u8> = (0..4 * LARGE_PAGE + 9).map(|index| (index % 251 + 1) as u8).collect();
        for run in [LARGE_PAGE - 1, LARGE_PAGE, 3 * LARGE_PAGE + 1, LARGE_PAGE / 3] {
            let memory = Unsealed::new("test").unwrap();
            for (offset, part) in (0..).step_by(run).zip(bytes.chunks(run)) {
                memory
                    .reserve(offset..offset + part.len())
                    .and_then(|()| memory.write(offset, part))
                    .unwrap();
            }
            memory.trim(bytes.len()).unwrap();
            assert!(memory.seal_until_wiped().unwrap().bytes() == bytes, "runs of {run}");
        }
        assert_eq!(Sealed::copy_of("test", &[]).unwrap().bytes(), b"");
    }

    #[test]
    fn memory_of_several_threads_is_reserved_and_wiped_to_its_end() {
        let (memory, length) = (Unsealed::new("test").unwrap(), THREAD_BYTES + 2 * LARGE_PAGE);
        memory.reserve(0..length).unwrap();
        assert_eq!(memory.0.metadata().unwrap().len(), length as u64);
        let places = [0, THREAD_BYTES - 1, THREAD_BYTES, length - 1];
        places.iter().for_each(|&place| memory.write(place, &[7u8]).unwrap());
        let sealed = memory.seal_until_wiped().unwrap();
        let (file, mut byte) = (sealed.share(), [7]);
        assert_eq!(places.map(|place| sealed.bytes()[place]), [7; 4]);
        drop(sealed);
        for place in places {
            file.read_exact_at(&mut byte, place as u64).unwrap();
            assert_eq!(byte, [0]);
        }
    }

    #[test]
    fn memory_that_is_to_be_wiped_is_read_only_to_others_and_zero_once_dropped() {
        let memory = Unsealed::new("test").unwrap();
        memory.write(0, b"abc").unwrap();
        let sealed = memory.seal_until_wiped().unwrap();
        let other = Sealed::map(sealed.file.try_clone().unwrap().into()).unwrap();
        assert!(other.file.write_all_at(b"x", 0).is_err());
        // SAFETY: the mapping is never used.
        assert!(unsafe { MappingMut::new(&other.file, 0..3) }.is_err());
        let read = || {
            let mut bytes = [9; 3];
            other.file.read_exact_at(&mut bytes, 0).map(|()| bytes).unwrap()
        };
        assert_eq!(&read(), b"abc");
        drop(sealed);
        assert_eq!(read(), [0; 3]);
    }
}

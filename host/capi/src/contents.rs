//! A caller's zkey, and whether it has the same bytes as a copy.
//!
//! Comparing is exact, and with every core takes a small part of the time that a hash would.

use crate::boundary::Failure;
use proofrack_formats::{Error, FileKind, Sealed, Source};
use rayon::prelude::*;
use std::fs::{File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What one thread compares at a time. It stays in that core's cache.
const CHUNK_BYTES: usize = 256 << 10;

/// The coarsest clock that a file system has. Two writes that are closer together may leave the same time.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// A zkey as the caller names it.
#[derive(Clone, Copy)]
pub enum Zkey<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
}

/// One that starts as a zkey does.
pub struct Contents<'a> {
    source: Source,
    place: Place<'a>,
}

enum Place<'a> {
    Memory(&'a [u8]),
    File(File, Option<Stamp>),
}

/// A state of a file. Any write changes it, since no program can set the time of an inode's last change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    changed: SystemTime,
}

impl Stamp {
    /// `None` for a file so fresh that another write could leave its stamp as it is.
    fn of(file: &Metadata) -> Option<Self> {
        let changed = UNIX_EPOCH + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
        (changed.elapsed().ok()? > CLOCK_TICK).then(|| Self {
            device: file.dev(),
            inode: file.ino(),
            changed,
        })
    }
}

impl<'a> Contents<'a> {
    pub fn open(zkey: Zkey<'a>) -> Result<Self, Failure> {
        let (source, place) = match zkey {
            // SAFETY: the source stays in the result, which borrows the bytes too.
            Zkey::Bytes(bytes) => (unsafe { Source::borrowing("the zkey", bytes) }, Place::Memory(bytes)),
            Zkey::File(path) if path.exists() && !path.is_file() => {
                return Err(Error::new(path.display(), "this is not a file").into());
            }
            Zkey::File(path) => {
                let source = Source::open(path)?;
                let file =
                    File::from(source.as_fd().try_clone_to_owned().map_err(|cause| source.error(cause))?);
                let stamp = file.metadata().ok().as_ref().and_then(Stamp::of);
                (source, Place::File(file, stamp))
            }
        };
        match FileKind::of(&source) {
            FileKind::Zkey => Ok(Self { source, place }),
            _ => Err(source.is_not("a snarkjs key (.zkey)").into()),
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The state that its file had before any of it was compared or copied.
    pub fn stamp(&self) -> Option<Stamp> {
        match self.place {
            Place::Memory(_) => None,
            Place::File(_, stamp) => stamp,
        }
    }

    pub fn equals(&self, copy: &[u8]) -> bool {
        let chunks = copy.par_chunks(CHUNK_BYTES);
        self.source.bytes() == copy.len() as u64
            && match &self.place {
                Place::Memory(bytes) => {
                    chunks.zip(bytes.par_chunks(CHUNK_BYTES)).all(|(left, right)| left == right)
                }
                Place::File(file, _) => chunks
                    .enumerate()
                    .map_init(Vec::new, |buffer, (index, chunk)| {
                        buffer.resize(chunk.len(), 0);
                        file.read_exact_at(buffer, (index * CHUNK_BYTES) as u64).is_ok() && buffer == chunk
                    })
                    .all(|is_equal| is_equal),
            }
    }

    pub fn copy(&self) -> Result<Sealed, Failure> {
        const NAME: &str = "proofrack-zkey";
        let copy = match &self.place {
            Place::Memory(bytes) => Sealed::copy_of(NAME, bytes),
            Place::File(file, _) => file.try_clone().and_then(|file| Sealed::copy_of_file(NAME, file)),
        };
        Ok(copy.map_err(|cause| Error::io(self.source.name(), "cannot be copied", &cause))?)
    }
}

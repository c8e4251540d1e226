//! Writes a prepared key: first its points, from any process and in any order, and then its header.

use super::{Layout, MAGIC, VERSION, fingerprint};
use crate::{Error, ProvingKey, Result, Source};
use proofrack_plugin_api::Query;
use rayon::prelude::*;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The limbs that one thread writes at a time.
const LIMBS_IN_A_WRITE: usize = 1 << 17;

/// The file that a key's prepared queries go into.
pub struct PreparedWriter<'a> {
    name: &'a str,
    file: &'a File,
    key: &'a ProvingKey,
}

impl<'a> PreparedWriter<'a> {
    /// Takes a file that is open for reading and writing, and the name that errors give it.
    pub fn new(name: &'a str, file: &'a File, key: &'a ProvingKey) -> Self {
        Self { name, file, key }
    }

    /// The length of the whole file.
    pub fn bytes(&self) -> u64 {
        let layout = Layout::of(self.key);
        layout.offset(layout.points())
    }

    /// Fails now, and not after minutes of work, if the disk has no room for the file.
    pub fn check_room(&self) -> Result<()> {
        let disk = rustix::fs::fstatvfs(self.file).map_err(|errno| self.unwritable(errno.into()))?;
        let [needed, free] =
            [self.bytes(), disk.f_bavail.saturating_mul(disk.f_frsize)].map(bytesize::ByteSize);
        // A file system with no limit counts no blocks.
        match disk.f_blocks == 0 || needed <= free {
            true => Ok(()),
            false => {
                Err(Error::new(self.name, format_args!("it needs {needed}, and its disk has {free} free")))
            }
        }
    }

    /// Writes points of H or L, from point `first` on, on the current rayon pool.
    pub fn write_points(&self, query: Query, first: usize, limbs: &[u64]) -> Result<()> {
        let layout = Layout::of(self.key);
        let points = layout.locate(query, first, limbs.len());
        let points = points.ok_or_else(|| {
            Error::new(self.name, format_args!("a backend wrote past the end of {query:?}"))
        })?;
        limbs.par_chunks(LIMBS_IN_A_WRITE).enumerate().try_for_each(|(part, limbs)| {
            let offset = layout.offset(points.start) + (8 * part * LIMBS_IN_A_WRITE) as u64;
            self.file
                .write_all_at(bytemuck::cast_slice(limbs), offset)
                .map_err(|cause| self.unwritable(cause))
        })
    }

    /// Reads every point back, on the current rayon pool, and writes the header if all are on the curve.
    pub fn finish(&self) -> Result<()> {
        let (layout, file) =
            (Layout::of(self.key), self.file.try_clone().map_err(|cause| self.unwritable(cause))?);
        let source = Source::new(self.name.into(), file)?;
        let checksum =
            |buffer: &mut Vec<u64>, block| layout.read_block(&source, block, buffer).map(u32::to_le_bytes);
        let table: Vec<_> =
            (0..layout.blocks()).into_par_iter().map_init(Vec::new, checksum).collect::<Result<_>>()?;
        let head =
            [&MAGIC[..], &VERSION.to_le_bytes(), &fingerprint(self.key)?, table.as_flattened()].concat();
        self.file.write_all_at(&head, 0).map_err(|cause| self.unwritable(cause))
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::io(self.name, "cannot be written", &cause)
    }
}

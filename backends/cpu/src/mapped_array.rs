//! Large arrays in anonymous memory mappings.

use bytemuck::Pod;
use memmap2::MmapMut;
use proofrack_plugin_api::{Error, Result};
use rayon::prelude::*;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// What one task copies.
const COPY_BYTES: usize = 64 << 10;

/// An array that starts as zeros. Unlike a `Vec`, it reports a lack of memory, is first touched by the
/// threads that fill it, and is returned to the system when dropped, not kept in a malloc arena.
pub(crate) struct MappedArray<T> {
    map: MmapMut,
    bytes: usize,
    item: PhantomData<T>,
}

impl<T: Pod + Send + Sync> MappedArray<T> {
    pub(crate) fn zeros(count: usize, what: &str) -> Result<Self> {
        let out_of_memory = |cause| Error::out_of_memory(format!("no room for {what}: {cause}"));
        let map = MmapMut::map_anon(count.saturating_mul(size_of::<T>())).map_err(out_of_memory)?;
        // Large pages spare the page faults and the TLB misses. The array works without them.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { bytes: map.len(), map, item: PhantomData })
    }

    pub(crate) fn duplicate(&self) -> Result<Self> {
        let mut copy = Self::zeros(self.len(), "a copy of a vector")?;
        let task = COPY_BYTES / size_of::<T>();
        copy.par_chunks_mut(task).zip(self.par_chunks(task)).for_each(|(to, from)| to.copy_from_slice(from));
        Ok(copy)
    }

    /// The start of the same memory, as `count` items of another type.
    pub(crate) fn reuse<U: Pod>(self, count: usize) -> MappedArray<U> {
        MappedArray { map: self.map, bytes: count * size_of::<U>(), item: PhantomData }
    }
}

impl<T: Pod> Deref for MappedArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[..self.bytes])
    }
}

impl<T: Pod> DerefMut for MappedArray<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[..self.bytes])
    }
}

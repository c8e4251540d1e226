//! Large arrays in anonymous memory mappings.

use bytemuck::Pod;
use memmap2::MmapMut;
use proofrack_plugin_api::{Error, Result};
use rayon::prelude::*;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// What one task copies.
const COPY_BYTES: usize = 256 << 10;

/// An array that starts as zeros. Unlike a `Vec`, it reports a lack of memory, is first touched by the
/// threads that fill it, and is returned to the system when dropped, not kept in a malloc arena.
pub(crate) struct MappedArray<T>(MmapMut, PhantomData<T>);

impl<T: Pod> MappedArray<T> {
    pub(crate) fn zeros(count: usize, what: &str) -> Result<Self> {
        let out_of_memory = |cause| Error::out_of_memory(format!("no room for {what}: {cause}"));
        let map = MmapMut::map_anon(count.saturating_mul(size_of::<T>())).map_err(out_of_memory)?;
        // Large pages spare the page faults and the TLB misses. The array works without them.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map, PhantomData))
    }

    pub(crate) fn duplicate(&self) -> Result<Self> {
        let mut copy = Self::zeros(self.len(), "a copy of a vector")?;
        copy.0
            .par_chunks_mut(COPY_BYTES)
            .zip(self.0.par_chunks(COPY_BYTES))
            .for_each(|(to, from)| to.copy_from_slice(from));
        Ok(copy)
    }
}

impl<T: Pod> Deref for MappedArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for MappedArray<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

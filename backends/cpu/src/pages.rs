//! Large arrays, straight from the kernel.

use bytemuck::Pod;
use memmap2::MmapMut;
use proofrack_plugin_api::{Error, Result};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// An array that starts as zeros. Unlike a `Vec`, it reports a lack of memory, is first touched by the
/// threads that fill it, and is never kept back in the arena of whichever thread freed it.
pub(crate) struct Pages<T>(MmapMut, PhantomData<T>);

impl<T: Pod> Pages<T> {
    pub(crate) fn zeros(count: usize, what: &str) -> Result<Self> {
        let no_room = |cause| Error::out_of_memory(format!("no room for {what}: {cause}"));
        let map = MmapMut::map_anon(count.saturating_mul(size_of::<T>())).map_err(no_room)?;
        // Large pages spare the page faults and the TLB misses. The array works without them.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map, PhantomData))
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

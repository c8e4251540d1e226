//! Loaded machine code, and launches.

use super::{Context, SharedMemory, Stream, cuda};
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use proofrack_plugin_api::{Error, Result};
use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Arc;

/// Kernels that are loaded on a device.
pub struct Module {
    context: Arc<Context>,
    raw: sys::CUmodule,
}

// SAFETY: the driver API is thread-safe.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

impl Module {
    /// Loads a cubin or a fat binary.
    ///
    /// # Safety
    /// `image` must be a compiler's whole output: the driver takes no length.
    pub unsafe fn load(context: &Arc<Context>, image: &[u8]) -> Result<Arc<Self>> {
        let mut aligned = vec![0u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut aligned)[..image.len()].copy_from_slice(image);
        let mut raw = null_mut();
        context.enter()?;
        // SAFETY: the caller's promise. The driver keeps its own copy.
        unsafe { cuda!(cuModuleLoadData(&mut raw, aligned.as_ptr().cast()))? };
        Ok(Arc::new(Self { context: context.clone(), raw }))
    }

    /// Finds a kernel whose one parameter is an `Args`. This also makes a lazy driver load it.
    pub fn kernel<Args>(self: &Arc<Self>, name: &str, shared: SharedMemory) -> Result<Kernel<Args>> {
        let c_name = CString::new(name).map_err(|cause| Error::failed(cause.to_string()))?;
        let mut raw = null_mut();
        let [mut max_threads, mut declared, mut blocks] = [0; 3];
        self.context.enter()?;
        // SAFETY: the module is loaded, and each output is writable.
        unsafe {
            cuda!(cuModuleGetFunction(&mut raw, self.raw, c_name.as_ptr()))?;
            cuda!(cuFuncGetAttribute(
                &mut max_threads,
                Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                raw
            ))?;
            cuda!(cuFuncGetAttribute(&mut declared, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, raw))?;
        }
        let limit = (self.context.shared_bytes as usize).saturating_sub(declared as usize);
        let block_threads = shared.largest_block(max_threads as usize, limit);
        let bytes = shared.bytes(block_threads);
        // SAFETY: the function is loaded, and the output is writable.
        unsafe {
            if bytes > 0 {
                let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                cuda!(cuFuncSetAttribute(raw, attribute, bytes as i32))?;
            }
            cuda!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                raw,
                block_threads as i32,
                bytes
            ))?;
        }
        let wave_threads = blocks as usize * self.context.sm_count as usize * block_threads;
        Ok(Kernel { _module: self.clone(), raw, shared, block_threads, wave_threads, args: PhantomData })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.context.enter();
        // SAFETY: no `Kernel` of it is left, and none is running.
        let _ = unsafe { (cuda!(cuCtxSynchronize()), cuda!(cuModuleUnload(self.raw))) };
    }
}

/// One kernel.
pub struct Kernel<Args> {
    _module: Arc<Module>,
    raw: sys::CUfunction,
    shared: SharedMemory,
    /// The size of its largest blocks.
    pub block_threads: usize,
    /// The threads in a wave: as many as the device runs at once.
    pub wave_threads: usize,
    args: PhantomData<fn(Args)>,
}

// SAFETY: the driver API is thread-safe.
unsafe impl<Args> Send for Kernel<Args> {}
// SAFETY: as for `Send`.
unsafe impl<Args> Sync for Kernel<Args> {}

impl<Args> Kernel<Args> {
    /// Queues enough blocks for `threads` threads, which may be none.
    ///
    /// # Safety
    /// Each address in `args` must be in a live `Buffer` or `Pinned`, with the length and content that
    /// the kernel's source expects, and no other stream or thread may write there meanwhile.
    pub unsafe fn launch(&self, stream: &Stream, threads: usize, mut args: Args) -> Result<()> {
        // Less than a full wave finishes sooner in small blocks, which spread over all SMs.
        let size = if threads < self.wave_threads {
            self.shared.smallest_block(self.block_threads)
        } else {
            self.block_threads
        };
        let blocks = threads.div_ceil(size) as u32;
        if blocks == 0 {
            return Ok(());
        }
        let mut list = [(&raw mut args).cast()];
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        unsafe {
            cuda!(cuLaunchKernel(
                self.raw,
                blocks,
                1,
                1,
                size as u32,
                1,
                1,
                self.shared.bytes(size) as u32,
                stream.enter()?,
                list.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}

//! What all keys on one device share.

use crate::driver::{Buffer, Context, Stream};
use crate::kernels::Kernels;
use crate::priorities::RunningCalls;
use crate::transfer::Transfers;
use bytemuck::Pod;
use parking_lot::Mutex;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Call, LazyPool, Result, Scalar};
use std::sync::Arc;

/// The bytes of a scalar.
pub const SCALAR_BYTES: usize = size_of::<Scalar>();

/// Gives device memory: a new allocation, or a part of an arena.
pub type Allocate<'a> = &'a mut dyn FnMut(usize) -> Result<Buffer>;

/// The streams that all whole keys compute on, one for each MSM.
///
/// An MSM's scratch memory is only ever used on its own stream, so a second proof can queue behind the first
/// with no wait on the host.
pub struct ComputeStreams {
    pub b: Arc<Stream>,
    /// It also runs the quotient.
    pub h: Arc<Stream>,
    /// It also runs L's MSM where that shares A's sort.
    pub a: Arc<Stream>,
    pub l: Arc<Stream>,
}

impl ComputeStreams {
    /// With `serial`, all four are the same stream.
    fn new(context: &Arc<Context>, serial: bool) -> Result<Self> {
        let stream = |priority| Stream::new(context, priority).map(Arc::new);
        if serial {
            let only = stream(0)?;
            return Ok(Self { b: only.clone(), h: only.clone(), a: only.clone(), l: only });
        }
        // An MSM ends in a long reduction with few threads. G2's is the longest, so B goes first, and its
        // reduction overlaps the other MSMs.
        Ok(Self { b: stream(3)?, h: stream(2)?, a: stream(1)?, l: stream(0)? })
    }
}

/// An open device.
pub struct Gpu {
    pub context: Arc<Context>,
    pub transfers: Transfers,
    /// The proofs and loads of all keys.
    pub calls: RunningCalls,
    compute: Mutex<ComputeStreams>,
    /// Each proof in flight holds a clone.
    proofs_in_flight: Arc<()>,
}

impl Gpu {
    /// Allocates the pinned buffers and the streams.
    pub fn new(context: Arc<Context>, threads: usize, serial: bool) -> Result<Self> {
        Ok(Self {
            compute: Mutex::new(ComputeStreams::new(&context, serial)?),
            transfers: Transfers::new(&context, threads, false)?,
            calls: RunningCalls::default(),
            proofs_in_flight: Arc::default(),
            context,
        })
    }

    /// Runs `queue` with the compute streams to itself, so that two proofs' launches do not interleave.
    /// If it fails, this waits for what it had queued, which no event may cover.
    pub fn with_compute_streams(&self, queue: impl FnOnce(&ComputeStreams) -> Result<()>) -> Result<()> {
        let streams = self.compute.lock();
        queue(&streams).inspect_err(|_| {
            for stream in [&streams.b, &streams.h, &streams.a, &streams.l] {
                let _ = stream.finish();
            }
        })
    }

    /// Counts a proof as in flight, until the result is dropped.
    pub fn begin_proof(&self) -> Arc<()> {
        Arc::clone(&self.proofs_in_flight)
    }

    /// How many proofs use the compute streams, of all keys.
    pub fn proofs_in_flight(&self) -> usize {
        Arc::strong_count(&self.proofs_in_flight) - 1
    }
}

/// What one call of `prove` or `prove_batch` runs on.
#[derive(Clone, Copy)]
pub struct ProveContext<'a> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub threads: &'a LazyPool,
    pub call: Call<'a>,
}

/// What loading a key, or making one, runs on. It has a stream of its own.
pub struct LoadContext<'a> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub stream: Stream,
}

impl<'a> LoadContext<'a> {
    /// Its stream has the lowest priority.
    pub fn new(gpu: &'a Gpu, kernels: &'a Kernels) -> Result<Self> {
        Ok(Self { gpu, kernels, stream: Stream::new(&gpu.context, 0)? })
    }

    /// Uninitialised device memory.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        Buffer::new(&self.gpu.context, bytes)
    }

    /// A buffer that holds `items`, for later work on this context's stream.
    pub fn upload<T: Pod + Sync>(&self, items: &[T]) -> Result<Buffer> {
        let buffer = self.allocate(size_of_val(items))?;
        self.gpu.transfers.upload(&self.stream, &buffer, items).map(|()| buffer)
    }
}

/// R = 2^256, the factor of the kernels' Montgomery form.
pub fn montgomery_factor<F: ScalarField>() -> F {
    F::from(2).pow_vartime([256])
}

//! What all keys on one device share.

use crate::driver::{Buffer, Context, Stream};
use crate::kernels::Kernels;
use crate::transfer::Transfers;
use bytemuck::Pod;
use parking_lot::Mutex;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Result, Scalar};
use std::sync::Arc;

/// The bytes of a scalar.
pub const SCALAR_BYTES: usize = size_of::<Scalar>();

/// The streams that proofs compute on: one for each sort and the sums that it serves.
///
/// A key's scratch memory is only ever used on the same one of these, so the stream's order lets a
/// second proof queue behind the first with no wait on the host. The lock is held only for queueing.
pub type ComputeStreams = Mutex<Vec<Stream>>;

/// Gives device memory: a new allocation, or a part of one that several uses take in turn.
pub type Allocate<'a> = &'a mut dyn FnMut(usize) -> Result<Buffer>;

/// An open device.
pub struct Gpu {
    pub context: Arc<Context>,
    pub transfers: Transfers,
    pub compute: ComputeStreams,
    /// Each proof in flight on those streams holds a clone.
    pub users: Arc<()>,
}

impl Gpu {
    /// Allocates the pinned chunks and the streams.
    pub fn new(context: Arc<Context>, threads: usize, serial: bool) -> Result<Self> {
        // In the order of `WholeKey::sums`. A sum ends in a long tail with few threads, so G2's, the
        // longest, goes first and hides behind the others.
        let urgencies: &[u8] = if serial { &[0] } else { &[3, 2, 1, 0] };
        let streams = urgencies.iter().map(|&urgency| Stream::new(&context, urgency));
        let compute = Mutex::new(streams.collect::<Result<_>>()?);
        Ok(Self {
            transfers: Transfers::new(&context, threads, false)?,
            compute,
            context,
            users: Arc::default(),
        })
    }
}

/// One piece of work outside proofs, such as loading a key, with a stream of its own.
pub struct Errand<'a> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub stream: Stream,
}

impl<'a> Errand<'a> {
    /// Starts one, at the lowest urgency.
    pub fn new(gpu: &'a Gpu, kernels: &'a Kernels) -> Result<Self> {
        Ok(Self { gpu, kernels, stream: Stream::new(&gpu.context, 0)? })
    }

    /// Uninitialised device memory.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        Buffer::new(&self.gpu.context, bytes)
    }

    /// A buffer that holds `items`, for later work on this errand's stream.
    pub fn upload<T: Pod + Sync>(&self, items: &[T]) -> Result<Buffer> {
        let buffer = self.allocate(size_of_val(items))?;
        self.gpu.transfers.upload(&self.stream, &buffer, items).map(|()| buffer)
    }
}

/// R = 2^256, the factor of the kernels' Montgomery form.
pub fn montgomery_factor<F: ScalarField>() -> F {
    F::from(2).pow_vartime([256])
}

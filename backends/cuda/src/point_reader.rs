//! Brings a key's points from the host to the device.
//!
//! A parameter file's points take five field products each to decode and check, which for a large key is most of the
//! time to load it. So where the host offers them as they are in the file, the device decodes them.

use crate::args::DecodeArgs;
use crate::driver::Buffer;
use crate::gpu::LoadContext;
use proofrack_plugin_api::{Call, Key, Query, Result};
use std::ops::Range;

/// Reads ranges of one key's queries, on the current rayon pool.
pub struct PointReader<'a> {
    loading: &'a LoadContext<'a>,
    key: Key<'a>,
    call: Call<'a>,
    /// α, β in G2, and a word for the kernel's verdict.
    decoding: Buffer,
}

impl<'a> PointReader<'a> {
    /// It stops reading once `call` is stopped.
    pub fn new(loading: &'a LoadContext<'a>, key: Key<'a>, call: Call<'a>) -> Result<Self> {
        Ok(Self {
            loading,
            key,
            call,
            decoding: loading.upload(&[key.alpha_g1(), key.beta_g2(), &[0]].concat())?,
        })
    }

    /// Whether a query's points pass through the device, even on their way to host memory.
    pub fn decodes_on_device(&self, query: Query) -> bool {
        self.key.has_encoded_points(query)
    }

    /// Has the host decode points into `bytes`, from point `first` on.
    pub fn read_on_host(&self, query: Query, first: usize, bytes: &mut [u8]) -> Result<()> {
        self.call.check_stop()?;
        self.key.read_points(query, first, bytemuck::cast_slice_mut(bytes))
    }

    /// Puts points at the start of `to`, for later work on the context's stream.
    pub fn read(&self, query: Query, indices: Range<usize>, to: &Buffer) -> Result<()> {
        if self.decodes_on_device(query) && self.decode(query, indices.clone(), to)? {
            return Ok(());
        }
        // After an invalid point too, since the host's error names it.
        self.upload(query, indices, to, |first, bytes| self.read_on_host(query, first, bytes))
    }

    /// Says whether every point was valid.
    fn decode(&self, query: Query, indices: Range<usize>, to: &Buffer) -> Result<bool> {
        let LoadContext { gpu, kernels, stream } = self.loading;
        let (count, in_g2, g1_bytes) = (indices.len(), query == Query::BG2, size_of_val(self.key.alpha_g1()));
        self.upload(query, indices, to, |first, bytes| {
            self.call.check_stop()?;
            self.key.read_encoded_points(query, first, bytemuck::cast_slice_mut(bytes))
        })?;
        let (verdict, mut has_invalid) = (self.decoding.part(3 * g1_bytes, 8), [0]);
        let args = DecodeArgs {
            points: to.range(0, 8 * self.key.point_limbs(query) * count),
            known: self.decoding.address().plus(if in_g2 { g1_bytes } else { 0 }),
            has_invalid: verdict.address(),
            count: count as u32,
        };
        // SAFETY: the range is checked, and `decoding` has a point of each group.
        unsafe { kernels.group(in_g2).decode_points.launch(stream, count, args)? };
        gpu.transfers.download(stream, &verdict, &mut has_invalid)?;
        Ok(has_invalid == [0])
    }

    fn upload(
        &self,
        query: Query,
        indices: Range<usize>,
        to: &Buffer,
        fill: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (LoadContext { gpu, stream, .. }, size) = (self.loading, 8 * self.key.point_limbs(query));
        gpu.transfers
            .upload_with(stream, to, indices.len(), size, |first, bytes| fill(indices.start + first, bytes))
    }
}

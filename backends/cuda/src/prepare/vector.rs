//! Vectors of G1 points on the device: reading and writing them, and the steps that treat each point alone.

use super::kernels::{AddArgs, ExportArgs, ImportArgs, IndexJobsArgs, Order, ValueJobsArgs};
use super::multiplier::Multiplier;
use crate::args::RankedSet;
use crate::driver::{Address, Buffer, Event, Stream};
use crate::gpu::montgomery_factor;
use crate::kernels::AFFINE_BATCH;
use crate::point_reader::PointReader;
use crate::wires::WireSet;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Bitmap, Lane, Query, Result};
use rayon::prelude::*;
use std::iter::successors;

/// The points that one thread hands to the host at a time.
const WRITE_POINTS: usize = 1 << 16;

/// Points in Jacobian coordinates: one for each row of the domain, unless they are L's or a block's products.
pub struct Vector {
    pub memory: Buffer,
    pub order: Order,
}

impl Vector {
    /// Where its points start.
    pub fn address(&self) -> Address {
        self.memory.address()
    }
}

impl Multiplier<'_> {
    /// An uninitialised vector with room for that many points.
    pub fn vector(&self, points: usize) -> Result<Vector> {
        let order = Order { log_size: self.sizes.log_domain, is_reversed: 0 };
        Ok(Vector { memory: self.loading.allocate(self.sizes.jacobian_bytes(points))?, order })
    }

    /// The points of the new H, or of the new L.
    fn new_len(&self, query: Query) -> usize {
        if query == Query::H { self.sizes.domain() } else { self.sizes.wires }
    }

    /// Fills a vector with the key's H or L, and with infinity where the key has no point.
    pub fn read(&self, query: Query, to: &mut Vector) -> Result<()> {
        let _span = self.call.span(c"upload points", Lane::Copy);
        let (key, stream, batch) = (self.task.key(), &self.loading.stream, self.sizes.batch());
        let staging = self.loading.allocate(self.sizes.affine_batch_bytes())?;
        let reader = PointReader::new(self.loading, key, self.call)?;
        let wires = (query == Query::L).then(|| key.query_wires(query));
        let members = wires.map(|wires| WireSet::new(self.loading, wires)).transpose()?;
        to.order.is_reversed = 0;
        stream.clear(&to.memory, self.sizes.jacobian_bytes(self.new_len(query)) / 4)?;

        let end = if wires.is_some() { key.wires() } else { key.query_len(query) };
        let mut first_rank = 0;
        for first in (0..end).step_by(batch) {
            let count = batch.min(end - first);
            let in_range =
                |wires: Bitmap<'_>| Bitmap::new(&wires.words()[first / 64..][..count.div_ceil(64)]).count();
            let points = wires.map_or(count, in_range);
            reader.read(query, first_rank..first_rank + points, &staging)?;
            let args = ImportArgs {
                from: staging.address(),
                to: to.address(),
                members: members.as_ref().map_or(RankedSet::default(), WireSet::args),
                first_rank: first_rank as u32,
                first: first as u32,
                count: count as u32,
            };
            // SAFETY: the range lies in what was cleared, and `staging` has the points of its members.
            unsafe { self.kernels.import_points.launch(stream, count, args)? };
            first_rank += points;
        }
        Ok(())
    }

    /// Hands a vector to the host as the new H or L, once the device has reached `complete`. It has a stream of its own,
    /// so steps that only read the vector may run meanwhile.
    pub fn write(&self, query: Query, from: &Vector, complete: &Event) -> Result<()> {
        let _span = self.call.span(c"write points", Lane::Copy);
        let (gpu, batch, end) = (self.loading.gpu, self.sizes.batch(), self.new_len(query));
        let limbs = self.task.key().point_limbs(query);
        let (stream, exported) = (Stream::new(&gpu.context, 1)?, Event::new(&gpu.context, true)?);
        let staging = self.loading.allocate(self.sizes.affine_batch_bytes())?;
        let mut on_host = vec![0; batch * limbs];
        stream.wait_for(complete)?;
        for first in (0..end).step_by(batch) {
            self.check_stop()?;
            let count = batch.min(end - first);
            let (to, order) = (staging.address(), from.order);
            let args =
                ExportArgs { from: from.address(), to, order, first: first as u32, count: count as u32 };
            // SAFETY: the range lies in the vector, and `staging` has room for a batch.
            unsafe { self.kernels.export_points.launch(&stream, count.div_ceil(AFFINE_BATCH), args)? };
            stream.record(&exported).and_then(|()| exported.wait())?;
            let points = &mut on_host[..count * limbs];
            gpu.transfers.download(&stream, &staging, points)?;
            let pieces = points.par_chunks(WRITE_POINTS * limbs).enumerate();
            pieces.try_for_each(|(piece, limbs)| {
                self.task.write_points(query, first + piece * WRITE_POINTS, limbs)
            })?;
        }
        Ok(())
    }

    /// base^(2^i) in Montgomery form, for each bit of an index.
    pub fn squares<F: ScalarField>(&self, base: F) -> Result<Buffer> {
        let squares =
            successors(Some(base), |power| Some(power.square())).take(self.sizes.log_domain as usize);
        self.loading
            .upload(&Vec::from_iter(squares.map(|power| (power * montgomery_factor::<F>()).to_scalar())))
    }

    /// Queues to(k) = k·from(k). The two must have the same order, and may be the same vector.
    pub fn times_index(&self, from: &Vector, to: &Vector) -> Result<()> {
        self.index_jobs(from, to, Address::default())
    }

    /// Multiplies point k by base^k.
    pub fn times_powers<F: ScalarField>(&self, points: &Vector, base: F) -> Result<()> {
        self.index_jobs(points, points, self.squares(base)?.address())
    }

    fn index_jobs(&self, from: &Vector, to: &Vector, squares: Address) -> Result<()> {
        let (kernel, stream) = (&self.kernels.index_jobs, &self.loading.stream);
        // SAFETY: there is one job for each point, which keeps its position.
        unsafe {
            self.run(self.sizes.domain(), from, to, |batch| {
                kernel.launch(
                    stream,
                    batch.count as usize,
                    IndexJobsArgs { batch, order: from.order, squares },
                )
            })
        }
    }

    /// Queues to = scale·values ∘ from, for a value for each row. The vectors are as for
    /// [`Multiplier::times_index`].
    pub fn times_values<F: ScalarField>(
        &self,
        from: &Vector,
        to: &Vector,
        values: &Buffer,
        scale: F,
    ) -> Result<()> {
        let (kernel, stream) = (&self.kernels.value_jobs, &self.loading.stream);
        let (scale, values) = ((scale * montgomery_factor::<F>()).to_scalar(), values.address());
        // SAFETY: there is one job for each point, which keeps its position.
        unsafe {
            self.run(self.sizes.domain(), from, to, |batch| {
                kernel.launch(
                    stream,
                    batch.count as usize,
                    ValueJobsArgs { scale, batch, order: from.order, values },
                )
            })
        }
    }

    /// Queues to += from, for vectors in the same order.
    pub fn add(&self, from: &Vector, to: &Vector) -> Result<()> {
        let args = AddArgs { to: to.address(), from: from.address(), count: self.sizes.domain() as u32 };
        // SAFETY: both vectors have a point for each row.
        unsafe { self.kernels.add_points.launch(&self.loading.stream, self.sizes.domain(), args) }
    }
}

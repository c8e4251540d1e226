//! Many multiples of one point, for making keys.

use crate::args::FixedBaseArgs;
use crate::gpu::{LoadContext, SCALAR_BYTES};
use crate::kernels::AFFINE_BATCH;
use group::{Curve, Group};
use proofrack_plugin_api::curve::Point;
use proofrack_plugin_api::{Call, FixedBase, Lane, Result};
use rayon::prelude::*;
use std::iter::successors;

/// The scalars on the device at once: several waves of threads, in under a gigabyte.
const BATCH: usize = 1 << 22;

/// Writes the multiples, using the current rayon pool.
pub fn multiply<P: Point>(loading: &LoadContext<'_>, task: FixedBase<'_>, call: Call<'_>) -> Result<()> {
    let _span = call.span(c"fixed base", Lane::Compute);
    let table = loading.upload(&byte_table(P::from_limbs(task.base)))?;
    let capacity = task.scalars.len().min(BATCH);
    let scalars = loading.allocate(SCALAR_BYTES * capacity)?;
    let points = loading.allocate(8 * P::LIMBS * capacity)?;
    let kernel = &loading.kernels.group(task.in_g2).multiply_base;
    let transfers = &loading.gpu.transfers;
    for (batch, out) in task.scalars.chunks(BATCH).zip(task.out.chunks_mut(BATCH * P::LIMBS)) {
        call.check_stop()?;
        transfers.upload(&loading.stream, &scalars, batch)?;
        let count = batch.len() as u32;
        let args = FixedBaseArgs {
            table: table.address(),
            scalars: scalars.address(),
            out: points.address(),
            count,
        };
        // SAFETY: the table is whole, and the other two buffers have room for the batch.
        unsafe { kernel.launch(&loading.stream, batch.len().div_ceil(AFFINE_BATCH), args)? };
        loading.stream.finish()?;
        transfers.download(&loading.stream, &points, out)?;
    }
    Ok(())
}

/// d·256^k times the base, for each byte k of a scalar and each value d of it.
fn byte_table<P: Point>(base: P) -> Vec<u64> {
    let times_256 = |step: &P::Curve| Some((0..8).fold(*step, |point, _| point.double()));
    let steps: Vec<P::Curve> = successors(Some(base.to_curve()), times_256).take(SCALAR_BYTES).collect();
    let row = |step: P::Curve| {
        let multiples = successors(Some(P::Curve::identity()), move |sum| Some(*sum + step)).take(256);
        multiples.flat_map(|multiple| multiple.to_affine().to_limbs())
    };
    steps.into_par_iter().flat_map_iter(row).collect()
}

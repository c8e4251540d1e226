//! The split-radix transform of a vector of points. `cuda/prepare/transform.cuh` explains it.

use super::kernels::{ButterflyArgs, Level, Order, QuarterJobsArgs, TwiddleJobsArgs};
use super::multiplier::Multiplier;
use super::vector::Vector;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Lane, Result};

impl Level {
    fn new(order: Order, depth: u32) -> Self {
        // Each node has a child at the next depth and two at the one after, so these are the Jacobsthal numbers.
        let nodes = ((2 << depth) + 1) / 3;
        Self { order, depth, nodes, group_bits: (order.log_size - depth).saturating_sub(2) }
    }

    /// The levels whose nodes have four points or more, in the order in which they run.
    fn of_groups(order: Order) -> impl Iterator<Item = Self> {
        (0..order.log_size - 1).rev().map(move |depth| Self::new(order, depth))
    }

    fn groups(&self) -> usize {
        (self.nodes as usize) << self.group_bits
    }
}

/// The multiplications in one transform.
pub fn transform_jobs(log_size: u32) -> usize {
    2 + Level::of_groups(Order { log_size, is_reversed: 0 }).map(|level| 3 * level.groups()).sum::<usize>()
}

impl Multiplier<'_> {
    /// Replaces point k by scale·Σⱼ root^(jk)·point j, for a root of unity whose order is the domain's.
    pub fn transform<F: ScalarField>(&self, points: &mut Vector, root: F, scale: F) -> Result<()> {
        let _span = self.call.span(c"transform points", Lane::Compute);
        let squares = self.squares(root)?;
        let fourth_root = root.pow_vartime([self.sizes.domain() as u64 / 4]);

        // Node 0 of the lowest level has no twiddles that could carry the scale.
        let pairs = Level::new(points.order, points.order.log_size - 1);
        for quarter in [0, 1] {
            self.scale_quarter(points, Level { nodes: 1, ..pairs }, quarter, scale)?;
        }
        self.butterflies(points, pairs, 0, 1)?;
        for level in Level::of_groups(points.order) {
            let (scale, squares) = (scale.to_scalar(), squares.address());
            // SAFETY: each job has a quarter of its own, and no exponent reaches the domain's size.
            unsafe {
                self.run(2 * level.groups(), points, points, |batch| {
                    let args = TwiddleJobsArgs { scale, batch, level, squares };
                    self.kernels.twiddle_jobs.launch(&self.loading.stream, batch.count as usize, args)
                })?;
            }
            self.butterflies(points, level, 1, 3)?;
            self.scale_quarter(points, level, 3, fourth_root)?;
            self.butterflies(points, level, 0, 1)?;
            self.butterflies(points, level, 2, 3)?;
        }
        points.order.is_reversed ^= 1;
        Ok(())
    }

    fn scale_quarter<F: ScalarField>(
        &self,
        points: &Vector,
        level: Level,
        quarter: u32,
        scalar: F,
    ) -> Result<()> {
        // SAFETY: each job has a group of its own, which lies in the vector.
        unsafe {
            self.run(level.groups(), points, points, |batch| {
                let args = QuarterJobsArgs { scalar: scalar.to_scalar(), batch, level, quarter };
                self.kernels.quarter_jobs.launch(&self.loading.stream, batch.count as usize, args)
            })
        }
    }

    fn butterflies(&self, points: &Vector, level: Level, low: u32, high: u32) -> Result<()> {
        let args = ButterflyArgs { points: points.address(), level, low, high };
        // SAFETY: each thread has a group of its own, which lies in the vector.
        unsafe { self.kernels.butterflies.launch(&self.loading.stream, level.groups(), args) }
    }
}

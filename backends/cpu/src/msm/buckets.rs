//! One task of an MSM: it accumulates points into some buckets, and reduces those to Σ k·(bucket k).

use super::sort::Entry;
use crate::batch_add::{BatchAdder, BucketPoint};
use crate::field::Field;
use crate::point::{Affine, Xyzz};

/// Fewer buckets than this do not repay the inversions of summing them by rows and columns.
pub(super) const MIN_GRID_BUCKETS: usize = 128;

/// A thread's memory, which it keeps from one task to the next.
pub(super) struct Workspace<F> {
    adder: BatchAdder<F>,
    buckets: Vec<BucketPoint<F>>,
}

impl<F: Field> Workspace<F> {
    pub(super) fn new() -> Self {
        Self { adder: BatchAdder::new(), buckets: Vec::new() }
    }

    /// The sum over the entries of ±bucket·point. They come in the order of their buckets.
    pub(super) fn weighted_sum(
        &mut self,
        points: &[Affine<F>],
        entries: impl Iterator<Item = Entry>,
    ) -> Xyzz<F> {
        let addend = |entry: Entry| {
            prefetch(&points[entry.upcoming]);
            BucketPoint { bucket: entry.bucket, point: points[entry.point].negate_if(entry.negative) }
        };
        self.buckets.clear();
        self.adder.sum_buckets(entries.map(addend), |sum| self.buckets.push(sum));
        if self.buckets.len() < MIN_GRID_BUCKETS {
            return running_sums(&mut self.buckets);
        }
        // With the buckets laid out in a square, k = row·2^bits + column. The sums of its rows and of its
        // columns are two affine additions for each bucket, and leave few points for the running sums.
        let bits = self.buckets.len().ilog2().div_ceil(2);
        let rows = self.reduce_by_bits(bits, u32::MAX);
        rows.double_times(bits as usize).add(&self.reduce_by_bits(0, (1 << bits) - 1))
    }

    /// Σ line·point over the buckets, where `line`, a row or a column, is some bits of the bucket's number.
    fn reduce_by_bits(&mut self, shift: u32, mask: u32) -> Xyzz<F> {
        let order = self.buckets.iter().zip(0u32..).map(|(sum, index)| (sum.bucket >> shift & mask, index));
        let (mut order, mut sums): (Vec<_>, _) = (order.collect(), Vec::new());
        order.sort_unstable_by_key(|&(line, _)| line);
        let addend = |&(line, index): &(u32, u32)| BucketPoint {
            bucket: line,
            point: self.buckets[index as usize].point,
        };
        self.adder.sum_buckets(order.iter().map(addend), |line| sums.push(line));
        running_sums(&mut sums)
    }
}

/// Σ bucket·point, by running sums: from the top down, the sum so far is added once for each step to the next bucket.
fn running_sums<F: Field>(addends: &mut [BucketPoint<F>]) -> Xyzz<F> {
    addends.sort_by_cached_key(|addend| addend.bucket);
    let (mut running, mut total) = (Xyzz::INFINITY, Xyzz::INFINITY);
    for (index, addend) in addends.iter().enumerate().rev() {
        let next = index.checked_sub(1).map_or(0, |below| addends[below].bucket);
        running = running.add(&addend.point.into());
        total = total.add(&running.times(addend.bucket - next));
    }
    total
}

/// Starts to bring a value into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64).chain([size_of::<T>() - 1]) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, which changes nothing that a program sees.
        unsafe { _mm_prefetch::<_MM_HINT_T0>((&raw const *value).cast::<i8>().wrapping_add(offset)) };
    }
}

//! Multi-scalar multiplication (MSM), by Pippenger's bucket method, on the current rayon pool.
//!
//! Each window sorts the points by their digits. The sorted list is then cut into tasks of one length,
//! wherever the cuts fall: a sum is linear, so a bucket may lie in two tasks. Threads thus share the
//! work evenly whatever the scalars are, and none holds a window's buckets.

mod buckets;
mod sort;
#[cfg(test)]
mod tests;

use crate::CheckStop;
use crate::curves::in_group;
use crate::digits::{self, Window};
use crate::packed::{Lanes, Packable};
use crate::point::{Affine, Xyzz};
use proofrack_plugin_api::abi::CurveId;
use proofrack_plugin_api::curve::{Point, base_field_limbs};
use proofrack_plugin_api::{Error, Result, Scalar};
use rayon::prelude::*;
use sort::SortedEntries;

pub(crate) use sort::MAX_POINTS;

/// Past this, the sort's counters and its writes leave the cache, which the cost model ignores.
const MAX_WIDTH: usize = 20;

/// The work of a task in one lane, as its entries times the size of a point. A shorter one spends over a tenth of
/// its time on inversions and on its last additions. A longer one delays a cancellation by more than some milliseconds.
const MIN_TASK_BYTES: usize = 768 << 10;
const MAX_TASK_BYTES: usize = 1536 << 10;

/// Eight lanes are about this many times as fast, except in inversions. So their tasks are longer.
const VECTOR_GAIN: usize = 3;

/// The buckets of a task stay in a core's own cache.
const BUCKET_BYTES: usize = 256 << 10;

/// With this many tasks for each thread, the last one to finish keeps the others waiting little.
const TASKS_FOR_A_THREAD: usize = 6;

/// Σ `scalars[i]`·`points[i]`, on the current rayon pool. Points may repeat, cancel or be infinity.
///
/// # Errors
/// What `stop` returns, which is asked every few milliseconds; or that there are over 2³¹ points.
///
/// # Panics
/// When the lengths differ.
pub fn msm<P: Point>(points: &[P], scalars: &[Scalar], stop: CheckStop<'_>) -> Result<P::Curve> {
    assert_eq!(points.len(), scalars.len(), "each point needs one scalar");
    let mut limbs = vec![0; points.len() * P::LIMBS];
    limbs.par_chunks_mut(P::LIMBS).zip(points).for_each(|(limbs, point)| point.write_limbs(limbs));
    let in_g2 = base_field_limbs(P::CURVE) == Some(P::LIMBS / 4);
    Ok(P::from_limbs(&msm_of_limbs(P::CURVE, in_g2, &mut limbs, scalars, stop)?).to_curve())
}

/// Not generic, so that a caller's crate does not compile the arithmetic again.
fn msm_of_limbs(
    curve: CurveId,
    in_g2: bool,
    points: &mut [u64],
    scalars: &[Scalar],
    stop: CheckStop<'_>,
) -> Result<Vec<u64>> {
    if scalars.len() > MAX_POINTS {
        return Err(Error::unsupported("a sum of more than 2^31 points"));
    }
    in_group!(curve, in_g2, F => {
        let (lanes, points) = (Lanes::fastest(), bytemuck::cast_slice_mut(points));
        lanes.encode_all::<F>(points);
        let sum = Msm::new(lanes, points, stop).sum_terms(Terms::InOrder(scalars))?;
        Ok(sum.to_affine().to_limbs())
    })
}

/// Which point each scalar multiplies.
#[derive(Clone, Copy)]
pub(crate) enum Terms<'a> {
    /// Scalar i multiplies point i.
    InOrder(&'a [Scalar]),
    /// Scalar i multiplies the point whose index, of this many bits, is i in reverse.
    BitReversed(&'a [Scalar], u32),
    /// Each pair is the index of a point, and that of its scalar.
    Indexed(&'a [Scalar], &'a [[u32; 2]]),
}

impl<'a> Terms<'a> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::InOrder(scalars) | Self::BitReversed(scalars, _) => scalars.len(),
            Self::Indexed(_, pairs) => pairs.len(),
        }
    }

    /// Visits the index of each term's point, and its scalar.
    #[inline(always)]
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize, &Scalar)) {
        match self {
            Self::InOrder(scalars) => {
                scalars.iter().enumerate().for_each(|(term, scalar)| visit(term, scalar))
            }
            Self::BitReversed(scalars, bits) => (0u32..).zip(scalars).for_each(|(term, scalar)| {
                visit((term.reverse_bits() >> (32 - bits)) as usize, scalar);
            }),
            Self::Indexed(scalars, pairs) => {
                pairs.iter().for_each(|&[point, scalar]| visit(point as usize, &scalars[scalar as usize]));
            }
        }
    }

    #[inline(always)]
    fn scalar(self, term: usize) -> &'a Scalar {
        match self {
            Self::InOrder(scalars) | Self::BitReversed(scalars, _) => &scalars[term],
            Self::Indexed(scalars, pairs) => &scalars[pairs[term][1] as usize],
        }
    }

    /// The length of the longest scalar, and of all together.
    fn bits(self) -> (usize, usize) {
        let lengths = (0..self.len()).into_par_iter().with_min_len(1 << 12);
        let lengths = lengths.map(|term| digits::bit_length(self.scalar(term))).map(|bits| (bits, bits));
        lengths.reduce(|| (0, 0), |left, right| (left.0.max(right.0), left.1 + right.1))
    }
}

/// The windows of least cost, in products, when a window has this many entries.
fn plan(lanes: Lanes, bits: usize, entries: usize) -> Vec<Window> {
    /// An affine addition, with its share of the sort.
    const ENTRY: usize = 7;
    /// The inversions of the last rounds, which are not full.
    const WINDOW: usize = 400;
    // A bucket's first entry is free, and reducing it takes two additions. Beside the additions of eight lanes,
    // its inversions and the sort's cache misses count too.
    let bucket = if lanes == Lanes::One { 8 } else { 16 };
    digits::cheapest_windows(bits, MAX_WIDTH, |window| WINDOW + entries * ENTRY + window.buckets() * bucket)
}

/// MSMs over one list of at most [`MAX_POINTS`] points, which are [stored](crate::packed) for the lanes. Sums are not.
pub(crate) struct Msm<'a, F> {
    lanes: Lanes,
    points: &'a [Affine<F>],
    stop: CheckStop<'a>,
}

impl<'a, F: Packable> Msm<'a, F> {
    pub(crate) fn new(lanes: Lanes, points: &'a [Affine<F>], stop: CheckStop<'a>) -> Self {
        Self { lanes, points, stop }
    }

    /// The sum of the points with these indices.
    pub(crate) fn sum_points(&self, chosen: Vec<u32>) -> Result<Xyzz<F>> {
        let task = self.task_length(chosen.len());
        self.sum_sorted(&SortedEntries::in_first_bucket(chosen), task)
    }

    pub(crate) fn sum_terms(&self, terms: Terms<'_>) -> Result<Xyzz<F>> {
        let (bits, all_bits) = terms.bits();
        // A short scalar has no entry in the higher windows.
        let Some(entries) = all_bits.checked_div(bits) else { return Ok(Xyzz::INFINITY) };
        let windows = plan(self.lanes, bits, entries);
        self.sum_windows(terms, &windows, self.task_length(entries * windows.len()))
    }

    fn task_length(&self, entries: usize) -> usize {
        let gain = if self.lanes == Lanes::One { 1 } else { VECTOR_GAIN };
        let [least, most] =
            [MIN_TASK_BYTES, MAX_TASK_BYTES].map(|bytes| gain * bytes / size_of::<Affine<F>>());
        (entries / (rayon::current_num_threads() * TASKS_FOR_A_THREAD)).clamp(least, most)
    }

    fn sum_windows(&self, terms: Terms<'_>, windows: &[Window], task: usize) -> Result<Xyzz<F>> {
        let sum =
            |&window| (self.stop)().and_then(|()| self.sum_sorted(&SortedEntries::new(terms, window), task));
        let sums: Vec<_> = windows.par_iter().with_max_len(1).map(sum).collect::<Result<_>>()?;
        let horner =
            |higher: Xyzz<F>, (window, sum): (&Window, _)| higher.double_times(window.width).add(sum);
        Ok(windows.iter().zip(&sums).rfold(Xyzz::INFINITY, horner))
    }

    /// Σ k·(the points in bucket k), in tasks of at most `task` entries.
    fn sum_sorted(&self, sorted: &SortedEntries, task: usize) -> Result<Xyzz<F>> {
        let tasks = sorted.tasks(task, BUCKET_BYTES / size_of::<Affine<F>>());
        let run = |task| (self.stop)().map(|()| buckets::weighted_sum(self.lanes, self.points, task));
        tasks
            .par_iter()
            .with_max_len(1)
            .map(run)
            .try_reduce(|| Xyzz::INFINITY, |left, right| Ok(left.add(&right)))
    }
}

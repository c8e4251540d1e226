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
use crate::field::Field;
use crate::point::{Affine, Xyzz};
use buckets::Workspace;
use parking_lot::Mutex;
use proofrack_plugin_api::abi::CurveId;
use proofrack_plugin_api::curve::{Point, base_field_limbs};
use proofrack_plugin_api::{Error, Result, Scalar};
use rayon::prelude::*;
use sort::SortedEntries;

pub(crate) use sort::MAX_POINTS;

/// Past this, the sort's counters and its writes leave the cache, which the cost model ignores.
const MAX_WIDTH: usize = 20;

/// The entries of a task. A shorter one spends over a tenth of its time on inversions and on its running
/// sums. A longer one gains little, and delays a cancellation by more than some milliseconds.
const TASK: std::ops::RangeInclusive<usize> = 4096..=16384;

/// With this many tasks for each thread, the last one to finish keeps the others waiting little.
const TASKS_FOR_A_THREAD: usize = 12;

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
    Ok(P::from_limbs(&msm_of_limbs(P::CURVE, in_g2, &limbs, scalars, stop)?).to_curve())
}

/// Not generic, so that a caller's crate does not compile the arithmetic again.
fn msm_of_limbs(
    curve: CurveId,
    in_g2: bool,
    points: &[u64],
    scalars: &[Scalar],
    stop: CheckStop<'_>,
) -> Result<Vec<u64>> {
    if scalars.len() > MAX_POINTS {
        return Err(Error::unsupported("a sum of more than 2^31 points"));
    }
    in_group!(curve, in_g2, F => {
        let sum = Msm::<F>::new(bytemuck::cast_slice(points), stop).sum_terms(Terms::InOrder(scalars))?;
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

    #[inline(always)]
    pub(crate) fn point(self, term: usize) -> u32 {
        match self {
            Self::InOrder(_) => term as u32,
            Self::BitReversed(_, bits) => (term as u32).reverse_bits() >> (32 - bits),
            Self::Indexed(_, pairs) => pairs[term][0],
        }
    }

    #[inline(always)]
    pub(crate) fn scalar(self, term: usize) -> &'a Scalar {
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
fn plan(bits: usize, entries: usize) -> Vec<Window> {
    /// An affine addition, with its share of the sort.
    const ENTRY: usize = 7;
    /// A bucket's first entry is free, and reducing it takes two additions.
    const BUCKET: usize = 8;
    /// Few buckets are reduced by running sums, with two projective additions each.
    const UNBATCHED_BUCKET: usize = 22;
    /// The inversions of the rounds that drain a batch.
    const WINDOW: usize = 400;
    digits::cheapest_windows(bits, MAX_WIDTH, |window| {
        let bucket = if window.buckets() < buckets::MIN_GRID_BUCKETS { UNBATCHED_BUCKET } else { BUCKET };
        WINDOW + entries * ENTRY + window.buckets() * bucket
    })
}

/// MSMs over one list of at most [`MAX_POINTS`] points.
pub(crate) struct Msm<'a, F> {
    points: &'a [Affine<F>],
    stop: CheckStop<'a>,
    /// One for each thread of the pool, which that thread allocates.
    workspaces: Vec<Mutex<Option<Workspace<F>>>>,
}

impl<'a, F: Field> Msm<'a, F> {
    pub(crate) fn new(points: &'a [Affine<F>], stop: CheckStop<'a>) -> Self {
        let workspaces = (0..rayon::current_num_threads()).map(|_| Mutex::new(None)).collect();
        Self { points, stop, workspaces }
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
        let windows = plan(bits, entries);
        self.sum_windows(terms, &windows, self.task_length(entries * windows.len()))
    }

    fn task_length(&self, entries: usize) -> usize {
        (entries / (self.workspaces.len() * TASKS_FOR_A_THREAD)).clamp(*TASK.start(), *TASK.end())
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
        let (entries, tasks) = (sorted.len(), sorted.len().div_ceil(task));
        let run = |index: usize| {
            (self.stop)()?;
            let thread = rayon::current_thread_index().unwrap_or(0) % self.workspaces.len();
            let mut workspace = self.workspaces[thread].lock();
            let workspace = workspace.get_or_insert_with(Workspace::new);
            Ok(workspace.weighted_sum(
                self.points,
                sorted.entries(index * entries / tasks..(index + 1) * entries / tasks),
            ))
        };
        let sums = (0..tasks).into_par_iter().with_max_len(1).map(run);
        sums.try_reduce(|| Xyzz::INFINITY, |left, right| Ok(left.add(&right)))
    }
}

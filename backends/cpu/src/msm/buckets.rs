//! One task of an MSM: it accumulates points into some buckets, and reduces those to Σ k·(bucket k).

use super::sort::Task;
use crate::batch_add::{Addends, Pair, add, sum_runs};
use crate::packed::{Lanes, Packable};
use crate::point::{Affine, Xyzz};

/// The sum over the task's entries of ±bucket·point.
pub(super) fn weighted_sum<F: Packable>(lanes: Lanes, points: &[Affine<F>], task: &Task<'_>) -> Xyzz<F> {
    sum_runs(lanes, points, task.entries, &task.lengths(), |buckets| {
        fold_by_bits(lanes, buckets);
        let sum = |index: usize| buckets.get(index).map_or(Xyzz::INFINITY, |&sum| lanes.decode(sum).into());
        // Bucket k has index k − first. Horner's rule goes over the bits of both.
        let (total, first) = (sum(0), task.first_bucket);
        (0..=first.max(buckets.len()).ilog2()).rev().fold(Xyzz::INFINITY, |higher, bit| {
            let with_bit = higher.double_times(1).add(&sum(1 << bit));
            if first >> bit & 1 == 1 { with_bit.add(&total) } else { with_bit }
        })
    })
}

/// Leaves the sum of all buckets at index 0, and at index 2ʲ the sum of those whose index has bit j set.
///
/// Adding the upper half to the lower one removes the top bit from the indices. The upper half stays, and is
/// folded in the later rounds too, down to its sum. That is two additions for each bucket, in a round for each bit.
fn fold_by_bits<F: Packable>(lanes: Lanes, buckets: &mut [Affine<F>]) {
    let (bits, mut pairs) = (buckets.len().next_power_of_two().ilog2(), Vec::with_capacity(buckets.len()));
    for bit in (0..bits).rev() {
        pairs.clear();
        for start in (bit + 1..bits).map(|higher| 1 << higher).chain([0]) {
            let half = 1 << bit;
            let upper =
                (start + half..buckets.len().min(start + 2 * half)).filter(|&at| !buckets[at].is_infinity());
            pairs.extend(upper.map(|at| Pair::new(at - half, at, at - half)));
        }
        add(lanes, [Addends::Sums; 2], &pairs, buckets);
    }
}

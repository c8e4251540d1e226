//! One task of an MSM: it fills some buckets, and adds them up, each as often as its number says.

use super::sort::Entry;
use crate::batch::{Adder, Member};
use crate::field::Field;
use crate::point::{Affine, Xyzz};

/// Fewer buckets than this do not repay the inversions of summing them by rows and columns.
pub(super) const FEW: usize = 128;

/// A thread's memory, which it keeps from one task to the next.
pub(super) struct Workspace<F> {
    adder: Adder<F>,
    buckets: Vec<Member<F>>,
}

impl<F: Field> Workspace<F> {
    pub(super) fn new() -> Self {
        Self { adder: Adder::new(), buckets: Vec::new() }
    }

    /// The sum over the entries of ±bucket·point. They come in the order of their buckets.
    pub(super) fn weigh(&mut self, points: &[Affine<F>], entries: impl Iterator<Item = Entry>) -> Xyzz<F> {
        let member = |entry: Entry| {
            prefetch(&points[entry.upcoming]);
            Member { group: entry.bucket, point: points[entry.point].negate_if(entry.negative) }
        };
        self.buckets.clear();
        self.adder.sum_groups(entries.map(member), |bucket| self.buckets.push(bucket));
        if self.buckets.len() < FEW {
            return running_sums(&mut self.buckets);
        }
        // With the buckets laid out in a square, k = row·2^bits + column. The sums of its rows and of its
        // columns are two affine additions for each bucket, and leave few points to weigh.
        let bits = self.buckets.len().ilog2().div_ceil(2);
        let rows = self.weigh_lines(bits, u32::MAX);
        rows.shift(bits as usize).add(&self.weigh_lines(0, (1 << bits) - 1))
    }

    /// The sum over the buckets of line·point, where the line is some bits of the bucket's number.
    fn weigh_lines(&mut self, shift: u32, mask: u32) -> Xyzz<F> {
        let places =
            self.buckets.iter().zip(0u32..).map(|(bucket, place)| (bucket.group >> shift & mask, place));
        let (mut places, mut lines): (Vec<_>, _) = (places.collect(), Vec::new());
        places.sort_unstable_by_key(|&(line, _)| line);
        let member =
            |&(line, place): &(u32, u32)| Member { group: line, point: self.buckets[place as usize].point };
        self.adder.sum_groups(places.iter().map(member), |line| lines.push(line));
        running_sums(&mut lines)
    }
}

/// Σ group·point. From the top down, the sum so far counts once for each step to the next group.
fn running_sums<F: Field>(members: &mut [Member<F>]) -> Xyzz<F> {
    members.sort_by_cached_key(|member| member.group);
    let (mut running, mut total) = (Xyzz::INFINITY, Xyzz::INFINITY);
    for (index, member) in members.iter().enumerate().rev() {
        let next = index.checked_sub(1).map_or(0, |below| members[below].group);
        running = running.add(&member.point.into());
        total = total.add(&running.times(member.group - next));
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

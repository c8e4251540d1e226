//! A window's points, in the order of their buckets.

use super::Terms;
use crate::batch_add::signed;
use crate::digits::Window;

/// An entry keeps one of its 32 bits for the sign.
pub(crate) const MAX_POINTS: usize = 1 << 31;

pub(super) struct SortedEntries {
    /// Each is a point's [`signed`] index.
    entries: Vec<u32>,
    /// Where each bucket's entries end. Bucket 0 has none.
    ends: Vec<u32>,
}

/// Neighbouring entries. Its first and last bucket may have more of them in other tasks.
pub(super) struct Task<'a> {
    pub(super) entries: &'a [u32],
    pub(super) first_bucket: usize,
    /// Where the entries start in the whole list, and where each of their buckets ends.
    start: u32,
    ends: &'a [u32],
}

impl Task<'_> {
    /// How many of the entries each bucket has.
    pub(super) fn lengths(&self) -> Vec<u32> {
        let (mut start, last) = (self.start, self.start + self.entries.len() as u32);
        self.ends.iter().map(|&end| end.min(last) - std::mem::replace(&mut start, end)).collect()
    }
}

impl SortedEntries {
    /// A counting sort by the magnitude of the digit.
    pub(super) fn new(terms: Terms<'_>, window: Window) -> Self {
        // Finding each digit twice costs less than keeping them would, for all windows in progress.
        let mut ends = vec![0u32; window.buckets() + 1];
        terms.for_each(|_, scalar| ends[window.digit(scalar).unsigned_abs() as usize] += 1);
        ends[0] = 0;
        // Each count becomes its bucket's start, and moves on to its end as the entries are placed.
        let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        // Zero digits all go to one spare entry, which saves a branch.
        let mut entries = vec![0; total as usize + 1];
        ends[0] = total;
        terms.for_each(|point, scalar| {
            let digit = window.digit(scalar);
            let end = &mut ends[digit.unsigned_abs() as usize];
            entries[*end as usize] = signed(point, digit < 0);
            *end += u32::from(digit != 0);
        });
        entries.pop();
        ends[0] = 0;
        Self { entries, ends }
    }

    pub(super) fn in_first_bucket(points: Vec<u32>) -> Self {
        Self { ends: vec![0, points.len() as u32], entries: points }
    }

    /// Cuts the list into tasks of nearly one length, with at most these many entries and buckets.
    pub(super) fn tasks(&self, most_entries: usize, most_buckets: usize) -> Vec<Task<'_>> {
        let bucket_of = |entry: usize| self.ends.partition_point(|&end| end as usize <= entry);
        let (mut tasks, mut start) = (Vec::new(), 0);
        while start < self.entries.len() {
            let (left, first_bucket) = (self.entries.len() - start, bucket_of(start));
            let buckets = self.ends.len() - first_bucket;
            let end = (start + left.div_ceil(left.div_ceil(most_entries)))
                .min(self.ends[first_bucket + buckets.min(most_buckets) - 1] as usize);
            let ends = &self.ends[first_bucket..=bucket_of(end - 1)];
            tasks.push(Task { entries: &self.entries[start..end], first_bucket, start: start as u32, ends });
            start = end;
        }
        tasks
    }
}

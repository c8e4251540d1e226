//! A window's points, in the order of their buckets.

use super::Terms;
use crate::digits::Window;
use std::ops::Range;

/// An entry keeps one of its 32 bits for the sign.
pub(crate) const MAX_POINTS: usize = 1 << 31;

/// Entries name points all over a key. A point is prefetched this many entries before its turn, which
/// covers a wait for main memory.
const LOOKAHEAD: usize = 16;

/// A point, to be added to a bucket or taken from it.
pub(super) struct Entry {
    pub(super) bucket: u32,
    pub(super) point: usize,
    pub(super) negative: bool,
    /// The point of a later entry, which is worth fetching now.
    pub(super) upcoming: usize,
}

pub(super) struct SortedEntries {
    /// Each is a point's index, with the sign in its top bit.
    entries: Vec<u32>,
    /// Where each bucket's entries end. Bucket 0 has none.
    ends: Vec<u32>,
}

impl SortedEntries {
    /// A counting sort by the magnitude of the digit.
    pub(super) fn new(terms: Terms<'_>, window: Window) -> Self {
        // Finding each digit twice costs less than keeping them would, for all windows in progress.
        let digits = || (0..terms.len()).map(|term| window.digit(terms.scalar(term)));
        let mut ends = vec![0u32; window.buckets() + 1];
        digits().for_each(|digit| ends[digit.unsigned_abs() as usize] += 1);
        ends[0] = 0;
        // Each count becomes its bucket's start, and moves on to its end as the entries are placed.
        let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut entries = vec![0; total as usize];
        for (term, digit) in digits().enumerate().filter(|&(_, digit)| digit != 0) {
            let end = &mut ends[digit.unsigned_abs() as usize];
            entries[*end as usize] = terms.point(term) | u32::from(digit < 0) << 31;
            *end += 1;
        }
        Self { entries, ends }
    }

    pub(super) fn in_first_bucket(points: Vec<u32>) -> Self {
        Self { ends: vec![0, points.len() as u32], entries: points }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn entries(&self, range: Range<usize>) -> impl Iterator<Item = Entry> {
        let mut bucket = self.ends.partition_point(|&end| end as usize <= range.start);
        range.map(move |index| {
            while self.ends[bucket] as usize <= index {
                bucket += 1;
            }
            let entry = self.entries[index];
            let upcoming =
                self.entries.get(index + LOOKAHEAD).map_or(0, |&entry| entry as usize % MAX_POINTS);
            Entry {
                bucket: bucket as u32,
                point: entry as usize % MAX_POINTS,
                negative: entry >> 31 == 1,
                upcoming,
            }
        })
    }
}

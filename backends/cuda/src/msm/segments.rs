//! How a sorted list of entries is cut into segments, and in which coordinates they are added up.

use super::MsmShape;
use crate::driver::BLOCK_STEP;
use crate::options::Coordinates;

/// A shorter segment costs more to merge than its thread saves.
const MIN_SEGMENT_LENGTH: usize = 8;
/// A longer one keeps streams of higher priority waiting for its block to end.
const MAX_SEGMENT_LENGTH: usize = 512;
/// More slots would save under 1%, and take gigabytes.
const MAX_SLOTS: usize = 96;
/// Starting and ending affine accumulation takes each thread as long as this many additions, whatever the MSM's size.
const AFFINE_START_ADDS: f64 = 5.0;
/// Affine accumulation must take less than this share of XYZZ's time in the model, which leaves out its transposition.
/// In G1 at 2^20 points the model has it just ahead, and the proof is slower with it.
const MAX_AFFINE_SHARE: f64 = 0.95;

/// The threads of an accumulation.
#[derive(Clone, Copy, Debug)]
pub struct Segments {
    pub threads: usize,
    /// For affine accumulation, the segments of each thread. `None` is XYZZ accumulation, with one for each thread.
    pub slots: Option<usize>,
}

impl Segments {
    /// All segments.
    pub fn count(&self) -> usize {
        self.threads * self.slots.unwrap_or(1)
    }
}

impl MsmShape {
    /// The faster way to accumulate that many entries. In either coordinates, more entries never get fewer segments.
    pub(super) fn segments(&self, entries: usize) -> Segments {
        let (xyzz, affine) = (self.xyzz_segments(entries), self.affine_segments(entries));
        match self.overrides.coordinates {
            Some(Coordinates::Affine) => affine,
            None if self.accumulate_ns(entries, affine)
                < MAX_AFFINE_SHARE * self.accumulate_ns(entries, xyzz) =>
            {
                affine
            }
            _ => xyzz,
        }
    }

    /// Whole waves, so that none ends with idle SMs.
    pub(super) fn xyzz_segments(&self, entries: usize) -> Segments {
        let waves = entries.div_ceil(MAX_SEGMENT_LENGTH).next_multiple_of(self.wave_threads);
        let threads = waves.min(entries / MIN_SEGMENT_LENGTH).max(1).next_multiple_of(BLOCK_STEP);
        Segments { threads, slots: None }
    }

    /// One wave, with the slots at which inversions and merges take equally long.
    fn affine_segments(&self, entries: usize) -> Segments {
        let threads = self.affine_wave_threads;
        let best = (entries as f64 / threads as f64 * self.costs.invert / self.costs.merge).sqrt();
        Segments { threads, slots: Some((best.ceil() as usize).clamp(1, MAX_SLOTS)) }
    }

    /// The time to accumulate one query's entries, and to merge the partial sums.
    pub(super) fn accumulate_ns(&self, entries: usize, segments: Segments) -> f64 {
        let costs = self.costs;
        let add = segments.slots.map_or(costs.add, |slots| costs.affine_add + costs.invert / slots as f64);
        let start =
            segments.slots.map_or(0.0, |_| segments.threads as f64 * AFFINE_START_ADDS * costs.affine_add);
        start + entries as f64 * add + segments.count() as f64 * costs.merge
    }
}

//! How a sorted list of entries is cut into segments, and in which form they are summed.

use super::Shape;
use crate::driver::BLOCK_STEP;
use crate::options::Form;

/// A shorter segment costs more to join than its thread saves.
const SHORTEST_SEGMENT: usize = 12;
/// A longer one keeps more urgent streams waiting for its block to end.
const LONGEST_SEGMENT: usize = 512;
/// More slots would save under 1%, and take gigabytes.
const MOST_SLOTS: usize = 96;

/// The threads of an accumulation.
#[derive(Clone, Copy, Debug)]
pub struct Segments {
    pub threads: usize,
    /// In affine form, the segments of each thread. In XYZZ form it has one.
    pub slots: Option<usize>,
}

impl Segments {
    /// All segments.
    pub fn count(&self) -> usize {
        self.threads * self.slots.unwrap_or(1)
    }
}

impl Shape {
    /// The faster way to sum that many entries. Each form has more segments for more entries.
    pub(super) fn segments(&self, entries: usize) -> Segments {
        let (xyzz, affine) = (self.xyzz_segments(entries), self.affine_segments(entries));
        match self.overrides.form {
            Some(Form::Affine) => affine,
            None if self.accumulate_ns(entries, affine) < self.accumulate_ns(entries, xyzz) => affine,
            _ => xyzz,
        }
    }

    /// Whole waves, so that none ends with idle processors.
    pub(super) fn xyzz_segments(&self, entries: usize) -> Segments {
        let waves = entries.div_ceil(LONGEST_SEGMENT).next_multiple_of(self.wave_threads);
        let threads = waves.min(entries / SHORTEST_SEGMENT).max(1).next_multiple_of(BLOCK_STEP);
        Segments { threads, slots: None }
    }

    /// One wave, with the slots at which inversions and joins take equally long.
    fn affine_segments(&self, entries: usize) -> Segments {
        let threads = self.affine_wave_threads;
        let best = (entries as f64 / threads as f64 * self.costs.invert / self.costs.merge).sqrt();
        Segments { threads, slots: Some((best.ceil() as usize).clamp(1, MOST_SLOTS)) }
    }

    /// The time to sum one query's entries, and to join the pieces.
    pub(super) fn accumulate_ns(&self, entries: usize, segments: Segments) -> f64 {
        let costs = self.costs;
        let add = segments.slots.map_or(costs.add, |slots| costs.affine_add + costs.invert / slots as f64);
        entries as f64 * add + segments.count() as f64 * costs.merge
    }
}

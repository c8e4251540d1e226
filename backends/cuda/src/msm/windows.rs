//! How scalars are cut into digits, and the last step of an MSM, which the host does.

use crate::kernels::WARP;
use group::Group;
use proofrack_plugin_api::curve::Point;
use proofrack_plugin_api::{Key, Query};

/// The struct of the same name in `msm/sort.cuh`, which documents it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Windows {
    pub copies: u32,
    pub stride: u32,
    pub sets: u32,
    pub bucket_bits: u32,
    pub long_copies: u32,
}

impl Windows {
    /// The most points that any windows leave for the host: one for each bit of a scalar, and one
    /// more for each set.
    const MAX_RESULTS: usize = 2 * 256;

    /// The words that the results of any MSM of a key may take.
    pub fn max_result_words(key: Key<'_>) -> usize {
        Self::MAX_RESULTS * key.point_limbs(Query::BG2) / 2 * 3
    }

    /// The fewest windows of at most `width` bits that cover `scalar_bits` with `copies` copies.
    pub fn new(scalar_bits: u32, copies: u32, width: u32) -> Self {
        let stride = scalar_bits.div_ceil(copies);
        let sets = stride.div_ceil(width);
        Self {
            copies,
            stride,
            sets,
            bucket_bits: stride.div_ceil(sets) - 1,
            long_copies: scalar_bits - copies * (stride - 1),
        }
    }

    /// The bits from a copy to the next.
    pub fn stride_after(&self, copy: u32) -> u32 {
        self.stride - u32::from(copy >= self.long_copies)
    }

    /// The digits of one scalar.
    pub fn digits(&self) -> usize {
        (self.copies * self.sets) as usize
    }

    /// The buckets of all sets.
    pub fn buckets(&self) -> usize {
        (self.sets as usize) << self.bucket_bits
    }

    /// The buckets that a digit can reach. A narrow window uses half of its set.
    pub fn reachable_buckets(&self) -> usize {
        (0..self.sets).map(|set| 1 << (self.start(set + 1) - self.start(set) - 1)).sum()
    }

    /// The bits of a bucket's index that give its row, and those that give its column.
    pub fn grid(&self) -> (u32, u32) {
        (self.bucket_bits / 2, self.bucket_bits.div_ceil(2))
    }

    /// log₂ of the lanes that sum one row, and of those that sum one column. Each lane gets about as many buckets, the
    /// fewest with which all lanes fit one wave, since the tree that adds up a line's lanes leaves most of them idle.
    pub fn line_lane_bits(&self, wave_threads: usize) -> [u32; 2] {
        let bits_each = (2 * self.buckets()).div_ceil(wave_threads).next_power_of_two().ilog2();
        let (row_bits, column_bits) = self.grid();
        [column_bits, row_bits]
            .map(|length_bits| length_bits.saturating_sub(bits_each).clamp(1, WARP.ilog2()))
    }

    /// The rows and columns of all sets.
    pub fn lines(&self) -> usize {
        let (row_bits, column_bits) = self.grid();
        self.sets as usize * ((1 << row_bits) + (1 << column_bits))
    }

    /// The points that the device leaves for the host.
    pub fn results(&self) -> usize {
        (self.sets * (self.bucket_bits + 1)) as usize
    }

    /// The lowest bit of a set's window, within a stride.
    fn start(&self, set: u32) -> u32 {
        set * (self.stride / self.sets) + set.min(self.stride % self.sets)
    }

    /// The MSM's value, by Horner's rule over the output of `sum_bits`.
    pub fn total<P: Point>(&self, results: &[u64]) -> P::Curve {
        let limbs = P::LIMBS / 2 * 3;
        let bits = self.bucket_bits;
        let add = |sum: &mut P::Curve, set: u32, index: u32| {
            let point = &results[(set * (bits + 1) + index) as usize * limbs..][..limbs];
            if point[limbs / 3 * 2..].iter().any(|&limb| limb != 0) {
                *sum += P::from_jacobian_limbs(point);
            }
        };
        let mut sum = P::Curve::identity();
        for set in (0..self.sets).rev() {
            for bit in (0..self.start(set + 1) - self.start(set)).rev() {
                sum = sum.double();
                if bit < bits {
                    add(&mut sum, set, bit);
                }
            }
            add(&mut sum, set, bits);
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{MAX_COPIES, MAX_WINDOW_BITS};

    #[test]
    fn windows_cover_the_scalar_evenly_and_within_their_limits() {
        for (copies, width) in
            (1..=MAX_COPIES).flat_map(|copies| (1..=MAX_WINDOW_BITS).map(move |w| (copies, w)))
        {
            let windows = Windows::new(255, copies, width);
            assert_eq!((0..copies).map(|copy| windows.stride_after(copy)).sum::<u32>(), 255);
            assert_eq!(windows.start(windows.sets), windows.stride);
            let mut widths = (0..windows.sets).map(|set| windows.start(set + 1) - windows.start(set));
            assert!(widths.all(|own| own <= width && (0..=1).contains(&(windows.bucket_bits + 1 - own))));
            assert!(windows.results() <= Windows::MAX_RESULTS);
        }
    }

    #[test]
    fn a_large_grid_is_summed_in_one_wave_and_a_small_one_by_all_the_lanes_that_it_can_use() {
        let wave = 132 * 256;
        for (copies, width) in [(13, 20), (12, 22), (6, 22)] {
            let windows = Windows::new(255, copies, width);
            let (row_bits, column_bits) = windows.grid();
            let [row_lanes, column_lanes] = windows.line_lane_bits(wave);
            let threads =
                windows.sets as usize * ((1 << (row_bits + row_lanes)) + (1 << (column_bits + column_lanes)));
            assert!(wave / 2 < threads && threads <= wave, "{windows:?}");
        }
        assert_eq!(Windows::new(255, 32, 8).line_lane_bits(wave), [4, 3]);
    }
}

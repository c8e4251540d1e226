//! How scalars are cut into digits, and the last step of an MSM, which the host does.

use group::Group;
use proofrack_plugin_api::curve::Point;
use proofrack_plugin_api::{Key, Query};

/// Folding fewer bits saves the trees less than it takes.
const MIN_FOLD_BITS: u32 = 2;
/// Longer folds would save under 3% of the reduction, and leave more of their last wave idle.
const MAX_FOLD_BITS: u32 = 7;

/// The kinds of digit, which `msm/digits.cuh` explains.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Digits {
    Signed,
    /// As many buckets serve one more bit, and the table is three times the size.
    Eisenstein,
}

/// The struct of the same name in `msm/digits.cuh`, which documents it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Windows {
    pub copies: u32,
    pub stride: u32,
    pub sets: u32,
    pub bucket_bits: u32,
    pub short_copies: u32,
    pub turns: u32,
}

impl Windows {
    /// The most points that any windows leave for the host: one for each bit of a scalar, and one
    /// more for each set.
    const MAX_RESULTS: usize = 2 * 256;

    /// The words that the results of any MSM of a key may take.
    pub fn max_result_words(key: Key<'_>) -> usize {
        Self::MAX_RESULTS * key.point_limbs(Query::BG2) / 2 * 3
    }

    /// The fewest windows that cover `scalar_bits` with `copies` copies, if a digit takes at most `width` bits.
    ///
    /// An Eisenstein digit takes equally many bits from both parts of its scalar, and no fewer than three.
    pub fn new(digits: Digits, scalar_bits: u32, copies: u32, width: u32) -> Self {
        let (bits, parts, turns) = match digits {
            Digits::Signed => (scalar_bits, 1, 1),
            Digits::Eisenstein => ((scalar_bits + 3) / 2, 2, 3),
        };
        let stride = bits.div_ceil(copies);
        let sets = match digits {
            Digits::Signed => stride.div_ceil(width),
            Digits::Eisenstein => stride.div_ceil(width.div_ceil(2)).min(stride / 4),
        };
        Self {
            copies,
            stride,
            sets,
            bucket_bits: parts * (stride.div_ceil(sets) - 1),
            short_copies: copies * stride - bits,
            turns,
        }
    }

    /// The kind of its digits.
    pub fn kind(&self) -> Digits {
        if self.turns == 1 { Digits::Signed } else { Digits::Eisenstein }
    }

    /// The parts of a scalar: one, or an Eisenstein integer's two.
    fn parts(&self) -> u32 {
        1 + u32::from(self.kind() == Digits::Eisenstein)
    }

    /// The bits from a copy to the next.
    pub fn stride_after(&self, copy: u32) -> u32 {
        self.stride - u32::from(copy < self.short_copies)
    }

    /// The digits of one scalar.
    pub fn digits(&self) -> usize {
        (self.copies * self.sets) as usize
    }

    /// The buckets of all sets.
    pub fn buckets(&self) -> usize {
        (self.sets as usize) << self.bucket_bits
    }

    /// The buckets that a digit can reach. A narrow window uses half of its set, or a quarter.
    pub fn reachable_buckets(&self) -> usize {
        (0..self.sets).map(|set| 1 << (self.parts() * (self.start(set + 1) - self.start(set) - 1))).sum()
    }

    /// The low bits of a bucket's index, which belong to a scalar's first part. Any others belong to its second.
    pub fn part_bits(&self) -> u32 {
        self.bucket_bits / self.parts()
    }

    /// The bits of a bucket's index that each fold of `msm/reduce.cuh` sums out, or 0 for no folding: the fewest with
    /// which all leaves fit one wave, within limits.
    pub fn fold_bits(&self, wave_threads: usize) -> u32 {
        let for_one_wave = (2 * self.buckets()).div_ceil(wave_threads).next_power_of_two().ilog2();
        let bits = for_one_wave.min(MAX_FOLD_BITS).min(self.bucket_bits / 2);
        if bits < MIN_FOLD_BITS { 0 } else { bits }
    }

    /// The leaves that both folds make.
    pub fn folded_leaves(&self, fold_bits: u32) -> usize {
        if fold_bits == 0 { 0 } else { 2 * (self.buckets() >> fold_bits) }
    }

    /// The points that the device leaves for the host.
    pub fn results(&self) -> usize {
        (self.sets * (self.bucket_bits + 1)) as usize
    }

    /// The lowest bit of a set's window, within a stride.
    fn start(&self, set: u32) -> u32 {
        set * (self.stride / self.sets) + set.min(self.stride % self.sets)
    }

    /// The MSM's value, by Horner's rule over the output of `write_results`.
    pub fn total<P: Point>(&self, results: &[u64]) -> P::Curve {
        let limbs = P::LIMBS / 2 * 3;
        let bits = self.bucket_bits;
        let part_bits = self.part_bits();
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
                for part in (0..self.parts()).filter(|_| bit < part_bits) {
                    add(&mut sum, set, 1 + part * part_bits + bit);
                }
            }
            add(&mut sum, set, 0);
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
            let windows = Windows::new(Digits::Signed, 255, copies, width);
            assert_eq!((0..copies).map(|copy| windows.stride_after(copy)).sum::<u32>(), 255);
            assert_eq!(windows.start(windows.sets), windows.stride);
            let mut widths = (0..windows.sets).map(|set| windows.start(set + 1) - windows.start(set));
            assert!(widths.all(|own| own <= width && (0..=1).contains(&(windows.bucket_bits + 1 - own))));
            assert!(windows.results() <= Windows::MAX_RESULTS);
        }
    }

    #[test]
    fn eisenstein_windows_cover_both_parts_and_have_three_bits_or_more() {
        for (scalar_bits, part_bits) in [(255, 129), (254, 128)] {
            for (copies, width) in
                (1..=MAX_COPIES).flat_map(|copies| (1..=MAX_WINDOW_BITS).map(move |w| (copies, w)))
            {
                let windows = Windows::new(Digits::Eisenstein, scalar_bits, copies, width);
                assert_eq!((0..copies).map(|copy| windows.stride_after(copy)).sum::<u32>(), part_bits);
                assert!(windows.stride_after(0) - windows.start(windows.sets - 1) >= 3);
                assert!(windows.bucket_bits < MAX_WINDOW_BITS && windows.results() <= Windows::MAX_RESULTS);
            }
        }
    }

    #[test]
    fn many_buckets_are_folded_in_one_wave_or_in_many_and_a_few_not_at_all() {
        let wave = 132 * 256;
        let fold = |copies, width| {
            let windows = Windows::new(Digits::Signed, 255, copies, width);
            (windows.fold_bits(wave), windows.folded_leaves(windows.fold_bits(wave)))
        };
        assert_eq!([fold(13, 20), fold(12, 22), fold(1, 22)], [(5, 1 << 15), (7, 1 << 15), (7, 12 << 15)]);
        assert_eq!([fold(16, 16), fold(32, 8)], [(0, 0); 2]);
    }
}

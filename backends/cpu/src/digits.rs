//! Signed digits. Negating a point is free, so they halve the buckets of a window, or its table.

use proofrack_plugin_api::Scalar;

/// The position of the highest set bit, plus one.
pub(crate) fn bit_length(scalar: &Scalar) -> usize {
    let top = scalar.limbs.iter().rposition(|&limb| limb != 0);
    top.map_or(0, |limb| 64 * limb + scalar.limbs[limb].ilog2() as usize + 1)
}

/// Some neighbouring bits of a scalar: at most 30.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub(crate) start: usize,
    pub(crate) width: usize,
}

/// Cuts scalars of `bits` bits, and a spare one for the sign, into `count` windows of nearly one width.
pub(crate) fn windows(bits: usize, count: usize) -> impl Iterator<Item = Window> {
    let edge = move |index: usize| index * (bits + 1) / count;
    (0..count).map(move |index| Window { start: edge(index), width: edge(index + 1) - edge(index) })
}

/// The split into windows of least cost, among those with no window wider than `max_width`.
pub(crate) fn cheapest_windows(bits: usize, max_width: usize, cost: impl Fn(Window) -> usize) -> Vec<Window> {
    let counts = (bits + 1).div_ceil(max_width)..=bits + 1;
    let count = counts.min_by_key(|&count| windows(bits, count).map(&cost).sum::<usize>());
    windows(bits, count.expect("there is always the spare bit")).collect()
}

impl Window {
    /// The number of buckets, which is the largest magnitude of a digit.
    pub(crate) fn buckets(self) -> usize {
        1 << (self.width - 1)
    }

    /// Booth's digit d, such that the sum over the windows of d·2^`start` is the scalar.
    ///
    /// A window whose top bit is set borrows from the next, which sees that bit for itself. So no carry
    /// passes between windows, and they can be worked on in any order.
    #[inline(always)]
    pub(crate) fn digit(self, scalar: &Scalar) -> i32 {
        let (below, first) = (self.start.saturating_sub(1), self.start == 0);
        let limb = (below / 64).min(2);
        let two_limbs = u128::from(scalar.limbs[limb + 1]) << 64 | u128::from(scalar.limbs[limb]);
        let from_bit_below = ((two_limbs >> (below - 64 * limb)) as i64) << u32::from(first);
        let bits = from_bit_below & ((2 << self.width) - 1);
        ((bits >> 1) + (bits & 1) - (bits & (1 << self.width))) as i32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use blstrs::Scalar as Fr;
    use ff::Field;
    use proofrack_plugin_api::curve::ScalarField;
    use rand::{SeedableRng, rngs::StdRng};

    #[test]
    fn digits_are_small_and_add_up_to_the_scalar() {
        let mut rng = StdRng::seed_from_u64(1);
        let edges = [Fr::ZERO, Fr::ONE, -Fr::ONE, Fr::from(u64::MAX), Fr::from(1 << 63), Fr::from(0x8080)];
        for value in edges.into_iter().chain((0..20).map(|_| Fr::random(&mut rng))) {
            for max_width in 1..=22 {
                let (scalar, mut sum) = (value.to_scalar(), Fr::ZERO);
                for window in cheapest_windows(bit_length(&scalar), max_width, |_| 1).into_iter().rev() {
                    let digit = window.digit(&scalar);
                    assert!(window.width <= max_width && digit.unsigned_abs() as usize <= window.buckets());
                    let size = Fr::from(u64::from(digit.unsigned_abs()));
                    sum = sum * Fr::from(1 << window.width) + if digit < 0 { -size } else { size };
                }
                assert_eq!(sum, value, "width {max_width}");
            }
        }
    }
}

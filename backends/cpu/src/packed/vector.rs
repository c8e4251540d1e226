//! Eight integers of 64 bits, with the few instructions that the fields need.

use super::Mask;
use bytemuck::Pod;

/// Each method is one instruction of AVX-512, or two. Sums wrap around.
pub(crate) trait Vector: Pod + Send + Sync {
    /// See [`Packed::enter`](super::Packed::enter). The function is never inlined.
    fn enter<T>(work: impl FnOnce() -> T) -> T;

    fn splat(value: u64) -> Self;
    fn from_halves(low: &[u64; 4], high: &[u64; 4]) -> Self;
    fn halves(self) -> [[u64; 4]; 2];

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn shift_left(self, bits: usize) -> Self;
    fn shift_right(self, bits: usize) -> Self;
    fn shift_right_signed(self, bits: usize) -> Self;

    /// Adds the low 52 bits of the product of the low 52 bits of each factor.
    fn plus_low(self, left: Self, right: Self) -> Self;
    /// Adds the high 52 bits of that product.
    fn plus_high(self, left: Self, right: Self) -> Self;

    fn equal_lanes(self, other: Self) -> Mask;
    fn negative_lanes(self) -> Mask;
    /// Takes the lanes of the mask from `other`.
    fn replace(self, lanes: Mask, other: Self) -> Self;
    /// Lane i is lane `picks[i]`, where those of `other` are numbered from 8.
    fn shuffle(self, other: Self, picks: [u64; 8]) -> Self;
}

/// Repeats a statement for each index below `$end`, which is at most 8. Limbs stay in registers only if every
/// loop over them is unrolled, and the compiler does not promise that.
macro_rules! unroll {
    ($index:ident < $end:expr => $body:expr) => {
        unroll!($index < $end => $body; 0 1 2 3 4 5 6 7)
    };
    ($index:ident < $end:expr => $body:expr; $($value:literal)*) => {{ $(
        if const { $value < $end } {
            let $index: usize = $value;
            $body;
        }
    )* }};
}
pub(super) use unroll;

/// Exchanges two vectors' odd and even runs of lanes. With runs of 1, 2 and 4, it makes a transposition.
#[inline(always)]
pub(super) fn interleave<V: Vector>(rows: &mut [V], first: usize, run: usize) {
    let (low, high) = match run {
        1 => ([0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15]),
        2 => ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
        _ => ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
    };
    let (left, right) = (rows[first], rows[first + run]);
    (rows[first], rows[first + run]) = (left.shuffle(right, low), left.shuffle(right, high));
}

/// Transposes the 4 by 4 matrix in each half of four vectors.
#[inline(always)]
pub(super) fn transpose_halves<V: Vector>(rows: &mut [V]) {
    interleave(rows, 0, 2);
    interleave(rows, 1, 2);
    interleave(rows, 0, 1);
    interleave(rows, 2, 1);
}

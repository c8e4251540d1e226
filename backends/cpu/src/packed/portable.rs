//! A stand-in for AVX-512, so that any processor can test the algorithms with eight lanes.

use super::vector::unroll;
use super::{Mask, Vector};
use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Portable([u64; 8]);

const LOW: u64 = (1 << 52) - 1;

fn product(left: u64, right: u64) -> u128 {
    u128::from(left & LOW) * u128::from(right & LOW)
}

/// Not inlined, or the tests would take minutes to compile.
macro_rules! in_each_lane {
    ($(fn $name:ident($($parameters:tt)*) = |$lane:ident| $body:expr;)*) => { $(
        #[inline(never)]
        fn $name($($parameters)*) -> Self {
            let mut lanes = [0; 8];
            unroll!($lane < 8 => lanes[$lane] = $body);
            Self(lanes)
        }
    )* };
}

impl Vector for Portable {
    #[inline(never)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    fn splat(value: u64) -> Self {
        Self([value; 8])
    }

    fn halves(self) -> [[u64; 4]; 2] {
        bytemuck::cast(self.0)
    }

    #[inline(never)]
    fn equal_lanes(self, other: Self) -> Mask {
        (0..8).map(|i| Mask::from(self.0[i] == other.0[i]) << i).sum()
    }

    #[inline(never)]
    fn negative_lanes(self) -> Mask {
        (0..8).map(|i| Mask::from((self.0[i] as i64) < 0) << i).sum()
    }

    in_each_lane! {
        fn from_halves(low: &[u64; 4], high: &[u64; 4]) = |i| [low, high][i / 4][i % 4];
        fn plus(self, other: Self) = |i| self.0[i].wrapping_add(other.0[i]);
        fn minus(self, other: Self) = |i| self.0[i].wrapping_sub(other.0[i]);
        fn and(self, other: Self) = |i| self.0[i] & other.0[i];
        fn or(self, other: Self) = |i| self.0[i] | other.0[i];
        fn shift_left(self, bits: usize) = |i| self.0[i] << bits;
        fn shift_right(self, bits: usize) = |i| self.0[i] >> bits;
        fn shift_right_signed(self, bits: usize) = |i| (self.0[i] as i64 >> bits) as u64;
        fn plus_low(self, a: Self, b: Self) = |i| self.0[i].wrapping_add(product(a.0[i], b.0[i]) as u64 & LOW);
        fn plus_high(self, a: Self, b: Self) = |i| self.0[i].wrapping_add((product(a.0[i], b.0[i]) >> 52) as u64);
        fn replace(self, lanes: Mask, other: Self) = |i| if lanes >> i & 1 == 1 { other.0[i] } else { self.0[i] };
        fn shuffle(self, other: Self, picks: [u64; 8]) =
            |i| [&self, &other][picks[i] as usize / 8].0[picks[i] as usize % 8];
    }
}

//! The field of G2's coordinates: c₀ + c₁·i, where i² = −1 on both curves.

use super::{Field, Fp, Prime};
use bytemuck::{Pod, Zeroable};
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Fp2<M, const N: usize>(pub(crate) Fp<M, N>, pub(crate) Fp<M, N>);

// SAFETY: two fields of one `Pod` type leave no padding.
unsafe impl<M: Prime<N>, const N: usize> Zeroable for Fp2<M, N> {}
// SAFETY: as for `Zeroable`.
unsafe impl<M: Prime<N>, const N: usize> Pod for Fp2<M, N> {}

pub(super) fn karatsuba<M: Prime<N>, const N: usize>(left: &Fp2<M, N>, right: &Fp2<M, N>) -> Fp2<M, N> {
    let (real, imaginary) = (left.0 * right.0, left.1 * right.1);
    Fp2(real - imaginary, (left.0 + left.1) * (right.0 + right.1) - real - imaginary)
}

pub(super) fn complex_square<M: Prime<N>, const N: usize>(value: &Fp2<M, N>) -> Fp2<M, N> {
    let cross = value.0 * value.1;
    Fp2((value.0 + value.1) * (value.0 - value.1), cross + cross)
}

impl<M: Prime<N>, const N: usize> Add for Fp2<M, N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<M: Prime<N>, const N: usize> Sub for Fp2<M, N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl<M: Prime<N>, const N: usize> Mul for Fp2<M, N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        M::product_fp2(&self, &other)
    }
}

impl<M: Prime<N>, const N: usize> Field for Fp2<M, N> {
    const ZERO: Self = Self(Fp::ZERO, Fp::ZERO);
    const ONE: Self = Self(Fp::ONE, Fp::ZERO);

    #[inline(always)]
    fn square(self) -> Self {
        M::square_fp2(&self)
    }

    fn inverse(self) -> Self {
        let over_norm = (self.0.square() + self.1.square()).inverse();
        Self(self.0 * over_norm, Fp::ZERO - self.1 * over_norm)
    }

    #[inline(always)]
    fn is_zero(&self) -> bool {
        self.0.is_zero() && self.1.is_zero()
    }

    #[inline(always)]
    fn reduced(self) -> Self {
        Self(self.0.reduced(), self.1.reduced())
    }

    #[inline(always)]
    fn keep_if(self, keep: bool) -> Self {
        Self(self.0.keep_if(keep), self.1.keep_if(keep))
    }
}

//! Eight elements of a quadratic extension, in which i² = −1.

use super::montgomery::{carry, product};
use super::vector::{Vector, unroll};
use super::{Mask, Packed, PackedField, prime};
use crate::field::{Fp2, Prime};
use bytemuck::{Pod, Zeroable};
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Eight<V, M, const N: usize, const L: usize>(
    prime::Eight<V, M, N, L>,
    prime::Eight<V, M, N, L>,
);

// SAFETY: two fields of one `Pod` type leave no padding.
unsafe impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Zeroable for Eight<V, M, N, L> {}
// SAFETY: as for `Zeroable`.
unsafe impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Pod for Eight<V, M, N, L> {}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Eight<V, M, N, L> {
    /// The limbs of the sum of the two parts, which is below 4p.
    #[inline(always)]
    fn sum_of_parts(&self) -> [V; L] {
        let mut limbs = self.0.0;
        unroll!(i < L => limbs[i] = limbs[i].plus(self.1.0[i]));
        carry(limbs)
    }

    /// Karatsuba's three products, with a reduction only for each part of the result. With 2p − d for −d,
    /// the parts of (a + bi)(c + di) are not negative, and are below 8p² and 20p².
    #[inline(always)]
    fn karatsuba(&self, other: &Self) -> Self {
        let mut imaginary = product(&self.sum_of_parts(), &other.sum_of_parts());
        let mut real = product(&self.0.0, &other.0.0);
        let minus_bd = product(&self.1.0, &other.1.complement());
        unroll!(half < 2 => unroll!(i < L => {
            let column = half * L + i;
            imaginary[column] = imaginary[column].minus(real[column]).plus(minus_bd[column]);
            real[column] = real[column].plus(minus_bd[column]);
        }));
        Self(prime::Eight::from_columns(real), prime::Eight::from_columns(imaginary))
    }

    /// (a + b)(a − b) + 2ab·i
    #[inline(always)]
    fn complex_square(&self) -> Self {
        let real = prime::Eight::from_columns(product(&self.sum_of_parts(), &(self.0 - self.1).0));
        let mut cross = product(&self.0.0, &self.1.0);
        unroll!(half < 2 => unroll!(i < L => cross[half * L + i] = cross[half * L + i].plus(cross[half * L + i])));
        Self(real, prime::Eight::from_columns(cross))
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Add for Eight<V, M, N, L> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        V::enter(
            #[inline(always)]
            || Self(self.0 + other.0, self.1 + other.1),
        )
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Sub for Eight<V, M, N, L> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        V::enter(
            #[inline(always)]
            || Self(self.0 - other.0, self.1 - other.1),
        )
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Mul for Eight<V, M, N, L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        V::enter(
            #[inline(always)]
            || self.karatsuba(&other),
        )
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Packed for Eight<V, M, N, L> {
    type Element = Fp2<M, N>;
    const LANES: usize = 8;

    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        V::enter(work)
    }

    fn encode(Fp2(real, imaginary): Fp2<M, N>) -> Fp2<M, N> {
        Fp2(prime::Eight::<V, M, N, L>::encode(real), prime::Eight::<V, M, N, L>::encode(imaginary))
    }

    #[inline(always)]
    fn gather<'a>(stored: impl Fn(usize) -> &'a Fp2<M, N>) -> Self {
        Self(Packed::gather(|lane| &stored(lane).0), Packed::gather(|lane| &stored(lane).1))
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> PackedField for Eight<V, M, N, L> {
    #[inline(always)]
    fn scatter<T>(
        self,
        items: &mut [T],
        index: impl Fn(usize) -> usize,
        part: impl Fn(&mut T) -> &mut Fp2<M, N>,
    ) {
        self.0.scatter(items, &index, |item| &mut part(item).0);
        self.1.scatter(items, &index, |item| &mut part(item).1);
    }

    #[inline(always)]
    fn reduced(self) -> Self {
        Self(self.0.reduced(), self.1.reduced())
    }

    #[inline(always)]
    fn square(self) -> Self {
        V::enter(
            #[inline(always)]
            || self.complex_square(),
        )
    }

    fn inverse(self) -> Self {
        V::enter(
            #[inline(always)]
            || {
                let over_norm = (self.0.square() + self.1.square()).inverse();
                Self(self.0 * over_norm, self.1.negate(Mask::MAX) * over_norm)
            },
        )
    }

    #[inline(always)]
    fn zero_lanes(&self) -> Mask {
        let real = self.0.zero_lanes();
        if real == 0 { 0 } else { real & self.1.zero_lanes() }
    }

    #[inline(always)]
    fn replace(self, lanes: Mask, other: Self) -> Self {
        Self(self.0.replace(lanes, other.0), self.1.replace(lanes, other.1))
    }

    #[inline(always)]
    fn negate(self, lanes: Mask) -> Self {
        Self(self.0.negate(lanes), self.1.negate(lanes))
    }
}

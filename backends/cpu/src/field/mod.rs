//! Prime fields in the ABI's encoding, and their quadratic extensions.
//!
//! The curve libraries keep their coordinate fields private, or convert on every call. These types are
//! plain limbs, so a key's points are used where the host decoded them. Nothing here is constant-time.

mod inverse;
mod limbs;
mod montgomery;
mod quadratic;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use limbs::shift_modulo;
pub(crate) use montgomery::{minus_inverse, product_256, sum_of_products};
pub(crate) use quadratic::Fp2;

use bytemuck::{Pod, Zeroable};
use proofrack_plugin_api::Scalar;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

/// What a transform needs. The fields of the `ff` crate have it too.
pub(crate) trait Ring:
    Copy + Send + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
}

impl<T: Copy + Send + Sync + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Ring for T {}

/// A field whose elements each have one representation.
pub(crate) trait Field: Ring + Pod + PartialEq + Debug {
    const ZERO: Self;
    const ONE: Self;

    fn square(self) -> Self;

    /// The inverse of an element that is not zero.
    fn inverse(self) -> Self;

    fn is_zero(&self) -> bool;

    /// The element whose limbs are those of `self` modulo p, if those are below 2p.
    fn reduced(self) -> Self;

    /// The element, or zero. It takes no branch, because its callers' conditions are unpredictable.
    fn keep_if(self, keep: bool) -> Self;

    #[inline(always)]
    fn negate_if(self, negate: bool) -> Self {
        self.keep_if(!negate) - self.keep_if(negate)
    }
}

/// A prime p below 2^(64·N − 1), with the products of Montgomery form, where x is kept as x·R mod p.
pub(crate) trait Prime<const N: usize>: Copy + Debug + PartialEq + Send + Sync + 'static {
    const P: [u64; N];
    /// R = 2^(64·N) mod p.
    const R: [u64; N];

    fn product(left: &Fp<Self, N>, right: &Fp<Self, N>) -> Fp<Self, N>;

    #[inline(always)]
    fn square(value: &Fp<Self, N>) -> Fp<Self, N> {
        Self::product(value, value)
    }

    #[inline(always)]
    fn product_fp2(left: &Fp2<Self, N>, right: &Fp2<Self, N>) -> Fp2<Self, N> {
        quadratic::karatsuba(left, right)
    }

    #[inline(always)]
    fn square_fp2(value: &Fp2<Self, N>) -> Fp2<Self, N> {
        quadratic::complex_square(value)
    }
}

/// An integer modulo a prime, in Montgomery form and below it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub(crate) struct Fp<M, const N: usize>(pub(crate) [u64; N], PhantomData<M>);

// SAFETY: the type is only its limbs. Limbs that are not reduced give wrong answers, and no worse.
unsafe impl<M: Prime<N>, const N: usize> Zeroable for Fp<M, N> {}
// SAFETY: as for `Zeroable`.
unsafe impl<M: Prime<N>, const N: usize> Pod for Fp<M, N> {}

impl<M: Prime<N>, const N: usize> Fp<M, N> {
    /// The element whose Montgomery form is `limbs`. For the plain integer x, that is x/R.
    #[inline(always)]
    pub(crate) const fn from_limbs(limbs: [u64; N]) -> Self {
        Self(limbs, PhantomData)
    }

    /// The element R, whose product with x/R is x.
    pub(crate) const fn radix() -> Self {
        Self::from_limbs(const { limbs::shift_modulo(M::R, 64 * N, &M::P) })
    }

    pub(crate) fn is_reduced(&self) -> bool {
        limbs::subtract(&self.0, &M::P).1
    }

    /// The exponent's least significant limb comes first.
    pub(crate) fn power(self, exponent: &[u64]) -> Self {
        let bits = exponent.iter().rev().flat_map(|limb| (0..64).rev().map(move |bit| limb >> bit & 1 == 1));
        let step = |power: Self, bit| if bit { power.square() * self } else { power.square() };
        bits.skip_while(|bit| !bit).fold(Self::ONE, step)
    }
}

impl<M: Prime<4>> Fp<M, 4> {
    /// The integer must be below the modulus.
    pub(crate) fn from_plain(integer: &Scalar) -> Self {
        Self::from_limbs(integer.limbs) * Self::radix()
    }

    pub(crate) fn from_integer(integer: usize) -> Self {
        Self::from_plain(&Scalar { limbs: [integer as u64, 0, 0, 0] })
    }

    pub(crate) fn to_plain(self) -> Scalar {
        Scalar { limbs: (self * Self::from_limbs([1, 0, 0, 0])).0 }
    }
}

impl<M: Prime<N>, const N: usize> Add for Fp<M, N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::from_limbs(limbs::subtract_modulo(&limbs::add(&self.0, &other.0), &M::P, &M::P))
    }
}

impl<M: Prime<N>, const N: usize> Sub for Fp<M, N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::from_limbs(limbs::subtract_modulo(&self.0, &other.0, &M::P))
    }
}

impl<M: Prime<N>, const N: usize> Mul for Fp<M, N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        M::product(&self, &other)
    }
}

impl<M: Prime<N>, const N: usize> Field for Fp<M, N> {
    const ZERO: Self = Self::from_limbs([0; N]);
    const ONE: Self = Self::from_limbs(M::R);

    #[inline(always)]
    fn square(self) -> Self {
        M::square(&self)
    }

    fn inverse(self) -> Self {
        inverse::inverse(&self)
    }

    #[inline(always)]
    fn is_zero(&self) -> bool {
        self.0.iter().all(|&limb| limb == 0)
    }

    #[inline(always)]
    fn reduced(self) -> Self {
        Self::from_limbs(limbs::subtract_modulo(&self.0, &M::P, &M::P))
    }

    #[inline(always)]
    fn keep_if(self, keep: bool) -> Self {
        Self::from_limbs(limbs::keep_if(&self.0, keep))
    }
}

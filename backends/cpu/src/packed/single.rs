//! One lane: the field's own arithmetic.

use super::{Mask, Packed, PackedField, PackedPrime, Shuffle};
use crate::field::{Field, Fp, Prime, Ring, sum_of_products};
use bytemuck::{Pod, Zeroable};
use proofrack_plugin_api::Scalar;
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Single<F>(pub(crate) F);

macro_rules! forward {
    ($($operator:ident::$method:ident),*) => { $(
        impl<F: Ring> $operator for Single<F> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )* };
}
forward!(Add::add, Sub::sub, Mul::mul);

impl<F: Ring + 'static> Packed for Single<F> {
    type Element = F;
    const LANES: usize = 1;

    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    fn encode(element: F) -> F {
        element
    }

    #[inline(always)]
    fn gather<'a>(stored: impl Fn(usize) -> &'a F) -> Self {
        Self(*stored(0))
    }

    fn new(elements: &[F]) -> Self {
        Self(elements[0])
    }
}

impl<F: Field> PackedField for Single<F> {
    #[inline(always)]
    fn scatter<T>(self, items: &mut [T], index: impl Fn(usize) -> usize, part: impl Fn(&mut T) -> &mut F) {
        *part(&mut items[index(0)]) = self.0;
    }

    #[inline(always)]
    fn reduced(self) -> Self {
        self
    }

    #[inline(always)]
    fn square(self) -> Self {
        Self(self.0.square())
    }

    fn inverse(self) -> Self {
        Self(self.0.inverse())
    }

    #[inline(always)]
    fn zero_lanes(&self) -> Mask {
        self.0.is_zero().into()
    }

    #[inline(always)]
    fn replace(self, lanes: Mask, other: Self) -> Self {
        if lanes == 0 { self } else { other }
    }

    #[inline(always)]
    fn negate(self, lanes: Mask) -> Self {
        Self(self.0.negate_if(lanes != 0))
    }
}

impl<M: Prime<4>> PackedPrime for Single<Fp<M, 4>> {
    fn weight(element: Fp<M, 4>) -> Self {
        Self(element * Fp::from_plain(&Scalar { limbs: [0, 1, 0, 0] }))
    }

    #[inline(always)]
    fn dot(values: &[Self], weights: &[Self]) -> Self {
        Self(sum_of_products(bytemuck::cast_slice(values), bytemuck::cast_slice(weights)))
    }

    #[inline(always)]
    fn plain(self) -> Self {
        Self(Fp::from_limbs(self.0.to_plain().limbs))
    }
}

impl<F: Ring + 'static> Shuffle for Single<F> {
    fn transpose(_: &mut [Self]) {}

    #[inline(always)]
    fn backwards(&self, _: &Self) -> Self {
        *self
    }
}

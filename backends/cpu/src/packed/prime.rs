//! Eight elements of a prime field.

use super::montgomery::{self, carry, modulus, wrap};
use super::vector::{Vector, interleave, transpose_halves, unroll};
use super::{Mask, Packed, PackedField, PackedPrime, Shuffle};
use crate::field::{Field, Fp, Prime};
use bytemuck::{Pod, Zeroable};
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

/// Each lane is below 2p, in L limbs of 52 bits. In memory an element has N words of 64 bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Eight<V, M, const N: usize, const L: usize>(pub(super) [V; L], PhantomData<M>);

// SAFETY: the type is only its limbs. Limbs that are out of range give wrong answers, and no worse.
unsafe impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Zeroable for Eight<V, M, N, L> {}
// SAFETY: as for `Zeroable`.
unsafe impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Pod for Eight<V, M, N, L> {}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Eight<V, M, N, L> {
    const P: [u64; L] = modulus::<M, N, L>(0);
    const TWICE_P: [u64; L] = modulus::<M, N, L>(1);

    /// A longer product hides the cost of a call, and inlined copies of it would overflow the processor's cache
    /// of decoded instructions. A debug build saves the time of compiling them.
    const INLINE_PRODUCTS: bool = L <= 5 && !cfg!(debug_assertions);

    #[inline(always)]
    pub(super) fn from_columns(columns: montgomery::Columns<V>) -> Self {
        Self(montgomery::reduce::<V, M, N, L>(columns), PhantomData)
    }

    /// The limbs of 2p − x, which is not below 2p if x is zero.
    #[inline(always)]
    pub(super) fn complement(&self) -> [V; L] {
        let mut limbs = self.0;
        unroll!(i < L => limbs[i] = V::splat(Self::TWICE_P[i]).minus(limbs[i]));
        carry(limbs)
    }

    /// Words `first` to `first + 3` of each lane's element.
    #[inline(always)]
    fn read_words(elements: &[&Fp<M, N>; 8], first: usize, words: &mut [V; N]) {
        let (rows, (low, high)) = (&mut words[first..first + 4], elements.split_at(4));
        unroll!(i < 4 => rows[i] = V::from_halves(four(&low[i].0, first), four(&high[i].0, first)));
        transpose_halves(rows);
    }
}

#[inline(always)]
fn four(words: &[u64], first: usize) -> &[u64; 4] {
    words[first..].first_chunk().expect("an element has at least four words")
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Add for Eight<V, M, N, L> {
    type Output = Self;

    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        unroll!(i < L => self.0[i] = self.0[i].plus(other.0[i]).minus(V::splat(Self::TWICE_P[i])));
        Self(wrap(self.0, Self::TWICE_P), PhantomData)
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Sub for Eight<V, M, N, L> {
    type Output = Self;

    #[inline(always)]
    fn sub(mut self, other: Self) -> Self {
        unroll!(i < L => self.0[i] = self.0[i].minus(other.0[i]));
        Self(wrap(self.0, Self::TWICE_P), PhantomData)
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Mul for Eight<V, M, N, L> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        if Self::INLINE_PRODUCTS {
            return Self::from_columns(montgomery::product(&self.0, &other.0));
        }
        V::enter(
            #[inline(always)]
            || Self::from_columns(montgomery::product(&self.0, &other.0)),
        )
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Packed for Eight<V, M, N, L> {
    type Element = Fp<M, N>;
    const LANES: usize = 8;

    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        V::enter(work)
    }

    fn encode(element: Fp<M, N>) -> Fp<M, N> {
        element * const { montgomery::radix_ratio(L)[0] }
    }

    /// Words move four at a time. Of six, the middle two move twice.
    #[inline(always)]
    fn gather<'a>(stored: impl Fn(usize) -> &'a Fp<M, N>) -> Self {
        let (mut elements, mut words) = ([stored(0); 8], [V::splat(0); N]);
        unroll!(lane < 8 => elements[lane] = stored(lane));
        if N > 4 {
            Self::read_words(&elements, N - 4, &mut words);
        }
        Self::read_words(&elements, 0, &mut words);
        Self(montgomery::from_words(words), PhantomData)
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> PackedField for Eight<V, M, N, L> {
    #[inline(always)]
    fn scatter<T>(
        self,
        items: &mut [T],
        index: impl Fn(usize) -> usize,
        part: impl Fn(&mut T) -> &mut Fp<M, N>,
    ) {
        let words: [V; N] = montgomery::to_words(self.0);
        let mut low = [words[0], words[1], words[2], words[3]];
        let mut high = [words[N - 4], words[N - 3], words[N - 2], words[N - 1]];
        transpose_halves(&mut low);
        transpose_halves(&mut high);
        unroll!(lane < 8 => {
            let element = &mut part(&mut items[index(lane)]).0;
            element[..4].copy_from_slice(&low[lane % 4].halves()[lane / 4]);
            if N > 4 {
                element[N - 4..].copy_from_slice(&high[lane % 4].halves()[lane / 4]);
            }
        });
    }

    #[inline(always)]
    fn reduced(mut self) -> Self {
        unroll!(i < L => self.0[i] = self.0[i].minus(V::splat(Self::P[i])));
        Self(wrap(self.0, Self::P), PhantomData)
    }

    #[inline(always)]
    fn square(self) -> Self {
        if Self::INLINE_PRODUCTS {
            return Self::from_columns(montgomery::square(&self.0));
        }
        V::enter(
            #[inline(always)]
            || Self::from_columns(montgomery::square(&self.0)),
        )
    }

    /// The lanes share one inversion, by Montgomery's trick.
    fn inverse(self) -> Self {
        let mut stored = [Fp::ZERO; 8];
        V::enter(
            #[inline(always)]
            || self.reduced().scatter(&mut stored, |lane| lane, |element| element),
        );
        let mut products = stored;
        (1..8).for_each(|lane| products[lane] = products[lane - 1] * stored[lane]);
        // Read as an element, a stored x is x times the ratio of the radices. So its inverse lacks that twice.
        let mut inverse = Self::encode(Self::encode(products[7].inverse()));
        for lane in (1..8).rev() {
            (stored[lane], inverse) = (inverse * products[lane - 1], inverse * stored[lane]);
        }
        stored[0] = inverse;
        V::enter(
            #[inline(always)]
            || Self::gather(|lane| &stored[lane]),
        )
    }

    /// Zero is 0 or p. The lowest limb nearly always shows that no lane is either.
    #[inline(always)]
    fn zero_lanes(&self) -> Mask {
        let (mut zero, mut p) =
            (self.0[0].equal_lanes(V::splat(0)), self.0[0].equal_lanes(V::splat(Self::P[0])));
        if zero | p != 0 {
            unroll!(i < L => zero &= self.0[i].equal_lanes(V::splat(0)));
            unroll!(i < L => p &= self.0[i].equal_lanes(V::splat(Self::P[i])));
        }
        zero | p
    }

    #[inline(always)]
    fn replace(mut self, lanes: Mask, other: Self) -> Self {
        unroll!(i < L => self.0[i] = self.0[i].replace(lanes, other.0[i]));
        self
    }

    #[inline(always)]
    fn negate(self, lanes: Mask) -> Self {
        self.replace(lanes & !self.zero_lanes(), Self(self.complement(), PhantomData))
    }
}

impl<V: Vector, M: Prime<4>> PackedPrime for Eight<V, M, 4, 5> {
    fn weight(element: Fp<M, 4>) -> Self {
        Self::splat(element)
    }

    /// A weight is below p, so sixteen products are within what a reduction takes.
    #[inline(always)]
    fn dot(values: &[Self], weights: &[Self]) -> Self {
        let mut columns = [V::splat(0); 16];
        for (value, weight) in values.iter().zip(weights) {
            columns = montgomery::plus_product(columns, &value.0, &weight.0);
        }
        Self::from_columns(columns)
    }

    #[inline(always)]
    fn plain(self) -> Self {
        let mut columns = [V::splat(0); 16];
        columns[..5].copy_from_slice(&self.0);
        Self::from_columns(columns).reduced()
    }
}

impl<V: Vector, M: Prime<N>, const N: usize, const L: usize> Shuffle for Eight<V, M, N, L> {
    #[inline(always)]
    fn transpose(items: &mut [Self]) {
        for limb in 0..L {
            let mut rows = [V::splat(0); 8];
            unroll!(i < 8 => rows[i] = items[i].0[limb]);
            unroll!(i < 4 => interleave(&mut rows, i, 4));
            transpose_halves(&mut rows[..4]);
            transpose_halves(&mut rows[4..]);
            unroll!(i < 8 => items[i].0[limb] = rows[i]);
        }
    }

    #[inline(always)]
    fn backwards(&self, below: &Self) -> Self {
        let mut result = *self;
        unroll!(i < L => result.0[i] = below.0[i].shuffle(self.0[i], [8, 7, 6, 5, 4, 3, 2, 1]));
        result
    }
}

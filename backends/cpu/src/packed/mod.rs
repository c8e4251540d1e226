//! Packed fields: one value holds an element in each of its lanes, and one operation works on them all.
//!
//! The algorithms are written once over these traits. [`Single`] has one lane, and is the reference.
//! [`Packable::Eight`] has eight, in limbs of 52 bits, for AVX-512 IFMA. [`Lanes`] chooses at run time.
//!
//! Eight lanes have a Montgomery radix of their own, 2^(52·limbs), and keep values below 2p, not below p. An
//! element that lies in memory in that way, though in the usual limbs of 64 bits, is said to be *stored*.
//! Zero is stored as zero, and with one lane every element is stored as it is.

#[cfg(target_arch = "x86_64")]
mod ifma;
mod lanes;
mod montgomery;
#[cfg(test)]
mod portable;
mod prime;
mod quadratic;
mod single;
#[cfg(test)]
mod tests;
mod vector;

#[cfg(target_arch = "x86_64")]
pub(crate) use ifma::Ifma;
pub(crate) use lanes::{Lanes, dispatch};
#[cfg(test)]
pub(crate) use portable::Portable;
pub(crate) use single::Single;

use crate::field::{Field, Fp, Fp2, Prime, Ring};
use bytemuck::Pod;
use vector::Vector;

/// A set of lanes: lane i is bit i.
pub(crate) type Mask = u8;

/// Elements of a ring, side by side.
pub(crate) trait Packed: Ring + 'static {
    type Element: Ring + 'static;
    const LANES: usize;

    /// Runs `work` in a function that is compiled for the instructions that the lanes need. They work
    /// outside it too, but each instruction is then a call. So `work`, and all that it calls on packed values,
    /// must be `#[inline(always)]`.
    fn enter<T>(work: impl FnOnce() -> T) -> T;

    /// The stored form of an element.
    fn encode(element: Self::Element) -> Self::Element;

    /// Reads each lane's stored element.
    fn gather<'a>(stored: impl Fn(usize) -> &'a Self::Element) -> Self;

    /// For constants and tables, not for hot loops.
    #[inline(never)]
    fn new(elements: &[Self::Element]) -> Self {
        let stored: Vec<_> = elements.iter().map(|&element| Self::encode(element)).collect();
        Self::enter(
            #[inline(always)]
            || Self::gather(|lane| &stored[lane.min(stored.len() - 1)]),
        )
    }

    /// The same element in every lane.
    fn splat(element: Self::Element) -> Self {
        Self::new(&[element])
    }
}

/// What adding points needs.
pub(crate) trait PackedField: Packed<Element: Field> + Pod {
    /// Writes each lane, in order, to a `part` of the item with that lane's `index`.
    fn scatter<T>(
        self,
        items: &mut [T],
        index: impl Fn(usize) -> usize,
        part: impl Fn(&mut T) -> &mut Self::Element,
    );

    /// The same values, with limbs that are below p.
    fn reduced(self) -> Self;

    fn square(self) -> Self;

    /// No lane may be zero.
    fn inverse(self) -> Self;

    fn zero_lanes(&self) -> Mask;

    /// Takes the lanes of the mask from `other`.
    fn replace(self, lanes: Mask, other: Self) -> Self;

    fn negate(self, lanes: Mask) -> Self;
}

/// The most products in a [`PackedPrime::dot`].
pub(crate) const MAX_DOT_TERMS: usize = 16;

/// What hashing in a field of scalars needs.
pub(crate) trait PackedPrime: PackedField {
    /// The form in which [`PackedPrime::dot`] takes a constant.
    fn weight(element: Self::Element) -> Self;

    /// The sum of each value times its weight, with one reduction for all.
    fn dot(values: &[Self], weights: &[Self]) -> Self;

    /// What `scatter` writes as each lane's plain integer, below p.
    fn plain(self) -> Self;
}

/// The moves between lanes that a transform needs.
pub(crate) trait Shuffle: Packed {
    /// Exchanges lane j of item i with lane i of item j, among as many items as there are lanes.
    fn transpose(items: &mut [Self]);

    /// With `below` before it in a list, the elements from its own first one backwards.
    fn backwards(&self, below: &Self) -> Self;
}

/// A field that has a form with eight lanes.
pub(crate) trait Packable: Field {
    type Eight<V: Vector>: PackedField<Element = Self>;

    /// The ratio of the radix of eight lanes to the usual one, and its inverse.
    const RADIX_RATIO: [Self; 2];
}

macro_rules! packable {
    ($words:literal words in $limbs:literal limbs) => {
        impl<M: Prime<$words>> Packable for Fp<M, $words> {
            type Eight<V: Vector> = prime::Eight<V, M, $words, $limbs>;
            const RADIX_RATIO: [Self; 2] = montgomery::radix_ratio($limbs);
        }

        impl<M: Prime<$words>> Packable for Fp2<M, $words> {
            type Eight<V: Vector> = quadratic::Eight<V, M, $words, $limbs>;
            const RADIX_RATIO: [Self; 2] = {
                let [ratio, inverse] = montgomery::radix_ratio($limbs);
                [Fp2(ratio, Fp::ZERO), Fp2(inverse, Fp::ZERO)]
            };
        }
    };
}
packable!(4 words in 5 limbs);
packable!(6 words in 8 limbs);

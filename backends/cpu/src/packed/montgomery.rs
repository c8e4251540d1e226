//! Integers in L limbs of 52 bits, with a vector for each limb, and Montgomery's reduction by 2^(52·L).
//!
//! A limb has 12 spare bits, so sums need no carries until a limb is next used as a factor. The radix is at
//! least 32p, so a sum of products of up to 32p² reduces to less than 2p with no final subtraction.

use super::vector::{Vector, unroll};
use crate::field::{Fp, Prime, minus_inverse, shift_modulo};

pub(super) const BITS: usize = 52;
pub(super) const LOW: u64 = (1 << BITS) - 1;

/// The columns of a product, of either sign, with no carries between them.
pub(super) type Columns<V> = [V; 16];

/// 2^(52·`limbs` − 64·N) and its inverse.
pub(super) const fn radix_ratio<M: Prime<N>, const N: usize>(limbs: usize) -> [Fp<M, N>; 2] {
    let (bits, mut inverse) = (BITS * limbs - 64 * N, [0; N]);
    inverse[N - 1] = 1 << (64 - bits);
    [Fp::from_limbs(shift_modulo(M::R, bits, &M::P)), Fp::from_limbs(inverse)]
}

/// The limbs of p·2^`shift`.
pub(super) const fn modulus<M: Prime<N>, const N: usize, const L: usize>(shift: usize) -> [u64; L] {
    let (mut limbs, mut bit) = ([0; L], 0);
    while bit < 64 * N {
        limbs[(bit + shift) / BITS] |= (M::P[bit / 64] >> (bit % 64) & 1) << ((bit + shift) % BITS);
        bit += 1;
    }
    limbs
}

/// From words of 64 bits.
#[inline(always)]
pub(super) fn from_words<V: Vector, const N: usize, const L: usize>(words: [V; N]) -> [V; L] {
    let mut limbs = [V::splat(0); L];
    unroll!(i < L => {
        let (word, offset) = (BITS * i / 64, BITS * i % 64);
        let mut bits = words[word].shift_right(offset);
        if offset + BITS > 64 && word + 1 < N {
            bits = bits.or(words[word + 1].shift_left(64 - offset));
        }
        limbs[i] = bits.and(V::splat(LOW));
    });
    limbs
}

/// The integer must fit.
#[inline(always)]
pub(super) fn to_words<V: Vector, const N: usize, const L: usize>(limbs: [V; L]) -> [V; N] {
    let mut words = [V::splat(0); N];
    unroll!(i < L => {
        let (word, offset) = (BITS * i / 64, BITS * i % 64);
        words[word] = words[word].or(limbs[i].shift_left(offset));
        if offset + BITS > 64 && word + 1 < N {
            words[word + 1] = limbs[i].shift_right(64 - offset);
        }
    });
    words
}

/// Brings limbs of either sign back to 52 bits. The integer must not be negative.
#[inline(always)]
pub(super) fn carry<V: Vector, const L: usize>(mut limbs: [V; L]) -> [V; L] {
    unroll!(i < L - 1 => {
        limbs[i + 1] = limbs[i + 1].plus(limbs[i].shift_right_signed(BITS));
        limbs[i] = limbs[i].and(V::splat(LOW));
    });
    limbs
}

/// As [`carry`], after adding `modulus` to each integer that is negative.
#[inline(always)]
pub(super) fn wrap<V: Vector, const L: usize>(mut limbs: [V; L], modulus: [u64; L]) -> [V; L] {
    let mut top = limbs[0];
    unroll!(i < L - 1 => top = limbs[i + 1].plus(top.shift_right_signed(BITS)));
    let negative = top.negative_lanes();
    unroll!(i < L => limbs[i] = limbs[i].replace(negative, limbs[i].plus(V::splat(modulus[i]))));
    carry(limbs)
}

#[inline(always)]
pub(super) fn product<V: Vector, const L: usize>(left: &[V; L], right: &[V; L]) -> Columns<V> {
    plus_product([V::splat(0); 16], left, right)
}

#[inline(always)]
pub(super) fn plus_product<V: Vector, const L: usize>(
    mut columns: Columns<V>,
    left: &[V; L],
    right: &[V; L],
) -> Columns<V> {
    unroll!(i < L => {
        unroll!(j < L => columns[i + j] = columns[i + j].plus_low(left[j], right[i]));
        unroll!(j < L => columns[i + j + 1] = columns[i + j + 1].plus_high(left[j], right[i]));
    });
    columns
}

/// The product of two different limbs comes twice, and is made once.
#[inline(always)]
pub(super) fn square<V: Vector, const L: usize>(limbs: &[V; L]) -> Columns<V> {
    let mut columns = [V::splat(0); 16];
    unroll!(i < L => unroll!(j < L => if i < j {
        columns[i + j] = columns[i + j].plus_low(limbs[i], limbs[j]);
        columns[i + j + 1] = columns[i + j + 1].plus_high(limbs[i], limbs[j]);
    }));
    unroll!(i < L => {
        let (even, odd) = (columns[2 * i], columns[2 * i + 1]);
        columns[2 * i] = even.plus(even).plus_low(limbs[i], limbs[i]);
        columns[2 * i + 1] = odd.plus(odd).plus_high(limbs[i], limbs[i]);
    });
    columns
}

/// Divides by the radix, modulo p. Each step adds the multiple of p that clears a column.
#[inline(always)]
pub(super) fn reduce<V: Vector, M: Prime<N>, const N: usize, const L: usize>(
    mut columns: Columns<V>,
) -> [V; L] {
    let (p, inverse) = const { (modulus::<M, N, L>(0), minus_inverse(M::P[0]) & LOW) };
    unroll!(i < L => {
        let factor = V::splat(0).plus_low(columns[i], V::splat(inverse));
        // The lowest product only rounds the column up, so its carry is known without it.
        columns[i + 1] = columns[i + 1].plus(columns[i].plus(V::splat(LOW)).shift_right_signed(BITS));
        unroll!(j < L => {
            if j > 0 {
                columns[i + j] = columns[i + j].plus_low(factor, V::splat(p[j]));
            }
            columns[i + j + 1] = columns[i + j + 1].plus_high(factor, V::splat(p[j]));
        });
    });
    let mut limbs = [V::splat(0); L];
    unroll!(i < L => limbs[i] = columns[L + i]);
    carry(limbs)
}

//! The two passes of a batch of additions, with a pair in each lane.

use super::{Addends, Pair, Scratch, index_of};
use crate::field::Field;
use crate::packed::{Mask, PackedField};
use crate::point::Affine;
use bytemuck::{Pod, Zeroable};

/// The size of a batch. Its inversion costs as much as 15 additions in one lane, or 60 in eight.
const BATCH_BYTES: usize = 320 << 10;

/// Pairs name points all over a key. They are prefetched this many pairs before their turn, which covers a wait
/// for main memory.
const LOOKAHEAD: usize = 16;

/// What the first pass leaves for the second: the line through two points, whose slope is a fraction.
#[derive(Clone, Copy)]
#[repr(C)]
struct Chord<P> {
    x1: P,
    y1: P,
    x2: P,
    /// The first pass multiplies it by the denominators of all earlier chords.
    numerator: P,
    denominator: P,
}

// SAFETY: fields of one `Pod` type leave no padding.
unsafe impl<P: Pod> Zeroable for Chord<P> {}
// SAFETY: as for `Zeroable`.
unsafe impl<P: Pod> Pod for Chord<P> {}

pub(super) fn add_pairs<P: PackedField>(
    scratch: &mut Scratch,
    addends: [Addends<'_, P::Element>; 2],
    pairs: &[Pair],
    sums: &mut [Affine<P::Element>],
) {
    let groups = pairs.len().div_ceil(P::LANES);
    let groups = groups.div_ceil(groups.div_ceil(BATCH_BYTES / size_of::<Chord<P>>()));
    let (chords, mut settled) = (scratch.items::<Chord<P>>(groups), vec![0; groups]);
    for batch in pairs.chunks(groups * P::LANES) {
        let product = find_chords(addends, batch, sums, chords, &mut settled);
        write_sums(product.inverse(), batch, chords, &settled, sums);
    }
}

/// The forward pass of the batch inversion. It returns the product of the denominators.
fn find_chords<P: PackedField>(
    addends: [Addends<'_, P::Element>; 2],
    batch: &[Pair],
    sums: &[Affine<P::Element>],
    chords: &mut [Chord<P>],
    settled: &mut [Mask],
) -> P {
    let [(lefts, left_signed), (rights, right_signed)] = addends.map(|addends| match addends {
        Addends::In(points) => (points, true),
        Addends::Sums => (sums, false),
    });
    let one = P::splat(Field::ONE);
    P::enter(
        #[inline(always)]
        || {
            let (mut product, mut prefetched) = (one, 0);
            for (index, (group, (chord, settled))) in
                batch.chunks(P::LANES).zip(chords.iter_mut().zip(settled)).enumerate()
            {
                let horizon = batch.len().min((index + 1) * P::LANES + LOOKAHEAD);
                for pair in &batch[std::mem::replace(&mut prefetched, horizon)..horizon] {
                    prefetch(lefts, pair.left);
                    prefetch(rights, pair.right);
                }
                let (x1, y1) = read::<P>(lefts, left_signed, group, |pair| pair.left);
                let (x2, y2) = read::<P>(rights, right_signed, group, |pair| pair.right);
                *chord = Chord { x1, y1, x2, numerator: y2 - y1, denominator: x2 - x1 };
                let special = y1.zero_lanes() | y2.zero_lanes() | chord.denominator.zero_lanes();
                *settled = if special == 0 { 0 } else { mend(chord, y2, &one) };
                chord.numerator = chord.numerator * product;
                product = product * chord.denominator;
            }
            product
        },
    )
}

/// One side of a group of pairs. A short group repeats its last pair, which then writes the same sum again.
#[inline(always)]
fn read<P: PackedField>(
    points: &[Affine<P::Element>],
    signed: bool,
    group: &[Pair],
    side: impl Fn(&Pair) -> u32,
) -> (P, P) {
    let (mut chosen, mut negative) = ([&points[index_of(side(&group[0]))]; 8], 0);
    for (lane, point) in chosen[..P::LANES].iter_mut().enumerate() {
        let entry = side(&group[lane.min(group.len() - 1)]);
        *point = &points[index_of(entry)];
        negative |= ((entry >> 31) as Mask) << lane;
    }
    let (x, y) = (P::gather(|lane| &chosen[lane].x), P::gather(|lane| &chosen[lane].y));
    (x, if signed { y.negate(negative) } else { y })
}

/// Gives equal points their tangent. Where a point is infinity or the two cancel, it puts the sum in place of
/// the first point, and it returns those lanes.
#[inline(never)]
fn mend<P: PackedField>(chord: &mut Chord<P>, y2: P, one: &P) -> Mask {
    P::enter(
        #[inline(always)]
        || {
            let left_infinite = chord.y1.zero_lanes();
            let infinite = left_infinite | y2.zero_lanes();
            let same_x = chord.denominator.zero_lanes() & !infinite;
            let equal = same_x & chord.numerator.zero_lanes();
            if equal != 0 {
                let x_squared = chord.x1.square();
                chord.numerator = chord.numerator.replace(equal, x_squared + x_squared + x_squared);
                chord.denominator = chord.denominator.replace(equal, chord.y1 + chord.y1);
            }
            let opposite = same_x & !equal;
            if infinite | opposite != 0 {
                chord.x1 = chord.x1.replace(left_infinite, chord.x2).replace(opposite, P::zeroed());
                chord.y1 = chord.y1.replace(left_infinite, y2).replace(opposite, P::zeroed());
                chord.denominator = chord.denominator.replace(infinite | opposite, *one);
            }
            infinite | opposite
        },
    )
}

/// The backward pass takes each denominator's inverse out of the inverse of the product.
fn write_sums<P: PackedField>(
    inverse: P,
    batch: &[Pair],
    chords: &[Chord<P>],
    settled: &[Mask],
    sums: &mut [Affine<P::Element>],
) {
    P::enter(
        #[inline(always)]
        || {
            let mut inverse = inverse;
            for (group, (chord, &settled)) in batch.chunks(P::LANES).zip(chords.iter().zip(settled)).rev() {
                let slope = chord.numerator * inverse;
                inverse = inverse * chord.denominator;
                let mut x = slope.square() - chord.x1 - chord.x2;
                let mut y = slope * (chord.x1 - x) - chord.y1;
                if settled != 0 {
                    (x, y) = (x.replace(settled, chord.x1), y.replace(settled, chord.y1));
                }
                let index = |lane: usize| group[lane.min(group.len() - 1)].sum as usize;
                x.scatter(sums, index, |sum| &mut sum.x);
                y.scatter(sums, index, |sum| &mut sum.y);
            }
        },
    );
}

/// Starts to bring a point into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch<T>(points: &[T], signed: u32) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..size_of::<T>().div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = points.as_ptr().wrapping_add(index_of(signed)).cast::<i8>().wrapping_add(64 * line);
        // SAFETY: every x86-64 processor has the instruction, which changes nothing that a program sees.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
}

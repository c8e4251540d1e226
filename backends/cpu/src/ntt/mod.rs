//! Number-theoretic transforms on the current rayon pool.
//!
//! Values are always in natural order and coefficients in bit-reversed order, so no transform permutes.
//! Each recurses on eighths, down to leaves that stay inside the cache. A packed item holds neighbouring
//! elements, so the smallest levels would pair lanes of one item: a leaf is transposed for those.

mod butterflies;
#[cfg(test)]
pub(crate) mod tests;
mod weights;

pub(crate) use weights::Weights;

use crate::field::Ring;
use crate::packed::{Shuffle, Single};
use butterflies::{Direction, Level, apply_in_parallel};
use proofrack_plugin_api::curve::ScalarField;
use rayon::prelude::*;
use std::iter::successors;

/// The elements of a leaf. With its twiddles, it fits a core's first cache.
const LEAF: usize = 1 << 9;

/// The levels of one pass over a part that is larger than a leaf. With one, large transforms wait for memory.
const DEPTH: u32 = 3;

/// Replaces item i with Σⱼ `items[j]`·`root`ⁱʲ, on the current rayon pool. Both orders are natural, and
/// nothing is scaled: the inverse root undoes it, but for a factor of the length.
///
/// `root` must have the order of the length.
///
/// # Panics
/// When the length is not a power of two.
pub fn ntt<F: ScalarField>(items: &mut [F], root: F) {
    let size = items.len();
    assert!(size.is_power_of_two(), "a transform's length must be a power of two");
    if size > 1 {
        let mut reversed: Vec<_> =
            (0..size).into_par_iter().map(|at| Single(items[position(at, size)])).collect();
        Domain::new(size.ilog2(), F::ONE, root).transform(&mut reversed, Steps::Evaluate, None);
        items.iter_mut().zip(reversed).for_each(|(item, value)| *item = value.0);
    }
}

/// What a transform does. Weights apply while the items are coefficients.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Steps {
    /// Turns p(ω⁰), p(ω¹), … into the coefficients of n·p.
    Interpolate,
    /// Turns the coefficients of p into p(ω⁰), p(ω¹), …
    Evaluate,
    /// One and then the other, in one recursion, so that each leaf enters the cache once.
    Both,
}

/// The powers of ω, a root of unity of order n. n is at least the square of the lanes.
pub(crate) struct Domain<P> {
    /// Level k pairs items that are 2ᵏ apart.
    levels: Vec<Level<P>>,
    /// The same for a transposed leaf, in which each lane has a transform of its own.
    transposed_levels: Vec<Level<P>>,
}

impl<P: Shuffle> Domain<P> {
    pub(crate) fn new(log_size: u32, one: P::Element, root: P::Element) -> Self {
        let mut roots: Vec<_> = squares(root).take(log_size as usize).collect();
        roots.reverse();
        let (small, large) = roots.split_at(P::LANES.ilog2() as usize);
        let levels = |roots: &[P::Element], spread: usize| {
            (0..).zip(roots).map(|(level, &root)| Level::new(one, root, 1 << level, spread)).collect()
        };
        Self { levels: levels(large, P::LANES), transposed_levels: levels(small, 1) }
    }

    pub(crate) fn transform(&self, items: &mut [P], steps: Steps, weights: Option<&Weights<P>>) {
        self.transform_part(items, 0, steps, weights);
    }

    /// `index` numbers the parts of this length.
    fn transform_part(&self, items: &mut [P], index: usize, steps: Steps, weights: Option<&Weights<P>>) {
        if items.len() * P::LANES <= LEAF {
            return self.transform_leaf(items, index, steps, weights);
        }
        let (top, depth) =
            (items.len().ilog2() as usize, (items.len() * P::LANES / LEAF).ilog2().min(DEPTH) as usize);
        let levels = &self.levels[top - depth..top];
        if steps != Steps::Evaluate {
            apply_in_parallel(levels, items, Direction::Split);
        }
        items.par_chunks_mut(1 << (top - depth)).enumerate().with_max_len(1).for_each(|(part, items)| {
            self.transform_part(items, (index << depth) + part, steps, weights);
        });
        if steps != Steps::Interpolate {
            apply_in_parallel(levels, items, Direction::Merge);
        }
    }

    fn transform_leaf(&self, items: &mut [P], index: usize, steps: Steps, weights: Option<&Weights<P>>) {
        let levels = &self.levels[..items.len().ilog2() as usize];
        let (interpolate, evaluate) = (steps != Steps::Evaluate, steps != Steps::Interpolate);
        if interpolate {
            levels.iter().rev().for_each(|level| level.apply(items, Direction::Split));
        }
        transpose(items);
        if interpolate {
            self.transposed_levels.iter().rev().for_each(|level| level.apply(items, Direction::Split));
        }
        if let Some(weights) = weights {
            weights.apply(items, index);
        }
        if evaluate {
            self.transposed_levels.iter().for_each(|level| level.apply(items, Direction::Merge));
        }
        transpose(items);
        if evaluate {
            levels.iter().for_each(|level| level.apply(items, Direction::Merge));
        }
    }
}

fn transpose<P: Shuffle>(items: &mut [P]) {
    P::enter(
        #[inline(always)]
        || {
            for square in items.chunks_exact_mut(P::LANES) {
                P::transpose(square);
            }
        },
    );
}

/// s, s², s⁴, …
fn squares<F: Ring>(first: F) -> impl Iterator<Item = F> {
    successors(Some(first), |&power| Some(power * power))
}

/// Where coefficient `degree` is, among `size` of them. `size` is at least 2.
pub(crate) fn position(degree: usize, size: usize) -> usize {
    degree.reverse_bits() >> (usize::BITS - size.ilog2())
}

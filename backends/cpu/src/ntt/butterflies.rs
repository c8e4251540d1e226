//! One level of a transform.

use super::squares;
use crate::packed::Shuffle;
use rayon::prelude::*;
use std::iter::successors;

/// The elements that are left to one thread: tens of microseconds, to repay the cost of a task.
const TASK: usize = 1 << 11;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// From the values of the even and the odd part of a polynomial, to its own.
    Merge,
    /// The inverse, but for a factor of 2.
    Split,
}

pub(super) struct Level<P> {
    /// The powers of the level's root, for each of the `half` pairs of a block and one more, which starts at −1.
    twiddles: Vec<P>,
    /// Whether each twiddle has one power in all of its lanes.
    uniform: bool,
}

/// Runs neighbouring levels, of which the last has all of `items` as its one block.
///
/// With the items in 2^`levels.len()` rows, these levels pair items of one column. So a task takes some columns
/// through all of them.
pub(super) fn apply_in_parallel<P: Shuffle>(levels: &[Level<P>], items: &mut [P], direction: Direction) {
    let (rows, row_length) = (1 << levels.len(), items.len() >> levels.len());
    let width = (TASK / P::LANES / rows).min(row_length);
    let mut pieces: Vec<_> = items.chunks_mut(row_length).map(|row| row.chunks_mut(width)).collect();
    let tasks = (0..row_length / width).map(|_| pieces.iter_mut().flat_map(Iterator::next).collect());
    tasks.collect::<Vec<Vec<_>>>().par_iter_mut().enumerate().for_each(|(task, pieces)| {
        for step in 0..levels.len() {
            let level = if direction == Direction::Merge { step } else { levels.len() - 1 - step };
            for block in pieces.chunks_mut(2 << level) {
                let (lows, highs) = block.split_at_mut(1 << level);
                for (row, (low, high)) in lows.iter_mut().zip(highs).enumerate() {
                    P::enter(
                        #[inline(always)]
                        || levels[level].butterflies(row * row_length + task * width, low, high, direction),
                    );
                }
            }
        }
    });
}

impl<P: Shuffle> Level<P> {
    /// A twiddle has `spread` powers: one, or one for each lane.
    pub(super) fn new(one: P::Element, root: P::Element, half: usize, spread: usize) -> Self {
        let powers: Vec<_> = successors(Some(one), |&power| Some(power * root)).take(spread + 1).collect();
        let mut twiddles = vec![P::new(&powers[..spread]); half + 1];
        for (doublings, step) in (0..=half.ilog2()).zip(squares(powers[spread])) {
            let ((known, new), step) = (twiddles.split_at_mut(1 << doublings), P::splat(step));
            new.par_chunks_mut(TASK).zip(known.par_chunks(TASK)).for_each(|(new, known)| {
                P::enter(
                    #[inline(always)]
                    || {
                        for (new, &known) in new.iter_mut().zip(known) {
                            *new = known * step;
                        }
                    },
                );
            });
        }
        Self { twiddles, uniform: spread == 1 }
    }

    /// Runs the butterflies of each block in `items`.
    pub(super) fn apply(&self, items: &mut [P], direction: Direction) {
        let half = self.twiddles.len() - 1;
        P::enter(
            #[inline(always)]
            || {
                for block in items.chunks_exact_mut(2 * half) {
                    let (low, high) = block.split_at_mut(half);
                    self.butterflies(0, low, high, direction);
                }
            },
        );
    }

    /// The pairs of a block from `first` on.
    #[inline(always)]
    fn butterflies(&self, first: usize, low: &mut [P], high: &mut [P], direction: Direction) {
        // The twiddle 1 needs no product.
        let plain = usize::from(self.uniform && first == 0);
        if plain == 1 {
            (low[0], high[0]) = (low[0] + high[0], low[0] - high[0]);
        }
        let pairs = (first + plain..).zip(low[plain..].iter_mut().zip(&mut high[plain..]));
        match direction {
            Direction::Merge => {
                for (index, (low, high)) in pairs {
                    let odd = *high * self.twiddles[index];
                    (*low, *high) = (*low + odd, *low - odd);
                }
            }
            Direction::Split => {
                for (index, (low, high)) in pairs {
                    // ω⁻ⁱ = −ω^(half − i), so one table serves both directions.
                    let at = self.twiddles.len() - 1 - index;
                    let (twiddle, below) = (&self.twiddles[at], &self.twiddles[at - 1]);
                    let twiddle = if self.uniform { *twiddle } else { twiddle.backwards(below) };
                    (*low, *high) = (*low + *high, (*high - *low) * twiddle);
                }
            }
        }
    }
}

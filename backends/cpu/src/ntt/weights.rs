//! A factor for each coefficient, which a transform applies on its way.

use super::{LEAF, squares};
use crate::packed::Packed;
use std::iter::successors;

/// A coefficient's factor joins one for its leaf with one for its place in the leaf, so the tables are small.
pub(crate) struct Weights<P: Packed> {
    of_leaves: Vec<P::Element>,
    /// In the order of a transposed leaf.
    in_leaf: Vec<P>,
    /// Whether the two are joined by a product, not a sum.
    geometric: bool,
}

impl<P: Packed> Weights<P> {
    /// Coefficient k gets `first`·`ratio`ᵏ.
    pub(crate) fn geometric(log_size: u32, one: P::Element, first: P::Element, ratio: P::Element) -> Self {
        Self::new(squares(ratio).take(log_size as usize).collect(), one, first, true)
    }

    /// Coefficient k gets k·`step`.
    pub(crate) fn arithmetic(log_size: u32, zero: P::Element, step: P::Element) -> Self {
        let steps = successors(Some(step), |&step| Some(step + step));
        Self::new(steps.take(log_size as usize).collect(), zero, zero, false)
    }

    /// `steps` has what each bit of k brings. The low bits of k are the high bits of its position.
    fn new(steps: Vec<P::Element>, neutral: P::Element, first: P::Element, geometric: bool) -> Self {
        let by_position = |first: P::Element, steps: &[P::Element]| {
            steps.iter().fold(vec![first], |weights, &step| {
                let both = |weight| [weight, if geometric { weight * step } else { weight + step }];
                weights.into_iter().flat_map(both).collect()
            })
        };
        let (low_bits, high_bits) = steps.split_at(steps.len().saturating_sub(LEAF.ilog2() as usize));
        let places = by_position(neutral, high_bits);
        let columns = places.chunks(P::LANES * P::LANES).flat_map(|square| {
            (0..P::LANES)
                .map(|first| square.iter().copied().skip(first).step_by(P::LANES).collect::<Vec<_>>())
        });
        let in_leaf = columns.map(|column| P::new(&column)).collect();
        Self { of_leaves: by_position(first, low_bits), in_leaf, geometric }
    }

    pub(super) fn apply(&self, items: &mut [P], leaf: usize) {
        let of_leaf = P::splat(self.of_leaves[leaf]);
        P::enter(
            #[inline(always)]
            || {
                for (item, &in_leaf) in items.iter_mut().zip(&self.in_leaf) {
                    *item = *item * if self.geometric { of_leaf * in_leaf } else { of_leaf + in_leaf };
                }
            },
        );
    }
}

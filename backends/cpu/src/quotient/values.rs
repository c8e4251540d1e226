//! The passes over a whole vector that are not transforms, on the current rayon pool.

use crate::field::Field;
use crate::mapped_array::MappedArray;
use crate::packed::{Packed, PackedField};
use proofrack_plugin_api::{Result, Scalar};
use rayon::prelude::*;

/// The elements of one task, in a pass that does little to each.
const TASK: usize = 1 << 11;

/// The rows of one task, each of which may have many terms.
const TASK_ROWS: usize = 256;

/// A polynomial's values, packed in the lanes of the quotient that made them.
pub(crate) struct Rows(MappedArray<u8>);

impl Rows {
    pub(super) fn into_packed<P: PackedField>(self) -> MappedArray<P> {
        let count = self.0.len() / size_of::<P>();
        self.0.reuse(count)
    }
}

pub(super) fn rows<P: PackedField>(
    size: usize,
    evaluate: &(dyn Fn(usize, &mut [P::Element]) + Sync),
) -> Result<Rows> {
    let mut values = MappedArray::<P>::zeros(size / P::LANES, "the values of the rows")?;
    values.par_chunks_mut(TASK_ROWS / P::LANES).enumerate().for_each(|(part, values)| {
        let elements = &mut [P::Element::ZERO; TASK_ROWS][..values.len() * P::LANES];
        evaluate(part * TASK_ROWS, elements);
        P::enter(
            #[inline(always)]
            || {
                for (value, elements) in values.iter_mut().zip(elements.chunks_exact(P::LANES)) {
                    *value = P::gather(|lane| &elements[lane]);
                }
            },
        );
    });
    let bytes = size_of_val(&*values);
    Ok(Rows(values.reuse(bytes)))
}

/// Replaces each value with a function of it and of the other vector's. The function must be `#[inline(always)]`.
pub(super) fn combine<P: Packed>(values: &mut [P], others: &[P], function: impl Fn(P, P) -> P + Sync) {
    values.par_chunks_mut(TASK / P::LANES).zip(others.par_chunks(TASK / P::LANES)).for_each(
        |(values, others)| {
            P::enter(
                #[inline(always)]
                || {
                    for (value, &other) in values.iter_mut().zip(others) {
                        *value = function(*value, other);
                    }
                },
            );
        },
    );
}

pub(super) fn multiply<P: Packed>(values: &mut [P], factors: &[P]) {
    combine(
        values,
        factors,
        #[inline(always)]
        |value, factor| value * factor,
    );
}

/// Writes each element's limbs, reduced.
pub(super) fn unpack<P: PackedField>(values: &[P], scalars: &mut [Scalar]) {
    let elements: &mut [P::Element] = bytemuck::cast_slice_mut(scalars);
    values.par_chunks(TASK / P::LANES).zip(elements.par_chunks_mut(TASK)).for_each(|(values, elements)| {
        P::enter(
            #[inline(always)]
            || {
                for (value, elements) in values.iter().zip(elements.chunks_exact_mut(P::LANES)) {
                    value.reduced().scatter(elements, |lane| lane, |element| element);
                }
            },
        );
    });
}

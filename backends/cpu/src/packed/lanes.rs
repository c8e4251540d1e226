//! The choice between one lane and eight.

use super::{Packable, PackedField};
use crate::point::Affine;
use rayon::prelude::*;

/// The elements that one task converts: some tens of microseconds.
const TASK: usize = 1 << 12;

/// The arithmetic in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lanes {
    One,
    #[cfg(target_arch = "x86_64")]
    Ifma(super::ifma::Detected),
    /// Eight lanes on any processor, slowly.
    #[cfg(test)]
    Portable,
}

/// Calls a function whose one generic parameter is a packed field, with the form that `$lanes` gives `$field`.
macro_rules! dispatch {
    ($lanes:expr, $function:ident::<$field:ty>($($argument:expr),*)) => {
        match $lanes {
            $crate::packed::Lanes::One => $function::<$crate::packed::Single<$field>>($($argument),*),
            #[cfg(target_arch = "x86_64")]
            $crate::packed::Lanes::Ifma(_) => {
                $function::<<$field as $crate::packed::Packable>::Eight<$crate::packed::Ifma>>($($argument),*)
            }
            #[cfg(test)]
            $crate::packed::Lanes::Portable => {
                $function::<<$field as $crate::packed::Packable>::Eight<$crate::packed::Portable>>($($argument),*)
            }
        }
    };
}
pub(crate) use dispatch;

impl Lanes {
    /// The fastest that this processor runs.
    pub(crate) fn fastest() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(detected) = super::ifma::detect() {
            return Self::Ifma(detected);
        }
        Self::One
    }

    /// One lane, and then eight: with IFMA if this processor has it.
    #[cfg(test)]
    pub(crate) fn both() -> [Self; 2] {
        [Self::One, if Self::fastest() == Self::One { Self::Portable } else { Self::fastest() }]
    }

    /// The stored form of a point.
    pub(crate) fn encode<F: Packable>(self, point: Affine<F>) -> Affine<F> {
        self.convert(point, F::RADIX_RATIO[0])
    }

    /// The point that a stored one stands for.
    pub(crate) fn decode<F: Packable>(self, stored: Affine<F>) -> Affine<F> {
        self.convert(stored, F::RADIX_RATIO[1])
    }

    /// As [`Lanes::encode`], on the current rayon pool.
    pub(crate) fn encode_all<F: Packable>(self, points: &mut [Affine<F>]) {
        self.convert_all(points, F::RADIX_RATIO[0]);
    }

    /// As [`Lanes::decode`], on the current rayon pool.
    pub(crate) fn decode_all<F: Packable>(self, stored: &mut [Affine<F>]) {
        self.convert_all(stored, F::RADIX_RATIO[1]);
    }

    fn convert<F: Packable>(self, point @ Affine { x, y }: Affine<F>, factor: F) -> Affine<F> {
        if self == Self::One { point } else { Affine { x: x.reduced() * factor, y: y.reduced() * factor } }
    }

    fn convert_all<F: Packable>(self, points: &mut [Affine<F>], factor: F) {
        if self != Self::One {
            let coordinates: &mut [F] = bytemuck::cast_slice_mut(points);
            coordinates.par_chunks_mut(TASK).for_each(|part| dispatch!(self, multiply::<F>(part, factor)));
        }
    }
}

fn multiply<P: PackedField>(elements: &mut [P::Element], factor: P::Element) {
    let factor = P::splat(factor);
    P::enter(
        #[inline(always)]
        || {
            for group in elements.chunks_mut(P::LANES) {
                let last = group.len() - 1;
                let product = P::gather(|lane| &group[lane.min(last)]) * factor;
                product.reduced().scatter(group, |lane| lane.min(last), |element| element);
            }
        },
    );
}

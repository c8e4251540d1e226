//! Random access to the wires of a packed witness, without the gigabytes that expanding a large one takes.

use crate::{Error, Result, Witness};
use proofrack_plugin_api::Bitmap;
use proofrack_plugin_api::curve::ScalarField;
use rayon::prelude::*;

pub(crate) struct WireValues<'a, F> {
    ones: Bitmap<'a>,
    wide: Bitmap<'a>,
    /// The wide wires before each word.
    ranks: Vec<usize>,
    values: Vec<F>,
}

impl<'a, F: ScalarField> WireValues<'a, F> {
    pub(crate) fn new(witness: &'a Witness) -> Result<Self> {
        let packed = witness.view();
        let values: std::result::Result<_, _> = packed.values().par_iter().map(F::from_scalar).collect();
        let values = values.map_err(|cause| Error::new(witness.name(), cause))?;
        let rank = |before: &mut usize, word: &u64| {
            Some(std::mem::replace(before, *before + word.count_ones() as usize))
        };
        let ranks = packed.wide().words().iter().scan(0, rank).collect();
        Ok(Self { ones: packed.ones(), wide: packed.wide(), ranks, values })
    }

    /// Σ coefficient·value, over some wires and their coefficients.
    pub(crate) fn sum(&self, terms: impl Iterator<Item = (u32, F)>) -> F {
        terms.fold(F::ZERO, |sum, (wire, coefficient)| match wire as usize {
            wire if self.ones.contains(wire) => sum + coefficient,
            wire if self.wide.contains(wire) => {
                let below = self.wide.words()[wire / 64] & ((1 << (wire % 64)) - 1);
                sum + coefficient * self.values[self.ranks[wire / 64] + below.count_ones() as usize]
            }
            _ => sum,
        })
    }
}

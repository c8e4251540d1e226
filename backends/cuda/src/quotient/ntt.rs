//! The transforms, and their twiddles.

use crate::args::{NttArgs, TwiddleArgs};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{Errand, SCALAR_BYTES, montgomery_factor};
use crate::kernels::ScalarKernels;
use proofrack_plugin_api::Result;
use proofrack_plugin_api::curve::ScalarField;

/// As in `quotient/ntt.cuh`.
const TILE_BITS: u32 = 10;
/// The most stages in a strided pass. Its tile is then 4 columns wide, a whole cache line.
const STRIDED_STAGES: u32 = 8;
/// A short table is this many halvings of the whole, and so many stages pay a product more.
const SHORTENING: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transform {
    Interpolate,
    EvaluateOnCoset,
    InterpolateOnCoset,
}

/// How many twiddles are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twiddles {
    Whole,
    Short,
}

impl Twiddles {
    /// log₂ of the table's length.
    fn bits(self, log_domain: u32) -> u32 {
        if self == Self::Short { log_domain.saturating_sub(SHORTENING) } else { log_domain }
    }

    /// Their memory, in a field of that many bits.
    pub fn bytes(self, log_domain: u32, scalar_bits: u32) -> usize {
        factor_bytes(scalar_bits)
            * ((1 << self.bits(log_domain)) + (1 << (log_domain - self.bits(log_domain))))
    }
}

/// As in `field/factor.cuh`: where two bits are free, a twiddle is kept in two forms.
fn factor_bytes(scalar_bits: u32) -> usize {
    if scalar_bits <= 254 { 2 * SCALAR_BYTES } else { SCALAR_BYTES }
}

/// Transforms on one domain and its coset.
pub(super) struct Ntt {
    kind: Twiddles,
    twiddles: Buffer,
    strides: Buffer,
    log_domain: u32,
}

impl Ntt {
    pub(super) fn new<F: ScalarField>(
        errand: &Errand<'_>,
        shift: F,
        log_domain: u32,
        kind: Twiddles,
    ) -> Result<Self> {
        let squares =
            std::iter::successors(Some(shift), |power| Some(power.square())).take(log_domain as usize);
        let squares: Vec<_> =
            squares.map(|power| (power * montgomery_factor::<F>()).to_scalar().limbs).collect();
        // An index's bits are reversed, so its low ones choose among the last squares.
        let (for_strides, for_table) = squares.split_at((log_domain - kind.bits(log_domain)) as usize);
        Ok(Self {
            kind,
            twiddles: products::<F>(errand, for_table)?,
            strides: products::<F>(errand, for_strides)?,
            log_domain,
        })
    }

    /// Queues a transform of `count` vectors.
    ///
    /// # Safety
    /// They must lie one after the other at `data`, with no user on another stream.
    pub(super) unsafe fn run(
        &self,
        (kernels, stream): (&ScalarKernels, &Stream),
        transform: Transform,
        data: Address,
        count: usize,
    ) -> Result<()> {
        let (forward, log_domain) = (transform == Transform::EvaluateOnCoset, self.log_domain);
        let kernel = match (self.kind, forward) {
            (Twiddles::Whole, true) => &kernels.forward_pass,
            (Twiddles::Whole, false) => &kernels.inverse_pass,
            (Twiddles::Short, true) => &kernels.forward_pass_short,
            (Twiddles::Short, false) => &kernels.inverse_pass_short,
        };
        let tiles = count << log_domain.saturating_sub(TILE_BITS);
        let run = |(first_stage, stages)| {
            let (twiddles, strides) = (self.twiddles.address(), self.strides.address());
            let (on_coset, short_bits) =
                (u32::from(transform != Transform::Interpolate), self.kind.bits(log_domain));
            let args =
                NttArgs { data, twiddles, log_domain, first_stage, stages, on_coset, short_bits, strides };
            // SAFETY: the tiles cover `count` vectors, and the tables give a twiddle for each point.
            unsafe { kernel.launch(stream, tiles * kernel.block_threads, args) }
        };
        let mut passes = passes(log_domain);
        if forward { passes.try_for_each(run) } else { passes.rev().try_for_each(run) }
    }
}

/// The first stage and the number of stages of each pass: strided ones of even depth, then a whole tile.
fn passes(log_domain: u32) -> impl DoubleEndedIterator<Item = (u32, u32)> {
    let strided = log_domain.saturating_sub(TILE_BITS);
    let count = strided.div_ceil(STRIDED_STAGES);
    let start = move |pass: u32| strided * pass / count;
    (0..count)
        .map(move |pass| (start(pass), start(pass + 1) - start(pass)))
        .chain([(strided, log_domain - strided)])
}

/// The product of each subset of some factors.
fn products<F: ScalarField>(errand: &Errand<'_>, factors: &[[u64; 4]]) -> Result<Buffer> {
    let (squares, twiddles) =
        (errand.upload(factors)?, errand.allocate(factor_bytes(F::NUM_BITS) << factors.len())?);
    let args = TwiddleArgs {
        twiddles: twiddles.address(),
        squares: squares.address(),
        log_domain: factors.len() as u32,
    };
    // SAFETY: both buffers have the lengths that `log_domain` gives.
    unsafe { errand.kernels.scalar.make_twiddles.launch(&errand.stream, 1 << factors.len(), args)? };
    Ok(twiddles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_do_each_stage_once_and_fit_a_tile() {
        for log_domain in 1..=28 {
            let stages: Vec<_> = passes(log_domain).flat_map(|(first, count)| first..first + count).collect();
            assert_eq!(stages, (0..log_domain).collect::<Vec<_>>());
            assert!(passes(log_domain).all(|(_, count)| (1..=TILE_BITS).contains(&count)));
        }
    }
}

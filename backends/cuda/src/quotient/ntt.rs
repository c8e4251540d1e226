//! The transforms, and their twiddles.

use crate::args::{NttArgs, TwiddleArgs};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{LoadContext, SCALAR_BYTES, montgomery_factor};
use crate::kernels::ScalarKernels;
use proofrack_plugin_api::Result;
use proofrack_plugin_api::curve::ScalarField;

/// As in `quotient/ntt.cuh`.
const TILE_BITS: u32 = 10;
/// The most stages in a strided pass. Its tile is then 4 columns wide, a whole cache line.
const STRIDED_STAGES: u32 = 8;
/// log₂ of the full table's length over a short one's. That many stages then take one more product for each butterfly.
const SHORT_TABLE_SHIFT: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transform {
    Interpolate,
    EvaluateOnCoset,
    InterpolateOnCoset,
}

/// How many twiddles are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TwiddleTable {
    /// One for each point of the domain.
    Whole,
    /// Fewer, and a small second table. Each twiddle is the product of one from each.
    Short,
}

impl TwiddleTable {
    /// log₂ of the table's length.
    fn bits(self, log_domain: u32) -> u32 {
        if self == Self::Short { log_domain.saturating_sub(SHORT_TABLE_SHIFT) } else { log_domain }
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
    kind: TwiddleTable,
    twiddles: Buffer,
    strides: Buffer,
    log_domain: u32,
}

impl Ntt {
    pub(super) fn new<F: ScalarField>(
        loading: &LoadContext<'_>,
        shift: F,
        log_domain: u32,
        kind: TwiddleTable,
    ) -> Result<Self> {
        let squares =
            std::iter::successors(Some(shift), |power| Some(power.square())).take(log_domain as usize);
        let squares: Vec<_> =
            squares.map(|power| (power * montgomery_factor::<F>()).to_scalar().limbs).collect();
        // An index's bits are reversed, so its low ones choose among the last squares.
        let (for_strides, for_table) = squares.split_at((log_domain - kind.bits(log_domain)) as usize);
        Ok(Self {
            kind,
            twiddles: products::<F>(loading, for_table)?,
            strides: products::<F>(loading, for_strides)?,
            log_domain,
        })
    }

    /// Queues a transform of `count` vectors.
    ///
    /// # Safety
    /// They must lie one after the other at `data`, with no user on another stream.
    pub(super) unsafe fn run(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        transform: Transform,
        data: Address,
        count: usize,
    ) -> Result<()> {
        let forward = transform == Transform::EvaluateOnCoset;
        let log_domain = self.log_domain;
        let kernel = match (self.kind, forward) {
            (TwiddleTable::Whole, true) => &kernels.forward_pass,
            (TwiddleTable::Whole, false) => &kernels.inverse_pass,
            (TwiddleTable::Short, true) => &kernels.forward_pass_short,
            (TwiddleTable::Short, false) => &kernels.inverse_pass_short,
        };
        let tiles = count << log_domain.saturating_sub(TILE_BITS);
        let run = |(first_stage, stages)| {
            let args = NttArgs {
                data,
                twiddles: self.twiddles.address(),
                log_domain,
                first_stage,
                stages,
                on_coset: u32::from(transform != Transform::Interpolate),
                short_bits: self.kind.bits(log_domain),
                strides: self.strides.address(),
            };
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
fn products<F: ScalarField>(loading: &LoadContext<'_>, factors: &[[u64; 4]]) -> Result<Buffer> {
    let squares = loading.upload(factors)?;
    let twiddles = loading.allocate(factor_bytes(F::NUM_BITS) << factors.len())?;
    let args = TwiddleArgs {
        twiddles: twiddles.address(),
        squares: squares.address(),
        log_domain: factors.len() as u32,
    };
    // SAFETY: both buffers have the lengths that `log_domain` gives.
    unsafe { loading.kernels.scalar.make_twiddles.launch(&loading.stream, 1 << factors.len(), args)? };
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

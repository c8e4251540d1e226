//! The transforms, and their twiddles.

use super::passes::{Pass, TILE_BITS, passes, tensor_stages};
use crate::args::{MatrixArgs, NttArgs, TensorNttArgs, TwiddleArgs};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{LoadContext, SCALAR_BYTES, montgomery_factor};
use crate::kernels::ScalarKernels;
use proofrack_plugin_api::Result;
use proofrack_plugin_api::curve::ScalarField;

/// The bytes of an element in the redundant form of `quotient/redundant.cuh`, each of which has a weight.
const WEIGHTS: usize = 48;
/// The size of a `ConstantMatrix` there.
const MATRIX_BYTES: usize = WEIGHTS * SCALAR_BYTES;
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
    /// One for each point of the domain, and those of the first stages also as matrices, for the tensor cores.
    Whole,
    /// Fewer, and a small second table. Each twiddle is the product of one from each.
    Short,
}

impl TwiddleTable {
    /// log₂ of the table's length.
    fn bits(self, log_domain: u32) -> u32 {
        if self == Self::Short { log_domain.saturating_sub(SHORT_TABLE_SHIFT) } else { log_domain }
    }

    /// How many twiddles are also kept as matrices: those of the first stages, on the domain and on its coset.
    fn matrices(self, log_domain: u32) -> usize {
        match tensor_stages(log_domain) {
            stages @ 1.. if self == Self::Whole => 2 << stages,
            _ => 0,
        }
    }

    /// Their memory, in a field of that many bits.
    pub fn bytes(self, log_domain: u32, scalar_bits: u32) -> usize {
        let factors = (1 << self.bits(log_domain)) + (1 << (log_domain - self.bits(log_domain)));
        factors * factor_bytes(scalar_bits) + self.matrices(log_domain) * MATRIX_BYTES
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
    matrices: Buffer,
    passes: Vec<Pass>,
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
        let twiddles = products::<F>(loading, for_table)?;
        Ok(Self {
            kind,
            matrices: twiddle_matrices::<F>(loading, &twiddles, kind.matrices(log_domain))?,
            passes: passes(log_domain, kind == TwiddleTable::Whole),
            twiddles,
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
        let on_coset = u32::from(transform != Transform::Interpolate);
        let tiles = count << log_domain.saturating_sub(TILE_BITS);
        let tensor_kernel = if forward { &kernels.forward_tensor_pass } else { &kernels.inverse_tensor_pass };
        let kernel = match (self.kind, forward) {
            (TwiddleTable::Whole, true) => &kernels.forward_pass,
            (TwiddleTable::Whole, false) => &kernels.inverse_pass,
            (TwiddleTable::Short, true) => &kernels.forward_pass_short,
            (TwiddleTable::Short, false) => &kernels.inverse_pass_short,
        };
        let run = |&Pass { on_tensor_cores, first_stage, stages, skipped }| {
            if on_tensor_cores {
                let args = TensorNttArgs {
                    data,
                    matrices: self.matrices.address(),
                    log_domain,
                    first_stage,
                    skipped,
                    on_coset,
                };
                // SAFETY: the tiles cover `count` vectors, and there is a matrix for each twiddle of these stages.
                return unsafe { tensor_kernel.launch(stream, tiles * tensor_kernel.block_threads, args) };
            }
            let args = NttArgs {
                data,
                twiddles: self.twiddles.address(),
                log_domain,
                first_stage,
                stages,
                skipped,
                on_coset,
                short_bits: self.kind.bits(log_domain),
                strides: self.strides.address(),
            };
            // SAFETY: the tiles cover `count` vectors, and the tables give a twiddle for each point.
            unsafe { kernel.launch(stream, tiles * kernel.block_threads, args) }
        };
        let mut passes = self.passes.iter();
        if forward { passes.try_for_each(run) } else { passes.rev().try_for_each(run) }
    }
}

/// The first `count` twiddles as matrices, for the tensor cores.
fn twiddle_matrices<F: ScalarField>(
    loading: &LoadContext<'_>,
    twiddles: &Buffer,
    count: usize,
) -> Result<Buffer> {
    // Byte i of part q has the weight 256^(8q + i), except for the top byte, which is the sign.
    let sign_scale = -F::from(255).invert().expect("255 is not a multiple of the modulus");
    let weight = |index: u64| {
        let (part, byte) = (index / 12, index % 12);
        F::from(256).pow_vartime([8 * part + byte]) * if byte == 11 { sign_scale } else { F::ONE }
    };
    let weights: Vec<_> = (0..WEIGHTS as u64).map(|index| weight(index).to_scalar()).collect();
    let weights = loading.upload(&weights)?;
    let matrices = loading.allocate(MATRIX_BYTES * count)?;
    let args = MatrixArgs {
        matrices: matrices.address(),
        twiddles: twiddles.address(),
        weights: weights.address(),
        count: count as u32,
    };
    // SAFETY: the stages on the tensor cores are fewer than all, so the table has that many twiddles.
    unsafe {
        loading.kernels.scalar.make_twiddle_matrices.launch(&loading.stream, count * WEIGHTS / 4, args)?
    };
    Ok(matrices)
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

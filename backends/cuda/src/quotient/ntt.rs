//! The transforms, and their twiddles.

use super::passes::{Pass, TILE_BITS, passes, tensor_stages};
use crate::args::{MatrixArgs, NttArgs, TensorNttArgs, TwiddleArgs, Weights};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{LoadContext, SCALAR_BYTES, montgomery_factor};
use crate::kernels::ScalarKernels;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Error, Key, Result};

/// The bytes of an element in the redundant form of `quotient/redundant.cuh`, each of which has a weight.
const WEIGHTS: usize = 48;
/// The size of a `ConstantMatrix` there.
const MATRIX_BYTES: usize = WEIGHTS * SCALAR_BYTES;
/// log₂ of the full table's length over a short one's. That many stages then take one more product for each butterfly.
const SHORT_TABLE_SHIFT: u32 = 5;

/// Coefficients are in natural order and values in bit-reversed order. Interpolating multiplies by n.
#[derive(Clone, Copy)]
pub enum Transform {
    Interpolate,
    EvaluateOnCoset,
    InterpolateOnCoset,
}

/// What a pass does with its stages.
#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Inverse,
    /// Both, around the multiplication that differentiates. It is always on the integer pipe.
    Derivative,
}

/// The vectors of a pass.
#[derive(Clone, Copy)]
struct Operands {
    source: Address,
    data: Address,
    count: usize,
    on_coset: bool,
    weights: Weights,
}

/// How many twiddles are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TwiddleTable {
    /// All of them, and those of the first stages also as matrices, for the tensor cores.
    Whole,
    /// Fewer, and a small second table. Each twiddle is the product of one from each.
    Short,
}

impl TwiddleTable {
    /// log₂ of the table's length.
    fn bits(self, domain: Domain) -> u32 {
        domain.twiddle_bits().saturating_sub(if self == Self::Short { SHORT_TABLE_SHIFT } else { 0 })
    }

    /// How many twiddles are also kept as matrices: those of the first stages, and −1.
    fn matrices(self, domain: Domain) -> usize {
        match tensor_stages(domain.log_size) {
            stages @ 1.. if self == Self::Whole => {
                (1 << Domain { log_size: stages, ..domain }.twiddle_bits()) + 1
            }
            _ => 0,
        }
    }

    /// Their memory, in a field of that many bits.
    pub fn bytes(self, domain: Domain, scalar_bits: u32) -> usize {
        let factors = (1 << self.bits(domain)) + (1 << (domain.twiddle_bits() - self.bits(domain)));
        factors * factor_bytes(scalar_bits) + self.matrices(domain) * MATRIX_BYTES
    }
}

/// The points that transforms run on.
#[derive(Clone, Copy)]
pub struct Domain {
    pub log_size: u32,
    /// Whether they also run on its coset, which takes as many twiddles again.
    pub has_coset: bool,
}

impl Domain {
    /// That of a key's proofs.
    pub fn of(key: Key<'_>) -> Self {
        Self { log_size: key.log_domain(), has_coset: key.quotient_form() != QUOTIENT_PREPARED }
    }

    /// log₂ of the number of twiddles.
    fn twiddle_bits(self) -> u32 {
        self.log_size - u32::from(!self.has_coset)
    }
}

/// As in `field/factor.cuh`: where two bits are free, a twiddle is kept in two forms.
fn factor_bytes(scalar_bits: u32) -> usize {
    if scalar_bits <= 254 { 2 * SCALAR_BYTES } else { SCALAR_BYTES }
}

/// Transforms on one domain and its coset.
pub struct Ntt {
    kind: TwiddleTable,
    twiddles: Buffer,
    strides: Buffer,
    matrices: Buffer,
    passes: Vec<Pass>,
    domain: Domain,
}

impl Ntt {
    /// Makes the twiddles of a key's domain.
    pub fn new<F: ScalarField>(
        loading: &LoadContext<'_>,
        key: Key<'_>,
        domain: Domain,
        kind: TwiddleTable,
    ) -> Result<Self> {
        let (shift, root) = (F::from_scalar(&key.coset_shift())?, F::from_scalar(&key.root_of_unity())?);
        if domain.has_coset && shift.square() != root {
            return Err(Error::unsupported(
                "the coset's shift is not a square root of the domain's generator",
            ));
        }
        // The first half of the twiddles are the even powers of the shift.
        let base = if domain.has_coset { shift } else { root };
        let squares = std::iter::successors(Some(base), |power| Some(power.square()))
            .take(domain.twiddle_bits() as usize);
        let squares: Vec<_> =
            squares.map(|power| (power * montgomery_factor::<F>()).to_scalar().limbs).collect();
        // An index's bits are reversed, so its low ones choose among the last squares.
        let (for_strides, for_table) = squares.split_at((domain.twiddle_bits() - kind.bits(domain)) as usize);
        let twiddles = products::<F>(loading, for_table)?;
        Ok(Self {
            kind,
            matrices: twiddle_matrices::<F>(loading, &twiddles, kind.matrices(domain))?,
            passes: passes(domain.log_size, kind == TwiddleTable::Whole),
            twiddles,
            strides: products::<F>(loading, for_strides)?,
            domain,
        })
    }

    /// Queues a transform of `count` vectors.
    ///
    /// # Safety
    /// They must lie one after the other at `data`, with no user on another stream. A transform on the coset
    /// needs a domain that has one.
    pub unsafe fn run(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        transform: Transform,
        data: Address,
        count: usize,
    ) -> Result<()> {
        let on_coset = !matches!(transform, Transform::Interpolate);
        let operands = Operands { source: data, data, count, on_coset, weights: Weights::default() };
        // SAFETY: the caller's promise.
        let run = |direction, pass| unsafe { self.launch(kernels, stream, direction, pass, operands) };
        match transform {
            Transform::EvaluateOnCoset => {
                self.passes.iter().try_for_each(|pass| run(Direction::Forward, pass))
            }
            _ => self.passes.iter().rev().try_for_each(|pass| run(Direction::Inverse, pass)),
        }
    }

    /// Queues `to` = θ(`from`)·n/2^32, and applies the weights. θ takes the values of f to those of x·f′(x), in natural order.
    ///
    /// # Safety
    /// Each address must be a whole vector, with no user on another stream. `from` may be `to`.
    pub unsafe fn differentiate(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        from: Address,
        to: Address,
        weights: Weights,
    ) -> Result<()> {
        let (middle, outer) = self.passes.split_last().expect("a transform has a pass");
        let forward = outer.iter().map(|pass| (Direction::Forward, pass));
        let inverse = outer.iter().rev().map(|pass| (Direction::Inverse, pass));
        for (step, (direction, pass)) in
            forward.chain([(Direction::Derivative, middle)]).chain(inverse).enumerate()
        {
            let source = if step == 0 { from } else { to };
            let weights = if step == 2 * outer.len() { weights } else { Weights::default() };
            let operands = Operands { source, data: to, count: 1, on_coset: false, weights };
            // SAFETY: the caller's promise.
            unsafe { self.launch(kernels, stream, direction, pass, operands)? };
        }
        Ok(())
    }

    unsafe fn launch(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        direction: Direction,
        &Pass { on_tensor_cores, first_stage, stages, skipped }: &Pass,
        Operands { source, data, count, on_coset, weights }: Operands,
    ) -> Result<()> {
        let (log_domain, on_coset) = (self.domain.log_size, on_coset.into());
        let tiles = count << log_domain.saturating_sub(TILE_BITS);
        if on_tensor_cores {
            let kernel = match direction {
                Direction::Forward => &kernels.forward_tensor_pass,
                _ => &kernels.inverse_tensor_pass,
            };
            let matrices = self.matrices.address();
            let args =
                TensorNttArgs { data, matrices, log_domain, first_stage, skipped, on_coset, source, weights };
            // SAFETY: the tiles cover `count` vectors, and there is a matrix for each twiddle of these stages.
            return unsafe { kernel.launch(stream, tiles * kernel.block_threads, args) };
        }
        let kernel = match (self.kind, direction) {
            (TwiddleTable::Whole, Direction::Forward) => &kernels.forward_pass,
            (TwiddleTable::Whole, Direction::Inverse) => &kernels.inverse_pass,
            (TwiddleTable::Whole, Direction::Derivative) => &kernels.derivative_pass,
            (TwiddleTable::Short, Direction::Forward) => &kernels.forward_pass_short,
            (TwiddleTable::Short, Direction::Inverse) => &kernels.inverse_pass_short,
            (TwiddleTable::Short, Direction::Derivative) => &kernels.derivative_pass_short,
        };
        let args = NttArgs {
            data,
            twiddles: self.twiddles.address(),
            log_domain,
            first_stage,
            stages,
            skipped,
            on_coset,
            short_bits: self.kind.bits(self.domain),
            strides: self.strides.address(),
            source,
            weights,
        };
        // SAFETY: the tiles cover `count` vectors, and the tables give a twiddle for each point.
        unsafe { kernel.launch(stream, tiles * kernel.block_threads, args) }
    }
}

/// The first twiddles and −1, as `count` matrices, for the tensor cores.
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

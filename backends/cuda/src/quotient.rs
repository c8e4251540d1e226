//! From a witness to the scalars of H: the sparse products, and six transforms.

use crate::args::{NttArgs, PointwiseArgs, SparseArgs, TwiddleArgs};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{Errand, SCALAR_BYTES, montgomery_factor, scalar_limbs};
use crate::kernels::{ScalarKernels, WARP};
use crate::wires::DeviceWitness;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Error, Key, Matrix, Result, abi};
use rayon::prelude::*;

/// As in `quotient/sparse.cuh`.
const SHORT_ROW: u64 = 16;
/// As in `quotient/ntt.cuh`.
const TILE_BITS: u32 = 10;
/// The most stages in a strided pass. Its tile is then 4 columns wide, a whole cache line.
const STRIDED_STAGES: u32 = 8;

struct DeviceMatrix {
    row_offsets: Buffer,
    wires: Buffer,
    coefficients: Buffer,
    long_rows: Buffer,
    long_row_count: usize,
    rows: usize,
}

impl DeviceMatrix {
    fn new(errand: &Errand<'_>, matrix: Matrix<'_>) -> Result<Self> {
        let is_long =
            |row: &u32| matrix.row_offsets[*row as usize + 1] - matrix.row_offsets[*row as usize] > SHORT_ROW;
        let long_rows: Vec<u32> = (0..matrix.rows() as u32).into_par_iter().filter(is_long).collect();
        Ok(Self {
            row_offsets: errand.upload(matrix.row_offsets)?,
            wires: errand.upload(matrix.wires)?,
            coefficients: errand.upload(matrix.coefficients)?,
            long_rows: errand.upload(&long_rows)?,
            long_row_count: long_rows.len(),
            rows: matrix.rows(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Transform {
    Interpolate,
    EvaluateOnCoset,
    InterpolateOnCoset,
}

/// A key's matrices, twiddles and working vectors.
pub struct Quotient {
    matrices: [DeviceMatrix; 2],
    plain: Buffer,
    montgomery: Buffer,
    twiddles: Buffer,
    weights: Buffer,
    /// a, b and c, one after the other.
    vectors: Buffer,
    log_domain: u32,
    monomial: bool,
}

impl Quotient {
    /// Uploads the circuit, using the current rayon pool.
    pub fn new<F: ScalarField>(errand: &Errand<'_>, key: Key<'_>) -> Result<Self> {
        let (shift, r) = (F::from_scalar(&key.coset_shift())?, montgomery_factor::<F>());
        if shift.square() != F::from_scalar(&key.root_of_unity())? {
            return Err(Error::unsupported(
                "the coset's shift is not a square root of the domain's generator",
            ));
        }
        let in_montgomery_form = |coefficient| Ok((F::from_scalar(coefficient)? * r).to_scalar().limbs);
        let dictionary: Vec<_> =
            key.coefficients().par_iter().map(in_montgomery_form).collect::<Result<_>>()?;
        let monomial = key.quotient_form() == abi::QUOTIENT_MONOMIAL;
        let [a, b] = key.matrices();
        Ok(Self {
            matrices: [DeviceMatrix::new(errand, a)?, DeviceMatrix::new(errand, b)?],
            plain: errand.upload(scalar_limbs(key.coefficients()))?,
            montgomery: errand.upload(&dictionary)?,
            twiddles: make_twiddles(errand, shift, key.log_domain())?,
            weights: errand.upload(&weights::<F>(key.log_domain(), monomial).map(|w| w.to_scalar().limbs))?,
            vectors: errand.allocate(3 * SCALAR_BYTES * key.domain())?,
            log_domain: key.log_domain(),
            monomial,
        })
    }

    fn vectors(&self) -> [Address; 3] {
        [0, 1, 2].map(|index| self.vectors.address().plus((index * SCALAR_BYTES) << self.log_domain))
    }

    /// Queues a = Aw, b = Bw and c = a∘b.
    ///
    /// # Safety
    /// This and `divide` must always get the same stream, and `witness` must stay as it is meanwhile.
    pub unsafe fn evaluate(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        witness: &DeviceWitness,
    ) -> Result<()> {
        let [a, b, c] = self.vectors();
        for (matrix, out) in self.matrices.iter().zip([a, b]) {
            let args = SparseArgs {
                row_offsets: matrix.row_offsets.address(),
                wires: matrix.wires.address(),
                coefficients: matrix.coefficients.address(),
                plain: self.plain.address(),
                montgomery: self.montgomery.address(),
                long_rows: matrix.long_rows.address(),
                witness: witness.args(),
                out,
                rows: matrix.rows as u32,
                long_row_count: matrix.long_row_count as u32,
                log_domain: self.log_domain,
            };
            let threads = WARP * matrix.long_row_count + (1 << self.log_domain);
            // SAFETY: the ABI keeps the matrix's indices in range, and the rest is the caller's promise.
            unsafe { kernels.sparse_product.launch(stream, threads, args)? };
        }
        // SAFETY: all three are whole vectors.
        unsafe { kernels.multiply_pointwise.launch(stream, 1 << self.log_domain, self.pointwise(a, b, c)) }
    }

    /// Queues the way from a, b and c to the scalars of H, and returns where those will be.
    ///
    /// Write a·b = low + xⁿ·h. Then c is low + h, and as gⁿ = −1, interpolating a·b on the coset gives
    /// low − h. So a monomial H needs no transform of c to the coset.
    ///
    /// # Safety
    /// As for `evaluate`.
    pub unsafe fn divide(&self, kernels: &ScalarKernels, stream: &Stream) -> Result<Address> {
        let ([a, b, c], domain) = (self.vectors(), 1 << self.log_domain);
        // SAFETY: every address is a whole vector, and `combine` writes to neither of its inputs.
        unsafe {
            self.transform(kernels, stream, Transform::Interpolate, 3)?;
            self.transform(kernels, stream, Transform::EvaluateOnCoset, if self.monomial { 2 } else { 3 })?;
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, a))?;
            if self.monomial {
                self.transform(kernels, stream, Transform::InterpolateOnCoset, 1)?;
            }
            kernels.combine.launch(stream, domain, self.pointwise(a, c, b)).map(|()| b)
        }
    }

    fn pointwise(&self, x: Address, y: Address, out: Address) -> PointwiseArgs {
        let (weights, reversed) = (self.weights.address(), u32::from(!self.monomial));
        PointwiseArgs { x, y, out, weights, log_domain: self.log_domain, reversed }
    }

    /// Transforms the first `count` vectors.
    unsafe fn transform(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        kind: Transform,
        count: usize,
    ) -> Result<()> {
        let forward = kind == Transform::EvaluateOnCoset;
        let kernel = if forward { &kernels.forward_pass } else { &kernels.inverse_pass };
        let tiles = count << self.log_domain.saturating_sub(TILE_BITS);
        let run = |(first_stage, stages)| {
            let (data, twiddles) = (self.vectors.address(), self.twiddles.address());
            let on_coset = u32::from(kind != Transform::Interpolate);
            let args = NttArgs { data, twiddles, log_domain: self.log_domain, first_stage, stages, on_coset };
            // SAFETY: the tiles cover `count` vectors, and there is a twiddle for each point.
            unsafe { kernel.launch(stream, tiles * kernel.block_threads, args) }
        };
        let mut passes = passes(self.log_domain);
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

/// The weights of a·b and of c in `combine`. They undo the factor n of each inverse transform, and the
/// factor 1/R of both the pointwise product and `combine` itself.
fn weights<F: ScalarField>(log_domain: u32, monomial: bool) -> [F; 2] {
    let over_n = F::TWO_INV.pow_vartime([u64::from(log_domain)]);
    let of_c = montgomery_factor::<F>().square() * over_n;
    if monomial {
        [over_n.square(), F::ONE].map(|scale| -scale * of_c * F::TWO_INV)
    } else {
        [of_c * over_n, of_c]
    }
}

fn make_twiddles<F: ScalarField>(errand: &Errand<'_>, shift: F, log_domain: u32) -> Result<Buffer> {
    let squares = std::iter::successors(Some(shift), |power| Some(power.square())).take(log_domain as usize);
    let squares: Vec<_> = squares.map(|power| (power * montgomery_factor::<F>()).to_scalar().limbs).collect();
    let (squares, twiddles) = (errand.upload(&squares)?, errand.allocate(SCALAR_BYTES << log_domain)?);
    let args = TwiddleArgs { twiddles: twiddles.address(), squares: squares.address(), log_domain };
    // SAFETY: both buffers have the lengths that `log_domain` gives.
    unsafe { errand.kernels.scalar.make_twiddles.launch(&errand.stream, 1 << log_domain, args)? };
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

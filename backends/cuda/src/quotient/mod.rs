//! From a witness to the scalars of H: the sparse products, and six transforms, or four for a prepared key.

mod matrices;
mod ntt;
mod passes;

pub use matrices::{Matrices, block_bytes};
pub use ntt::{Domain, Ntt, TwiddleTable};

use crate::args::{PointwiseArgs, Weights};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{LoadContext, SCALAR_BYTES, montgomery_factor};
use crate::kernels::ScalarKernels;
use ntt::Transform;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Key, Result, abi};

/// A key's transforms and working vectors.
pub struct Quotient {
    ntt: Ntt,
    weights: Buffer,
    /// a, b and c, one after the other.
    vectors: Buffer,
    log_domain: u32,
    rows: usize,
    form: abi::QuotientForm,
}

impl Quotient {
    /// The memory of a, b and c.
    pub fn vector_bytes(log_domain: u32) -> usize {
        (3 * SCALAR_BYTES) << log_domain
    }

    /// Works in the start of `memory`.
    pub fn new<F: ScalarField>(
        loading: &LoadContext<'_>,
        key: Key<'_>,
        memory: &Buffer,
        twiddles: TwiddleTable,
    ) -> Result<Self> {
        let (log_domain, form) = (key.log_domain(), key.quotient_form());
        Ok(Self {
            ntt: Ntt::new::<F>(loading, key, Domain::of(key), twiddles)?,
            weights: loading.upload(
                &weights::<F>(log_domain, form == abi::QUOTIENT_MONOMIAL).map(|w| w.to_scalar().limbs),
            )?,
            vectors: memory.part(0, Self::vector_bytes(log_domain)),
            log_domain,
            rows: key.matrices()[0].rows(),
            form,
        })
    }

    fn vector(&self, index: usize) -> Address {
        self.vectors.address().plus((index * SCALAR_BYTES) << self.log_domain)
    }

    /// Where a and b go.
    pub fn factors(&self) -> [Address; 2] {
        [self.vector(0), self.vector(1)]
    }

    /// Queues computing the scalars of H from a and b, and returns where those will be: in place of a.
    /// The memory of c is not used before this, and that of b and c not after it.
    ///
    /// # Safety
    /// Whatever uses the vectors must always get the same stream.
    pub unsafe fn divide(&self, kernels: &ScalarKernels, stream: &Stream) -> Result<Address> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.form {
                QUOTIENT_PREPARED => self.differentiate(kernels, stream),
                _ => self.divide_on_coset(kernels, stream),
            }
        }
    }

    /// The scalars are a∘θb + θa∘b, where θf = x·f′(x). Only those of the circuit's rows are written. The dictionary's
    /// [scale](prepared_scale) undoes the factors that these steps leave.
    unsafe fn differentiate(&self, kernels: &ScalarKernels, stream: &Stream) -> Result<Address> {
        let [a, b, c] = [0, 1, 2].map(|index| self.vector(index));
        let weights = |factors, addends| Weights { factors, addends, count: self.rows as u32 };
        // SAFETY: every address is a whole vector.
        unsafe {
            self.ntt.differentiate(kernels, stream, b, c, weights(a, Address::default()))?;
            self.ntt.differentiate(kernels, stream, a, a, weights(b, c)).map(|()| a)
        }
    }

    /// Write a·b = low + xⁿ·h. Then c is low + h, and as gⁿ = −1, interpolating a·b on the coset gives
    /// low − h. So a monomial H needs no transform of c to the coset.
    unsafe fn divide_on_coset(&self, kernels: &ScalarKernels, stream: &Stream) -> Result<Address> {
        let [a, b, c] = [0, 1, 2].map(|index| self.vector(index));
        let monomial = self.form == abi::QUOTIENT_MONOMIAL;
        let domain = 1 << self.log_domain;
        // SAFETY: every address is a whole vector, and `combine` writes to neither of its inputs.
        unsafe {
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, c))?;
            self.ntt.run(kernels, stream, Transform::Interpolate, a, 3)?;
            self.ntt.run(kernels, stream, Transform::EvaluateOnCoset, a, if monomial { 2 } else { 3 })?;
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, b))?;
            if monomial {
                self.ntt.run(kernels, stream, Transform::InterpolateOnCoset, b, 1)?;
            }
            kernels.combine.launch(stream, domain, self.pointwise(b, c, a)).map(|()| a)
        }
    }

    fn pointwise(&self, x: Address, y: Address, out: Address) -> PointwiseArgs {
        PointwiseArgs {
            x,
            y,
            out,
            weights: self.weights.address(),
            log_domain: self.log_domain,
            reversed: u32::from(self.form != abi::QUOTIENT_MONOMIAL),
        }
    }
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

/// What a prepared key's coefficients are multiplied by, and so both a and b. Its square undoes the n/2^32 of θ, and the
/// 1/R of a product.
fn prepared_scale<F: ScalarField>(log_domain: u32) -> F {
    let square = montgomery_factor::<F>() * F::from(1 << (32 - log_domain));
    square.sqrt().expect("2 is a square in a field with eighth roots of unity")
}

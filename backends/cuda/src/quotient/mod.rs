//! From a witness to the scalars of H: the sparse products, and six transforms.

mod matrices;
mod ntt;
mod passes;

pub use matrices::{Matrices, block_bytes};
pub use ntt::TwiddleTable;

use crate::args::PointwiseArgs;
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{LoadContext, SCALAR_BYTES, montgomery_factor};
use crate::kernels::ScalarKernels;
use ntt::{Ntt, Transform};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Error, Key, Result, abi};

/// A key's transforms and working vectors.
pub struct Quotient {
    ntt: Ntt,
    weights: Buffer,
    /// a, b and c, one after the other.
    vectors: Buffer,
    log_domain: u32,
    monomial: bool,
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
        let shift = F::from_scalar(&key.coset_shift())?;
        let log_domain = key.log_domain();
        if shift.square() != F::from_scalar(&key.root_of_unity())? {
            return Err(Error::unsupported(
                "the coset's shift is not a square root of the domain's generator",
            ));
        }
        let monomial = key.quotient_form() == abi::QUOTIENT_MONOMIAL;
        Ok(Self {
            ntt: Ntt::new(loading, shift, log_domain, twiddles)?,
            weights: loading.upload(&weights::<F>(log_domain, monomial).map(|w| w.to_scalar().limbs))?,
            vectors: memory.part(0, Self::vector_bytes(log_domain)),
            log_domain,
            monomial,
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
    /// Write a·b = low + xⁿ·h. Then c is low + h, and as gⁿ = −1, interpolating a·b on the coset gives
    /// low − h. So a monomial H needs no transform of c to the coset.
    ///
    /// # Safety
    /// Whatever uses the vectors must always get the same stream.
    pub unsafe fn divide(&self, kernels: &ScalarKernels, stream: &Stream) -> Result<Address> {
        let [a, b, c] = [0, 1, 2].map(|index| self.vector(index));
        let domain = 1 << self.log_domain;
        // SAFETY: every address is a whole vector, and `combine` writes to neither of its inputs.
        unsafe {
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, c))?;
            self.ntt.run(kernels, stream, Transform::Interpolate, a, 3)?;
            self.ntt.run(
                kernels,
                stream,
                Transform::EvaluateOnCoset,
                a,
                if self.monomial { 2 } else { 3 },
            )?;
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, b))?;
            if self.monomial {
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
            reversed: u32::from(!self.monomial),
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

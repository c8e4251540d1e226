//! From a witness to the scalars of H: the sparse products, and six transforms.

mod matrices;
mod ntt;

pub use matrices::{Matrices, block_bytes};
pub use ntt::Twiddles;

use crate::args::PointwiseArgs;
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{Errand, SCALAR_BYTES, montgomery_factor};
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
        errand: &Errand<'_>,
        key: Key<'_>,
        memory: &Buffer,
        twiddles: Twiddles,
    ) -> Result<Self> {
        let (shift, log_domain) = (F::from_scalar(&key.coset_shift())?, key.log_domain());
        if shift.square() != F::from_scalar(&key.root_of_unity())? {
            return Err(Error::unsupported(
                "the coset's shift is not a square root of the domain's generator",
            ));
        }
        let monomial = key.quotient_form() == abi::QUOTIENT_MONOMIAL;
        Ok(Self {
            ntt: Ntt::new(errand, shift, log_domain, twiddles)?,
            weights: errand.upload(&weights::<F>(log_domain, monomial).map(|w| w.to_scalar().limbs))?,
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

    /// Queues the way from a and b to the scalars of H, and returns where those will be: in place of a.
    /// The memory of c is not used before this, and that of b and c not after it.
    ///
    /// Write a·b = low + xⁿ·h. Then c is low + h, and as gⁿ = −1, interpolating a·b on the coset gives
    /// low − h. So a monomial H needs no transform of c to the coset.
    ///
    /// # Safety
    /// Whatever uses the vectors must always get the same stream.
    pub unsafe fn divide(&self, kernels: &ScalarKernels, stream: &Stream) -> Result<Address> {
        let ([a, b, c], domain, on) =
            ([0, 1, 2].map(|index| self.vector(index)), 1 << self.log_domain, (kernels, stream));
        // SAFETY: every address is a whole vector, and `combine` writes to neither of its inputs.
        unsafe {
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, c))?;
            self.ntt.run(on, Transform::Interpolate, a, 3)?;
            self.ntt.run(on, Transform::EvaluateOnCoset, a, if self.monomial { 2 } else { 3 })?;
            kernels.multiply_pointwise.launch(stream, domain, self.pointwise(a, b, b))?;
            if self.monomial {
                self.ntt.run(on, Transform::InterpolateOnCoset, b, 1)?;
            }
            kernels.combine.launch(stream, domain, self.pointwise(b, c, a)).map(|()| a)
        }
    }

    fn pointwise(&self, x: Address, y: Address, out: Address) -> PointwiseArgs {
        let (weights, reversed) = (self.weights.address(), u32::from(!self.monomial));
        PointwiseArgs { x, y, out, weights, log_domain: self.log_domain, reversed }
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

//! α, the constant term of each row of matrix A, and its derivative θα.

use crate::args::PointwiseArgs;
use crate::driver::{Address, Buffer};
use crate::gpu::{LoadContext, SCALAR_BYTES, montgomery_factor};
use crate::quotient::{Domain, Ntt, Transform, TwiddleTable};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Key, Result};

/// A scalar for each row of the domain, in bit-reversed order.
pub struct Constants {
    ntt: Ntt,
    pub values: Buffer,
}

impl Constants {
    /// Allocates them, and makes the twiddles.
    pub fn new<F: ScalarField>(loading: &LoadContext<'_>, key: Key<'_>) -> Result<Self> {
        let ntt =
            Ntt::new::<F>(loading, key, Domain { has_coset: false, ..Domain::of(key) }, TwiddleTable::Short)?;
        Ok(Self { ntt, values: loading.allocate(SCALAR_BYTES * key.domain())? })
    }

    /// Sets the values to α, using the current rayon pool, and `scratch` for as many bytes as they have.
    pub fn load<F: ScalarField>(
        &self,
        loading: &LoadContext<'_>,
        key: Key<'_>,
        dictionary: &[F],
        scratch: &Buffer,
    ) -> Result<()> {
        let [a, _] = key.matrices();
        let constant = |row: usize| -> F {
            let [first, end] = [row, row + 1].map(|row| a.row_offsets[row.min(a.rows())] as usize);
            (first..end)
                .filter(|&term| a.wires[term] == 0)
                .map(|term| dictionary[a.coefficients[term] as usize])
                .sum()
        };
        loading.gpu.transfers.upload_with(
            &loading.stream,
            scratch,
            key.domain(),
            SCALAR_BYTES,
            |first, bytes| {
                for (row, value) in (first..).zip(bytemuck::cast_slice_mut(bytes)) {
                    *value = constant(row).to_scalar();
                }
                Ok(())
            },
        )?;
        let one = loading.upload(&[montgomery_factor::<F>().to_scalar()])?;
        let args = PointwiseArgs {
            x: scratch.address(),
            y: Address::default(),
            out: self.values.address(),
            weights: one.address(),
            log_domain: key.log_domain(),
            reversed: 1,
        };
        // SAFETY: both buffers have a scalar for each row.
        unsafe { loading.kernels.scalar.reorder.launch(&loading.stream, key.domain(), args) }
    }

    /// Queues turning α into θα·n/2^32.
    pub fn differentiate(&self, loading: &LoadContext<'_>) -> Result<()> {
        let (values, null) = (self.values.address(), Address::default());
        [Transform::Differentiate { from: values }, Transform::Evaluate { factors: null, addends: null }]
            .into_iter()
            // SAFETY: the values are one whole vector, which only this stream uses.
            .try_for_each(|step| unsafe {
                self.ntt.run(&loading.kernels.scalar, &loading.stream, step, values, 1)
            })
    }
}

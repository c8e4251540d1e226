//! α, the constant term of each row of matrix A, and its derivative θα.

use crate::args::Weights;
use crate::driver::Buffer;
use crate::gpu::{LoadContext, SCALAR_BYTES};
use crate::quotient::{Domain, Ntt, TwiddleTable};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Key, Result};

/// A scalar for each row of the domain.
pub struct Constants {
    ntt: Ntt,
    pub values: Buffer,
}

impl Constants {
    /// Uploads α, using the current rayon pool.
    pub fn new<F: ScalarField>(loading: &LoadContext<'_>, key: Key<'_>, dictionary: &[F]) -> Result<Self> {
        let [a, _] = key.matrices();
        let constant = |row: usize| -> F {
            let [first, end] = [row, row + 1].map(|row| a.row_offsets[row.min(a.rows())] as usize);
            (first..end)
                .filter(|&term| a.wires[term] == 0)
                .map(|term| dictionary[a.coefficients[term] as usize])
                .sum()
        };
        let values = loading.allocate(SCALAR_BYTES * key.domain())?;
        loading.gpu.transfers.upload_with(
            &loading.stream,
            &values,
            key.domain(),
            SCALAR_BYTES,
            |first, bytes| {
                for (row, value) in (first..).zip(bytemuck::cast_slice_mut(bytes)) {
                    *value = constant(row).to_scalar();
                }
                Ok(())
            },
        )?;
        let domain = Domain { has_coset: false, ..Domain::of(key) };
        Ok(Self { ntt: Ntt::new::<F>(loading, key, domain, TwiddleTable::Short)?, values })
    }

    /// Queues turning α into θα·n/2^32.
    pub fn differentiate(&self, loading: &LoadContext<'_>) -> Result<()> {
        let values = self.values.address();
        // SAFETY: the values are one whole vector, which only this stream uses.
        unsafe {
            self.ntt.differentiate(
                &loading.kernels.scalar,
                &loading.stream,
                values,
                values,
                Weights::default(),
            )
        }
    }
}

//! Prepares a key: four transforms over G1, or five from a coset's points, and the columns of matrices B and C.
//!
//! [`extension::Preparation`](proofrack_plugin_api::extension::Preparation) defines M, Λ, D, E and α.

mod columns;
mod constants;
mod kernels;
mod multiplier;
mod plan;
mod transform;
mod vector;

pub use kernels::PrepareKernels;

use crate::budget::Budget;
use crate::driver::Event;
use crate::gpu::LoadContext;
use crate::options::Options;
use constants::Constants;
use multiplier::Multiplier;
use plan::{MAX_BATCH, Sizes};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Call, Error, Preparation, Query, Result, Scalar, abi};
use rayon::prelude::*;
use vector::Vector;

/// Writes the new H and L, using the current rayon pool, or refuses the key before taking any memory.
pub fn prepare<F: ScalarField>(
    loading: &LoadContext<'_>,
    kernels: &PrepareKernels,
    options: &Options,
    task: Preparation<'_>,
    call: Call<'_>,
) -> Result<()> {
    let key = task.key();
    let sizes = Sizes {
        log_domain: key.log_domain(),
        wires: key.wires(),
        terms: [key.matrices()[1].wires.len(), task.matrix_c().wires.len()],
        coefficients: key.coefficients().len().max(task.coefficients().len()),
        field_bytes: 4 * key.point_limbs(Query::H),
        scalar_bits: F::NUM_BITS,
        is_monomial: key.quotient_form() == abi::QUOTIENT_MONOMIAL,
        wave_threads: kernels.multiply_points.wave_threads,
        max_batch: options.chunk.map_or(MAX_BATCH, |chunk| chunk.min(MAX_BATCH)),
    };
    let memory = loading.gpu.context.memory()?;
    let budget = Budget::new(memory);
    let Some(spare) = budget.most().checked_sub(sizes.min_bytes()) else {
        let (needed, left) =
            (budget.free_bytes_for(sizes.min_bytes()).div_ceil(1 << 20), memory.free_bytes >> 20);
        return Err(Error::out_of_memory(format!(
            "preparing the key needs {needed} MiB of the device, and {left} are left: a larger card can prepare it for this one"
        )));
    };
    // Both Λ and D start from M. With no room for a third vector, M is made twice.
    let keeps_basis = spare >= sizes.jacobian_bytes(sizes.domain()) as u64;
    let all_jobs = sizes.jobs(if keeps_basis { 1 } else { 2 });
    let device = Multiplier::new(loading, kernels, sizes, all_jobs, task, call)?;
    Steps::<F>::new(&device)?.run(keeps_basis)?;
    task.progress(1.0);
    Ok(())
}

/// The formulas, on a device.
struct Steps<'a, F> {
    device: &'a Multiplier<'a>,
    /// ω.
    root: F,
    inverse_root: F,
    over_n: F,
}

impl<'a, F: ScalarField> Steps<'a, F> {
    fn new(device: &'a Multiplier<'a>) -> Result<Self> {
        let key = device.task.key();
        let root = F::from_scalar(&key.root_of_unity())?;
        let inverse_root = root.pow_vartime([key.domain() as u64 - 1]);
        Ok(Self { device, root, inverse_root, over_n: F::TWO_INV.pow_vartime([u64::from(key.log_domain())]) })
    }

    fn run(&self, keeps_basis: bool) -> Result<()> {
        let Self { device, over_n, .. } = *self;
        let (task, key) = (device.task, device.task.key());
        let dictionary: Vec<F> = key.coefficients().par_iter().map(F::from_scalar).collect::<Result<_>>()?;
        let negated = |coefficient| Ok((-F::from_scalar(coefficient)?).to_scalar());
        let minus_c: Vec<Scalar> = task.coefficients().par_iter().map(negated).collect::<Result<_>>()?;
        let constants = Constants::new(device.loading, key, &dictionary)?;
        let mut first = device.vector(key.domain())?;
        let mut second = device.vector(key.domain().max(key.wires()))?;
        let mut third = keeps_basis.then(|| device.vector(key.domain())).transpose()?;

        self.monomial_basis(&mut first)?;
        if let Some(third) = &mut third {
            third.order = first.order;
            device.times_index(&first, third)?;
        }
        self.inverse_transform(&mut first, over_n)?;
        self.write_h_and_make_e(&first, constants, &mut second)?;

        let l = &mut second;
        device.read(Query::L, l)?;
        device.add_columns(key.matrices()[1], key.coefficients(), &first, l)?;
        let mut d = match third {
            Some(third) => third,
            None => {
                self.monomial_basis(&mut first)?;
                device.times_index(&first, &first).map(|()| first)?
            }
        };
        self.inverse_transform(&mut d, over_n)?;
        device.add_columns(task.matrix_c(), &minus_c, &d, l)?;
        device.write(Query::L, l, &self.mark()?)
    }

    /// Fills a vector with M.
    fn monomial_basis(&self, points: &mut Vector) -> Result<()> {
        let key = self.device.task.key();
        self.device.read(Query::H, points)?;
        if key.quotient_form() == abi::QUOTIENT_MONOMIAL {
            return Ok(());
        }
        let shift = F::from_scalar(&key.coset_shift())?;
        self.device.transform(points, self.root, shift.pow_vartime([key.domain() as u64]) - F::ONE)?;
        self.device.times_powers(points, shift)
    }

    /// points = scale·F⁻¹(points).
    fn inverse_transform(&self, points: &mut Vector, scale: F) -> Result<()> {
        self.device.transform(points, self.inverse_root, scale * self.over_n)
    }

    /// Writes Λ as the new H, and turns it into E = θα ∘ Λ + F⁻¹(k·F(α ∘ Λ)).
    fn write_h_and_make_e(&self, lambda: &Vector, constants: Constants, scratch: &mut Vector) -> Result<()> {
        let device = self.device;
        let complete = self.mark()?;
        let second_term = || {
            scratch.order = lambda.order;
            device.times_values(lambda, scratch, &constants.values, F::ONE)?;
            device.transform(scratch, self.root, F::ONE)?;
            device.times_index(scratch, scratch)?;
            self.inverse_transform(scratch, F::ONE)
        };
        device.join(second_term, || device.write(Query::H, lambda, &complete))?;
        constants.differentiate(device.loading)?;
        device.times_values(lambda, lambda, &constants.values, F::from(1 << 32) * self.over_n)?;
        device.add(scratch, lambda)
    }

    /// Marks the end of what is queued.
    fn mark(&self) -> Result<Event> {
        let event = Event::new(&self.device.loading.gpu.context, true)?;
        self.device.loading.stream.record(&event).map(|()| event)
    }
}

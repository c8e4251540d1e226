//! The extension that multiplies one point by many scalars.

use crate::case_run::{CaseError, CaseResult, CaseRun};
use crate::oracle::{mixed_values, seeded};
use ff::{Field, PrimeField};
use group::Curve as _;
use proofrack_groth16::on_curve;
use proofrack_loader::Call;
use proofrack_plugin_api::FixedBase;
use proofrack_plugin_api::curve::{Curve, Point, ScalarField};
use rayon::prelude::*;

pub(super) fn multiples(run: &CaseRun<'_>) -> CaseResult {
    if !run.tested.backend.description().fixed_base {
        return Err(CaseError::Skipped);
    }
    on_curve!(run.curve, C => {
        in_group::<<C as Curve>::G1>(run, false)?;
        in_group::<<C as Curve>::G2>(run, true)
    })
}

fn in_group<P: Point<Scalar: ScalarField>>(run: &CaseRun<'_>, in_g2: bool) -> CaseResult {
    let (zero, one, rng) = (P::Scalar::ZERO, P::Scalar::ONE, &mut seeded(1));
    let powers_of_two = (0..P::Scalar::NUM_BITS).map(|exponent| one.double().pow_vartime([exponent.into()]));
    let edges =
        powers_of_two.flat_map(|power| [power - one, power]).chain([-one]).chain(mixed_values(100, rng));
    let [random, scalar] = [(); 2].map(|()| P::Scalar::random(&mut *rng));
    let mut trials = vec![
        ("the generator", one, edges.collect()),
        ("a point", random, vec![scalar]),
        ("infinity", zero, mixed_values(9, rng)),
    ];
    trials.extend((!run.scope.quick).then(|| ("a point", random, mixed_values(5_000, rng))));
    for (name, logarithm, values) in trials {
        run.begin_trial(format_args!("{} multiples of {name} in G{}", values.len(), 1 + u8::from(in_g2)));
        let base = (P::generator() * logarithm).to_affine();
        let scalars: Vec<_> = values.iter().map(ScalarField::to_scalar).collect();
        let mut out = vec![1; values.len() * P::LIMBS];
        let task = FixedBase {
            curve: run.curve.id(),
            in_g2,
            base: &base.to_limbs(),
            scalars: &scalars,
            out: &mut out,
        };
        let multiplied = run.tested.backend.fixed_base(task, &Call::default());
        multiplied.map_err(|error| run.failed_call("multiply", &error))?;
        let is_wrong = |(limbs, value): (&[u64], &P::Scalar)| limbs != (base * value).to_affine().to_limbs();
        if let Some(index) = out.par_chunks(P::LIMBS).zip(&values).position_first(is_wrong) {
            return Err(run.failure(format_args!("multiple {index} is wrong")));
        }
    }
    Ok(())
}

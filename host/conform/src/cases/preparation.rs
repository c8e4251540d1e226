//! The extension that prepares a key.

use super::VectorSpec;
use crate::case_run::{CaseError, CaseResult, CaseRun};
use crate::oracle::{Basis, Dictionary, Instance, PointPattern, mixed_values, random_row, seeded};
use parking_lot::Mutex;
use proofrack_groth16::on_curve;
use proofrack_loader::{Call, Preparation};
use proofrack_plugin_api::abi::QuotientForm;
use proofrack_plugin_api::curve::{Curve, Point, ScalarField};
use proofrack_plugin_api::extension::{PREPARE, QUOTIENT_PREPARED};
use proofrack_plugin_api::{Matrix, Query};
use rand::Rng;

pub(super) fn queries(run: &CaseRun<'_>) -> CaseResult {
    if !run.tested.plugin.offers(PREPARE) {
        return Err(CaseError::Skipped);
    }
    for form in run.forms().into_iter().filter(|&form| form != QUOTIENT_PREPARED) {
        on_curve!(run.curve, C => specs(run, form).try_for_each(|spec| check::<C>(run, &spec)))?;
    }
    Ok(())
}

/// The domains are small, because each takes n·log n multiplications of points. Equal and opposite points make
/// butterflies double and cancel.
fn specs<F: ScalarField>(run: &CaseRun<'_>, form: QuotientForm) -> impl Iterator<Item = VectorSpec<F>> {
    use PointPattern::{Distinct, Opposite, Repeated, SomeInfinite};
    let small =
        [(1, Distinct), (2, Distinct), (3, Repeated), (3, SomeInfinite), (4, Opposite), (5, Distinct)];
    let large = [(6, Distinct), (9, Distinct), (12, Distinct)].into_iter().filter(|_| !run.scope.quick);
    let sizes =
        small.into_iter().chain(large).filter(|&(log_domain, _)| log_domain <= run.scope.max_log_domain);
    sizes.map(move |(log_domain, points)| VectorSpec {
        basis: Basis { form, root_exponent: if log_domain % 2 == 0 { 1 } else { 11 } },
        points,
        ..VectorSpec::new(
            format_args!("form {form}, a domain of 2^{log_domain}, {points:?}"),
            circuit(log_domain),
        )
    })
}

/// As in real circuits, wire 0 is in many rows of each matrix. No witness needs to satisfy it.
fn circuit<F: ScalarField>(log_domain: u32) -> Instance<F> {
    let (rows, rng) = ((7 << log_domain) / 8, &mut seeded(log_domain as usize));
    let (inputs, wires) = (if log_domain < 4 { 1 } else { 2 }, rows + 3);
    let mut instance = Instance::new(inputs, mixed_values(wires - 1, rng));
    for row in 0..rows {
        instance.constraints.push([(); 3].map(|()| {
            let mut terms = random_row(if row == 2 { wires } else { rng.gen_range(0..4) }, wires, rng);
            terms.extend(random_row(rng.gen_range(0..2), 1, rng));
            terms
        }));
    }
    instance
}

fn check<C: Curve>(run: &CaseRun<'_>, spec: &VectorSpec<C::Scalar>) -> CaseResult {
    run.begin_trial(&spec.name);
    let (key, instance) = (spec.key::<C>(), &spec.instance);
    let right = key.oracle_preparation(instance);
    let mut rows: Vec<_> = instance.constraints.iter().map(|[_, _, c]| c.clone()).collect();
    rows.resize(rows.len() + instance.inputs, Vec::new());
    let mut dictionary = Dictionary::default();
    let (row_offsets, wires, coefficients) = dictionary.compress(&rows);

    let written = Mutex::new(right.each_ref().map(|limbs| vec![0; limbs.len()]));
    let task = Preparation {
        key: key.key.source(None),
        c: Matrix { row_offsets: &row_offsets, wires: &wires, coefficients: &coefficients },
        coefficients: &dictionary.values,
        write_points: &|query, first, limbs| {
            written.lock()[query as usize][first * C::G1::LIMBS..][..limbs.len()].copy_from_slice(limbs);
            Ok(())
        },
        progress: &drop,
    };
    run.tested
        .backend
        .prepare(&task, &Call::default())
        .map_err(|error| run.failed_call("prepare", &error))?;
    for query in [Query::H, Query::L] {
        let (written, right) = (&written.lock()[query as usize], &right[query as usize]);
        if let Some(limb) = written.iter().zip(right).position(|(written, right)| written != right) {
            return Err(
                run.failure(format_args!("point {} of the new {query:?} is wrong", limb / C::G1::LIMBS))
            );
        }
    }
    Ok(())
}

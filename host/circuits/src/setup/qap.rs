//! A circuit's QAP polynomials at one point, computed on the current rayon pool.

use super::{Result, SetupError};
use crate::r1cs::{R1csView, terms};
use ff::BatchInvert;
use parking_lot::Mutex;
use proofrack_groth16::curve::root_of_unity;
use proofrack_plugin_api::Matrix;
use proofrack_plugin_api::curve::ScalarField;
use rayon::prelude::*;

/// The rows, wires or powers of one task: enough to hide an inversion or a lock, and still in the cache.
const TASK_LEN: usize = 4096;

pub(super) const TOO_LARGE: SetupError = SetupError::Circuit("has too many rows for a key on its curve");

pub(super) struct Evaluation<F> {
    /// For each of A, B and C, and each wire, the value of the polynomial that interpolates the wire's column.
    pub(super) columns: [Vec<F>; 3],
    /// n, the size of the domain.
    pub(super) domain: usize,
    /// The vanishing polynomial, xⁿ − 1.
    pub(super) vanishing: F,
}

/// Evaluates at `x`, which is outside the domain, with a row `input × 0 = 0` added for each input.
/// The domain's root of unity is a power of `generator`.
pub(super) fn evaluate<F: ScalarField>(r1cs: R1csView<'_>, x: F, generator: F) -> Result<Evaluation<F>> {
    check(r1cs).map_err(SetupError::Circuit)?;
    let dictionary: Result<Vec<_>, _> = r1cs.coefficients.par_iter().map(F::from_scalar).collect();
    let dictionary =
        dictionary.map_err(|_| SetupError::Circuit("has a coefficient not below the modulus"))?;
    let rows = r1cs.constraints + r1cs.inputs;
    let domain = rows.next_power_of_two();
    let vanishing = x.pow_vartime([domain as u64]) - F::ONE;
    let root = root_of_unity(generator, domain.ilog2()).ok_or(TOO_LARGE)?;
    let basis = lagrange(x, root, vanishing * F::TWO_INV.pow_vartime([domain.ilog2().into()]), rows);
    let (weights, input_weights) = basis.split_at(r1cs.constraints);
    let mut columns = r1cs.matrices.map(|matrix| column_sums(matrix, &dictionary, weights, r1cs.wires));
    columns[0].iter_mut().zip(input_weights).for_each(|(sum, weight)| *sum += weight);
    Ok(Evaluation { columns, domain, vanishing })
}

fn check(r1cs: R1csView<'_>) -> Result<(), &'static str> {
    let require = |holds: bool, message| if holds { Ok(()) } else { Err(message) };
    require((1..=r1cs.wires).contains(&r1cs.inputs), "has no inputs, or more inputs than wires")?;
    require(r1cs.constraints > 0 || r1cs.inputs > 1, "has no constraints and no public inputs")?;
    let size = r1cs.wires.max(r1cs.constraints.saturating_add(r1cs.inputs));
    require(u32::try_from(size).is_ok(), "has 2^32 rows or wires, or more")?;
    r1cs.matrices.into_iter().try_for_each(|matrix| {
        let offsets = matrix.row_offsets.get(..=r1cs.constraints).filter(|offsets| offsets.is_sorted());
        let used = offsets.map(|_| terms(matrix, 0..r1cs.constraints));
        let used = used.and_then(|used| matrix.wires.get(used.clone()).zip(matrix.coefficients.get(used)));
        let (wires, coefficients) = used.ok_or("has row offsets that do not match its terms")?;
        let below = |items: &[u32], limit| items.par_iter().all(|&item| (item as usize) < limit);
        require(below(wires, r1cs.wires), "names a wire that it does not have")?;
        require(below(coefficients, r1cs.coefficients.len()), "names a coefficient that it does not have")
    })
}

fn zeros<F: ScalarField>(count: usize) -> Vec<F> {
    rayon::iter::repeat_n(F::ZERO, count).collect()
}

/// `first`·`ratio`ⁱ, for i below `count`.
pub(super) fn powers<F: ScalarField>(first: F, ratio: F, count: usize) -> Vec<F> {
    let mut powers = zeros(count);
    powers.par_chunks_mut(TASK_LEN).enumerate().for_each(|(task, part)| {
        let mut next = first * ratio.pow_vartime([(task * TASK_LEN) as u64]);
        for power in part {
            *power = next;
            next *= ratio;
        }
    });
    powers
}

/// `factor` / (x·ω⁻ⁱ − 1), for i below `count`. With the factor (xⁿ − 1) / n, these are the Lagrange
/// polynomials at `x`.
pub(super) fn lagrange<F: ScalarField>(x: F, root: F, factor: F, count: usize) -> Vec<F> {
    let mut values = powers(x, root.invert().expect("a root of unity is not zero"), count);
    values.par_chunks_mut(TASK_LEN).for_each(|part| {
        part.iter_mut().for_each(|value| *value -= F::ONE);
        part.iter_mut().batch_invert();
        part.iter_mut().for_each(|value| *value *= factor);
    });
    values
}

/// For each wire, the sum over the rows of its coefficient times the row's weight.
///
/// Any row may name any wire, so the sums are kept in locked shards. A task merges its own terms first,
/// so that it holds each lock once and briefly, even for a wire that every row names.
fn column_sums<F: ScalarField>(matrix: Matrix<'_>, dictionary: &[F], weights: &[F], wires: usize) -> Vec<F> {
    let mut sums = zeros::<F>(wires);
    let shards: Vec<_> = sums.chunks_mut(TASK_LEN).map(Mutex::new).collect();
    weights.par_chunks(TASK_LEN).enumerate().for_each(|(task, weights)| {
        let parts = merged_terms(matrix, dictionary, task * TASK_LEN, weights);
        for run in parts.chunk_by(|left, right| left.0 / TASK_LEN == right.0 / TASK_LEN) {
            let mut shard = shards[run[0].0 / TASK_LEN].lock();
            run.iter().for_each(|(wire, part)| shard[wire % TASK_LEN] += part);
        }
    });
    sums
}

/// What some rows add to each wire that they name, in wire order.
fn merged_terms<F: ScalarField>(
    matrix: Matrix<'_>,
    dictionary: &[F],
    first_row: usize,
    weights: &[F],
) -> Vec<(usize, F)> {
    let mut list = Vec::new();
    for (row, weight) in (first_row..).zip(weights) {
        let term = |term: usize| (matrix.wires[term], matrix.coefficients[term], weight);
        list.extend(terms(matrix, row..row + 1).map(term));
    }
    list.sort_unstable_by_key(|&(wire, ..)| wire);
    let product = |&(_, coefficient, weight): &(u32, u32, &F)| dictionary[coefficient as usize] * weight;
    let runs = list.chunk_by(|left, right| left.0 == right.0);
    runs.map(|run| (run[0].0 as usize, run.iter().map(product).sum())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;
    use blstrs::Scalar as Fr;
    use ff::{Field, PrimeField};

    #[test]
    fn columns_across_many_tasks_equal_the_plain_sums() {
        let r1cs = "dense:14".parse::<Workload>().unwrap().r1cs();
        let (r1cs, x, size) = (r1cs.view(), Fr::from(12345), Fr::from(1 << 14));
        let basis = |row: usize| {
            let root = Fr::ROOT_OF_UNITY.pow_vartime([(row as u64) << (Fr::S - 14)]);
            (x.pow_vartime([1 << 14]) - Fr::ONE) * root * (size * (x - root)).invert().unwrap()
        };
        let mut expected = [(); 3].map(|()| vec![Fr::ZERO; r1cs.wires]);
        (0..r1cs.inputs).for_each(|input| expected[0][input] = basis(r1cs.constraints + input));
        for (row, weight) in (0..r1cs.constraints).map(|row| (row, basis(row))) {
            for (matrix, sums) in r1cs.matrices.into_iter().zip(&mut expected) {
                for term in terms(matrix, row..row + 1) {
                    let coefficient = Fr::from_scalar(&r1cs.coefficients[matrix.coefficients[term] as usize]);
                    sums[matrix.wires[term] as usize] += coefficient.unwrap() * weight;
                }
            }
        }
        assert!(evaluate(r1cs, x, Fr::MULTIPLICATIVE_GENERATOR).unwrap().columns == expected);
    }
}

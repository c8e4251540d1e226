//! Estimates, without a witness, the share of a prepared key's H whose scalars are zero.
//!
//! A scalar is zero where â and b both are. That is so in all padding and on rows with no terms, and otherwise mostly
//! where the wires are bits. So this finds the wires that the circuit forces to be bits, and tries random values.

use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Matrix, Scalar};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::HashMap;

const SAMPLED_ROWS: usize = 1 << 14;

/// No logic gate has more terms than this in a row.
const MAX_GATE_TERMS: usize = 6;

/// circom does not put a wire's own row before those that use it, so one pass may not reach it.
const MAX_PASSES: usize = 8;

/// The share from 0 to 1, for a domain of `domain` rows. `coefficients` is the dictionary of A and B.
pub fn zero_row_share<F: ScalarField>(
    matrices: [Matrix<'_>; 3],
    coefficients: &[Scalar],
    wires: usize,
    domain: usize,
) -> f64 {
    let (bits, [a, b, _]) = (find_bits(matrices, wires), matrices);
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let is_zero = |&row: &usize| {
        let mut values = HashMap::from([(0, F::ONE)]);
        let mut value = |matrix: Matrix<'_>, least_wire: u32| -> F {
            let terms = terms(matrix, row).filter(|&term| matrix.wires[term] >= least_wire);
            terms
                .map(|term| {
                    let wire = matrix.wires[term];
                    let draw =
                        || F::from(if bits[wire as usize] { rng.gen_range(0..2) } else { rng.r#gen() });
                    let coefficient = F::from_scalar(&coefficients[matrix.coefficients[term] as usize]);
                    coefficient.unwrap_or(F::ONE) * *values.entry(wire).or_insert_with(draw)
                })
                .sum()
        };
        value(a, 1) == F::ZERO && value(b, 0) == F::ZERO
    };
    // Circuits repeat themselves, so evenly spaced rows could all be of one kind.
    let rows =
        rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(1), a.rows(), a.rows().min(SAMPLED_ROWS));
    let zero_rows = rows.iter().filter(is_zero).count() as f64 / rows.len() as f64 * a.rows() as f64;
    (zero_rows + (domain - a.rows()) as f64) / domain as f64
}

fn terms(matrix: Matrix<'_>, row: usize) -> std::ops::Range<usize> {
    matrix.row_offsets[row] as usize..matrix.row_offsets[row + 1] as usize
}

/// A wire counts as a bit if a row multiplies it by itself and names no other, or if it is the output of a gate on bits.
fn find_bits(matrices: [Matrix<'_>; 3], wires: usize) -> Vec<bool> {
    let mut bits = vec![false; wires];
    bits[0] = true;
    for _ in 0..MAX_PASSES {
        let mut found = 0;
        for row in 0..matrices[0].rows() {
            let [a, b, c] = matrices.map(|matrix| &matrix.wires[terms(matrix, row)]);
            if [a, b, c].iter().any(|side| side.len() > MAX_GATE_TERMS) || a.is_empty() || b.is_empty() {
                continue;
            }
            let all = || a.iter().chain(b).chain(c);
            let mut unknown = all().filter(|&&wire| !bits[wire as usize]);
            let Some(wire) = unknown.next().filter(|wire| unknown.all(|other| other == *wire)) else {
                continue;
            };
            let is_own_square =
                a.contains(wire) && b.contains(wire) && all().all(|other| [0, *wire].contains(other));
            if is_own_square || !a.contains(wire) && !b.contains(wire) {
                bits[*wire as usize] = true;
                found += 1;
            }
        }
        if found < wires / 100 {
            break;
        }
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;
    use blstrs::Scalar as Fr;
    use ff::Field;

    #[test]
    fn the_estimate_is_near_the_count_for_a_real_witness() {
        for name in ["sha256:16", "dense:10"] {
            let workload: Workload = name.parse().unwrap();
            let (r1cs, domain) = (workload.r1cs(), 1 << workload.log_domain());
            let (r1cs, values) = (r1cs.view(), workload.witness().view().expand::<Fr>().unwrap());
            let dictionary: Vec<_> = r1cs.coefficients.iter().map(|k| Fr::from_scalar(k).unwrap()).collect();
            let ([a, b, _], without_constant) = (r1cs.matrices, [&[Fr::ZERO], &values[1..]].concat());
            let costs = |&row: &usize| {
                [a.row_value(row, &dictionary, &without_constant), b.row_value(row, &dictionary, &values)]
                    != [Fr::ZERO; 2]
            };
            let counted = 1.0 - (0..a.rows()).filter(costs).count() as f64 / domain as f64;
            let estimate = zero_row_share::<Fr>(r1cs.matrices, r1cs.coefficients, r1cs.wires, domain);
            assert!((estimate - counted).abs() < 0.03, "{name}: {estimate} against {counted}");
        }
    }
}

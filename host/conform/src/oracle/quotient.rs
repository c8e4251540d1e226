//! The scalars of the H query, straight from their definition in the ABI.

use super::{Basis, Instance, Row};
use proofrack_plugin_api::abi;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use std::iter::successors;

/// A transform that is shorter than this does not repay a second thread.
const MIN_PARALLEL_LEN: usize = 1 << 10;

pub(super) fn quotient<F: ScalarField>(instance: &Instance<F>, basis: Basis) -> Vec<F> {
    let (n, shift) = (instance.domain(), basis.shift::<F>(instance.domain()));
    let [mut a, b] = instance.prover_rows();
    let values = |rows: &[Row<F>]| -> Vec<F> {
        (0..n).map(|row| rows.get(row).map_or(F::ZERO, |row| instance.evaluate(row))).collect()
    };
    if basis.form == QUOTIENT_PREPARED {
        a.iter_mut().for_each(|row| row.retain(|&(wire, _)| wire != 0));
        let (a, b) = (values(&a), values(&b));
        let [theta_a, theta_b] = [&a, &b].map(|values| theta(values, shift.square()));
        return (0..n).map(|i| theta_a[i] * b[i] + a[i] * theta_b[i]).collect();
    }
    let (a, b) = (values(&a), values(&b));
    let c = a.iter().zip(&b).map(|(a, b)| *a * b).collect();
    // The powers of g are the domain and its coset, interleaved: enough points to determine a·b − c.
    let [a, b, c] = [a, b, c]
        .map(|values| evaluate(&[interpolate(&values, shift.square()), vec![F::ZERO; n]].concat(), shift));
    let difference: Vec<_> = (0..2 * n).map(|index| a[index] * b[index] - c[index]).collect();
    match basis.form {
        // h·(xⁿ − 1) has h for its upper half.
        abi::QUOTIENT_MONOMIAL => interpolate(&difference, shift)[n..2 * n - 1].to_vec(),
        _ => difference.into_iter().skip(1).step_by(2).collect(),
    }
}

/// The values of x·f′(x) at the powers of `root`, from those of f.
pub(super) fn theta<F: ScalarField>(values: &[F], root: F) -> Vec<F> {
    evaluate(&times_index(&interpolate(values, root)), root)
}

pub(super) fn times_index<F: ScalarField>(items: &[F]) -> Vec<F> {
    (0..).zip(items).map(|(k, item)| F::from(k) * item).collect()
}

/// The values at the powers of `root`, from p(x) = even(x²) + x·odd(x²).
pub(super) fn evaluate<F: ScalarField>(coefficients: &[F], root: F) -> Vec<F> {
    match *coefficients {
        [constant] => return vec![constant],
        [even, odd] => return vec![even + odd, even - odd],
        _ => {}
    }
    let half = |parity: usize| {
        evaluate(&coefficients[parity..].iter().copied().step_by(2).collect::<Vec<_>>(), root.square())
    };
    let (even, odd) = if coefficients.len() < MIN_PARALLEL_LEN {
        (half(0), half(1))
    } else {
        rayon::join(|| half(0), || half(1))
    };
    let powers = successors(Some(F::ONE), |x| Some(*x * root)).take(coefficients.len());
    powers.zip(even.iter().zip(&odd).cycle()).map(|(x, (even, odd))| x * odd + even).collect()
}

pub(super) fn interpolate<F: ScalarField>(values: &[F], root: F) -> Vec<F> {
    let size_inverse = F::from(values.len() as u64).invert().unwrap();
    evaluate(values, root.invert().unwrap()).iter().map(|value| size_inverse * value).collect()
}

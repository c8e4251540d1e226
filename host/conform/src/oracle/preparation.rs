//! A key's prepared queries, worked out on the logarithms of its points as the extension defines them.

use super::quotient::{evaluate, interpolate, theta, times_index};
use super::{Basis, Instance};
use proofrack_plugin_api::abi;
use proofrack_plugin_api::curve::ScalarField;
use std::iter::successors;

/// The new H and L. `l` has an item for every wire.
pub(super) fn prepare<F: ScalarField>(
    instance: &Instance<F>,
    basis: Basis,
    h: &[F],
    mut l: Vec<F>,
) -> [Vec<F>; 2] {
    let (n, shift) = (instance.domain(), basis.shift::<F>(instance.domain()));
    let root = shift.square();
    let monomial = match basis.form {
        abi::QUOTIENT_MONOMIAL => [h, &[F::ZERO]].concat(),
        _ => {
            let factors = successors(Some(shift.pow_vartime([n as u64]) - F::ONE), |x| Some(*x * shift));
            factors.zip(evaluate(h, root)).map(|(factor, item)| factor * item).collect()
        }
    };
    let size_inverse = F::from(n as u64).invert().unwrap();
    let scaled: Vec<F> = monomial.iter().map(|item| size_inverse * item).collect();
    let (lambda, d) = (interpolate(&scaled, root), interpolate(&times_index(&scaled), root));

    let mut alpha = vec![F::ZERO; n];
    for (alpha, row) in alpha.iter_mut().zip(&instance.prover_rows()[0]) {
        *alpha = row.iter().filter(|&&(wire, _)| wire == 0).map(|(_, coefficient)| coefficient).sum();
    }
    let weighted: Vec<F> = alpha.iter().zip(&lambda).map(|(alpha, item)| *alpha * item).collect();
    let (theta_alpha, spread) =
        (theta(&alpha, root), interpolate(&times_index(&evaluate(&weighted, root)), root));
    for (row, [_, b, c]) in instance.constraints.iter().enumerate() {
        let e = theta_alpha[row] * lambda[row] + spread[row];
        b.iter().for_each(|&(wire, coefficient)| l[wire] += coefficient * e);
        c.iter().for_each(|&(wire, coefficient)| l[wire] -= coefficient * d[row]);
    }
    [lambda, l]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::quotient::quotient;
    use crate::oracle::{mixed_values, seeded};
    use proofrack_plugin_api::curve::{Bn254, Curve};
    use proofrack_plugin_api::extension::QUOTIENT_PREPARED;

    type F = <Bn254 as Curve>::Scalar;

    #[test]
    fn the_prepared_queries_give_a_satisfying_witness_the_same_sum() {
        let dot = |left: &[F], right: &[F]| left.iter().zip(right).map(|(x, y)| x * y).sum::<F>();
        let basis = Basis::BELLPERSON;
        for constraints in [1, 13, 40] {
            let rng = &mut seeded(constraints);
            let instance = Instance::<F>::random(2, constraints, rng);
            let (h, l) = (mixed_values(instance.domain() - 1, rng), mixed_values(instance.values.len(), rng));
            let plain = dot(&quotient(&instance, basis), &h) + dot(&instance.values, &l);
            let [h, l] = prepare(&instance, basis, &h, l);
            let scalars = quotient(&instance, Basis { form: QUOTIENT_PREPARED, ..basis });
            assert_eq!(dot(&scalars, &h) + dot(&instance.values, &l), plain);
        }
    }
}

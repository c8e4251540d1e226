//! The scalars of the H query, from six forward transforms in natural order.

use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Error, Key, Result, Scalar, abi};
use rayon::prelude::*;

/// The items that share one exponentiation, when each needs its own power.
const CHUNK: usize = 1 << 12;

/// Turns a polynomial's coefficients into its values at ω⁰, ω¹, …
type Transform<'a, F> = &'a dyn Fn(&mut [F]) -> Result<()>;

/// One scalar for each point of H, from the values of a, b and c = a∘b on the domain.
pub(crate) fn scalars<F: ScalarField>(
    key: Key<'_>,
    [mut a, mut b, mut c]: [Vec<F>; 3],
    transform: Transform<'_, F>,
) -> Result<Vec<Scalar>> {
    let (shift, size_inverse) =
        (F::from_scalar(&key.coset_shift())?, F::TWO_INV.pow_vartime([key.log_domain().into()]));
    let move_to_coset = |values: &mut [F]| {
        interpolate(values, transform)?;
        substitute(values, size_inverse, shift);
        transform(values)
    };
    move_to_coset(&mut a)?;
    move_to_coset(&mut b)?;
    a.par_iter_mut().zip(b).for_each(|(a, b)| *a *= b);
    if key.quotient_form() == abi::QUOTIENT_COSET_LAGRANGE {
        move_to_coset(&mut c)?;
        return Ok(differences(a, c, F::ONE));
    }
    // On the coset xⁿ = gⁿ, so a·b interpolates there to c + (gⁿ − 1)·h, and c need not be moved to it.
    let no_coset = || Error::bad_input("the key's coset shift is zero or lies in the domain");
    let invert = |value: F| Option::<F>::from(value.invert()).ok_or_else(no_coset);
    interpolate(&mut a, transform)?;
    substitute(&mut a, F::ONE, invert(shift)?);
    interpolate(&mut c, transform)?;
    a.pop();
    Ok(differences(a, c, size_inverse * invert(shift.pow_vartime([key.domain() as u64]) - F::ONE)?))
}

/// Turns p(ω⁰), p(ω¹), … into the coefficients of n·p. Item i of the transform by 1/ω is item −i of that by ω.
fn interpolate<F>(items: &mut [F], transform: Transform<'_, F>) -> Result<()> {
    transform(items).map(|()| items[1..].reverse())
}

/// Turns the coefficients of p(x) into those of `factor`·p(`shift`·x).
fn substitute<F: ScalarField>(coefficients: &mut [F], factor: F, shift: F) {
    coefficients.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, coefficients)| {
        let mut power = factor * shift.pow_vartime([(chunk * CHUNK) as u64]);
        for coefficient in coefficients {
            *coefficient *= power;
            power *= shift;
        }
    });
}

fn differences<F: ScalarField>(left: Vec<F>, right: Vec<F>, factor: F) -> Vec<Scalar> {
    left.into_par_iter().zip(right).map(|(left, right)| ((left - right) * factor).to_scalar()).collect()
}

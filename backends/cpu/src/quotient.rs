//! The scalars of the H query, in six transforms, or in four for a prepared key.
//!
//! The rows' values arrive as plain integers, and the scalars must leave as plain integers. The limbs of an
//! integer x, read in Montgomery form, stand for x/R. Transforms are linear and keep the factor 1/R, and a
//! product of two values has 1/R². So one extra R in the last constant factor replaces every conversion.

use crate::CheckStop;
use crate::field::{Field, Fp, Prime};
use crate::mapped_array::MappedArray;
use crate::msm::Terms;
use crate::ntt::{self, Domain};
use crate::wires::check_reduced;
use proofrack_plugin_api::abi::{self, QuotientForm};
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Error, Result, Scalar};
use rayon::prelude::*;
use std::iter::successors;

/// The values of one task, in a pass that does little to each.
const TASK: usize = 1 << 11;

type Values<M> = MappedArray<Fp<M, 4>>;

pub(crate) struct Quotient<M> {
    form: QuotientForm,
    domain: Domain<Fp<M, 4>>,
    /// g, g², g⁴, …
    shifts: Vec<Fp<M, 4>>,
    /// Their inverses.
    shift_inverses: Vec<Fp<M, 4>>,
    /// 1/n
    size_inverse: Fp<M, 4>,
    /// 1/(gⁿ − 1)
    vanishing_inverse: Fp<M, 4>,
}

/// One scalar for each point of H.
pub(crate) struct HScalars<M> {
    form: QuotientForm,
    values: Values<M>,
    /// With a prepared key, where many are zero: the index of each that is not, as a point and as a scalar.
    nonzero: Vec<[u32; 2]>,
}

impl<M: Prime<4>> HScalars<M> {
    /// Coefficients stay in bit-reversed order. The last is that of xⁿ⁻¹, which is zero and has no point.
    pub(crate) fn terms(&self) -> Terms<'_> {
        let size = self.values.len();
        let scalars: &[Scalar] = bytemuck::cast_slice(&self.values);
        match self.form {
            abi::QUOTIENT_MONOMIAL => Terms::BitReversed(&scalars[..size - 1], size.ilog2()),
            QUOTIENT_PREPARED => Terms::Indexed(scalars, &self.nonzero),
            _ => Terms::InOrder(scalars),
        }
    }
}

impl<M: Prime<4>> Quotient<M> {
    pub(crate) fn new(form: QuotientForm, log_size: u32, root: &Scalar, shift: &Scalar) -> Result<Self> {
        check_reduced::<M>(&[*root, *shift])?;
        let [root, shift] = [root, shift].map(Fp::<M, 4>::from_plain);
        let size = 1u64 << log_size;
        if root.power(&[size / 2]) != Fp::ZERO - Fp::ONE {
            return Err(Error::bad_input(format!(
                "the key's root of unity does not have order 2^{log_size}"
            )));
        }
        let vanishing = shift.power(&[size]) - Fp::ONE;
        if shift.is_zero() || vanishing.is_zero() {
            return Err(Error::bad_input("the key's coset shift is zero or lies in the domain"));
        }
        let [shifts, shift_inverses] =
            [shift, shift.inverse()].map(|first| ntt::squares(first).take(log_size as usize).collect());
        Ok(Self {
            form,
            shifts,
            shift_inverses,
            size_inverse: (Fp::ONE + Fp::ONE).power(&[log_size.into()]).inverse(),
            vanishing_inverse: vanishing.inverse(),
            domain: Domain::new(log_size, Fp::ONE, root),
        })
    }

    /// Turns the values of p on the domain into those of `factor`·θp, where θp = x·p′(x).
    pub(crate) fn differentiate(&self, values: &mut [Fp<M, 4>], factor: Fp<M, 4>) {
        let steps = successors(Some(factor * self.size_inverse), |&step| Some(step + step));
        self.domain.weigh_by_degree(values, Fp::ZERO, &steps.take(self.shifts.len()).collect::<Vec<_>>());
    }

    /// θa·b + a·θb, in three vectors.
    fn prepared_scalars(&self, a: Values<M>, mut b: Values<M>, stop: CheckStop<'_>) -> Result<HScalars<M>> {
        let mut values = a.duplicate()?;
        self.differentiate(&mut values, Fp::radix());
        values.par_iter_mut().zip(&*b).with_min_len(TASK).for_each(|(value, &b)| *value = *value * b);
        stop()?;
        self.differentiate(&mut b, Fp::radix());
        (&mut *values, &*a, &*b)
            .into_par_iter()
            .with_min_len(TASK)
            .for_each(|(value, &a, &b)| *value = *value + a * b);
        drop((a, b));
        let rows = (0..values.len() as u32).into_par_iter().with_min_len(TASK);
        let nonzero = rows.filter(|&row| !values[row as usize].is_zero()).map(|row| [row, row]).collect();
        Ok(HScalars { form: self.form, values, nonzero })
    }

    /// Takes the values of a and b on the domain, on which c = a∘b. For a prepared key, a lacks wire 0's terms.
    pub(crate) fn scalars(
        &self,
        mut a: Values<M>,
        mut b: Values<M>,
        stop: CheckStop<'_>,
    ) -> Result<HScalars<M>> {
        if self.form == QUOTIENT_PREPARED {
            return self.prepared_scalars(a, b, stop);
        }
        let (domain, monomial) = (&self.domain, self.form == abi::QUOTIENT_MONOMIAL);
        let mut c: Values<M> = MappedArray::zeros(a.len(), "the quotient")?;
        (&mut *c, &*a, &*b).into_par_iter().with_min_len(TASK).for_each(|(c, &a, &b)| *c = a * b);

        let to_coset = |values: &mut [_]| {
            stop().map(|()| domain.evaluate_on_coset(values, self.size_inverse, &self.shifts))
        };
        let (a_moved, b_moved) = rayon::join(|| to_coset(&mut a), || to_coset(&mut b));
        a_moved.and(b_moved)?;
        a.par_iter_mut().zip(&*b).with_min_len(TASK).for_each(|(a, &b)| *a = *a * b);
        drop(b);

        let factor = if monomial {
            // On the coset xⁿ = gⁿ, so a·b interpolates there to c + (gⁿ − 1)·h, and c need not be moved to it.
            stop()?;
            rayon::join(
                || domain.interpolate_shifted(&mut a, Fp::ONE, &self.shift_inverses),
                || domain.interpolate(&mut c),
            );
            Fp::radix() * self.size_inverse * self.vanishing_inverse
        } else {
            to_coset(&mut c)?;
            Fp::radix()
        };
        a.par_iter_mut().zip(&*c).with_min_len(TASK).for_each(|(a, &c)| *a = (*a - c) * factor);
        Ok(HScalars { form: self.form, values: a, nonzero: Vec::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::curves::Bls12Scalar;
    use crate::ntt::tests::{horner, random, root};
    use blstrs::Scalar as Fr;
    use ff::Field as _;
    use proofrack_plugin_api::curve::ScalarField;

    const LOG_SIZE: u32 = 4;
    const SIZE: usize = 1 << LOG_SIZE;

    fn values(polynomial: &[Fr], shift: Fr) -> Vec<Fr> {
        (0..SIZE as u64)
            .map(|index| horner(polynomial, shift * root(LOG_SIZE).pow_vartime([index])))
            .collect()
    }

    fn rows(polynomial: &[Fr]) -> Values<Bls12Scalar> {
        let mut rows = MappedArray::zeros(SIZE, "a test").unwrap();
        let plain =
            values(polynomial, Fr::ONE).into_iter().map(|value| Fp::from_limbs(value.to_scalar().limbs));
        rows.iter_mut().zip(plain).for_each(|(row, value)| *row = value);
        rows
    }

    /// The quotient of the schoolbook product by xⁿ − 1, whose remainder is c.
    fn divide_product(a: &[Fr], b: &[Fr]) -> Vec<Fr> {
        let mut product = [Fr::ZERO; 2 * SIZE];
        (0..SIZE).for_each(|i| (0..SIZE).for_each(|j| product[i + j] += a[i] * b[j]));
        product[SIZE..2 * SIZE - 1].to_vec()
    }

    #[test]
    fn both_forms_agree_with_long_division() {
        let (a, b, shift) = (random(SIZE, 1), random(SIZE, 2), root(LOG_SIZE + 1));
        let h = divide_product(&a, &b);
        let vanishing = shift.pow_vartime([SIZE as u64]) - Fr::ONE;
        let on_coset = values(&h, shift).iter().map(|h| h * vanishing).collect();
        for (form, expected) in [(abi::QUOTIENT_MONOMIAL, h), (abi::QUOTIENT_COSET_LAGRANGE, on_coset)] {
            let quotient = Quotient::new(form, LOG_SIZE, &root(LOG_SIZE).to_scalar(), &shift.to_scalar());
            let scalars = quotient.unwrap().scalars(rows(&a), rows(&b), &|| Ok(())).unwrap();
            let (terms, mut found) = (scalars.terms(), vec![Scalar::default(); expected.len()]);
            (0..terms.len()).for_each(|term| found[terms.point(term) as usize] = *terms.scalar(term));
            assert_eq!(found, expected.iter().map(Fr::to_scalar).collect::<Vec<_>>(), "form {form}");
        }
    }

    #[test]
    fn a_prepared_key_gets_the_derivative_of_the_product_without_its_zeros() {
        // Both polynomials are zero at 1.
        let [a, b] = [1, 2].map(|seed| random(SIZE, seed)).map(|mut polynomial| {
            polynomial[0] = -polynomial[1..].iter().sum::<Fr>();
            polynomial
        });
        let mut derivative = [Fr::ZERO; 2 * SIZE];
        (0..SIZE).for_each(|i| {
            (0..SIZE).for_each(|j| derivative[i + j] += a[i] * b[j] * Fr::from((i + j) as u64))
        });
        let [root, shift] = [root(LOG_SIZE), root(LOG_SIZE + 1)].map(|value| value.to_scalar());
        let quotient = Quotient::new(QUOTIENT_PREPARED, LOG_SIZE, &root, &shift).unwrap();
        let scalars = quotient.scalars(rows(&a), rows(&b), &|| Ok(())).unwrap();
        let terms = scalars.terms();
        let found: Vec<_> = (0..terms.len()).map(|term| (terms.point(term), *terms.scalar(term))).collect();
        let expected = (0..).zip(values(&derivative, Fr::ONE)).map(|(row, value)| (row, value.to_scalar()));
        assert_eq!(found, expected.skip(1).collect::<Vec<_>>());
    }

    #[test]
    fn a_wrong_root_or_shift_is_refused() {
        let error = |root: Fr, shift: Fr| {
            let quotient = Quotient::<Bls12Scalar>::new(
                abi::QUOTIENT_MONOMIAL,
                3,
                &root.to_scalar(),
                &shift.to_scalar(),
            );
            quotient.err().unwrap().to_string()
        };
        assert!(error(root(2), root(4)).contains("root of unity"));
        assert!(error(root(3), root(3)).contains("coset shift"));
        assert!(error(root(3), Fr::ZERO).contains("coset shift"));
    }
}

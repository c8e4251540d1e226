use super::*;
use crate::curves::Bls12Scalar;
use crate::field::{Field as _, Fp};
use crate::packed::{Lanes, PackedField, dispatch};
use blstrs::Scalar as Fr;
use ff::{Field, PrimeField};
use rand::{SeedableRng, rngs::StdRng};

type Element = Fp<Bls12Scalar, 4>;

pub(crate) fn root(log_size: u32) -> Fr {
    Fr::ROOT_OF_UNITY.pow_vartime([1 << (Fr::S - log_size)])
}

pub(crate) fn random(count: usize, seed: u64) -> Vec<Fr> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| Fr::random(&mut rng)).collect()
}

pub(crate) fn horner(coefficients: &[Fr], x: Fr) -> Fr {
    coefficients.iter().rfold(Fr::ZERO, |higher, coefficient| higher * x + coefficient)
}

#[test]
fn the_public_transform_keeps_natural_order() {
    for log_size in [0, 1, 5] {
        let (polynomial, root) = (random(1 << log_size, 2), root(log_size));
        let mut items = polynomial.clone();
        ntt(&mut items, root);
        assert!((0..).zip(items).all(|(i, item)| item == horner(&polynomial, root.pow_vartime([i]))));
    }
}

fn agrees_with_horners_rule<P: Shuffle + PackedField<Element = Element>>(log_size: u32) {
    let (size, own) = (1 << log_size, |value: Fr| Element::from_plain(&value.to_scalar()));
    let domain = Domain::<P>::new(log_size, Fp::ONE, own(root(log_size)));
    let transform = |items: &[Element], steps, weights: Option<&Weights<P>>| {
        let mut packed: Vec<_> = items.chunks(P::LANES).map(P::new).collect();
        domain.transform(&mut packed, steps, weights);
        let (mut items, decode) = (items.to_vec(), P::splat(P::encode(Fp::ONE).inverse()));
        for (item, out) in packed.into_iter().zip(items.chunks_mut(P::LANES)) {
            (item * decode).reduced().scatter(out, |lane| lane, |element| element);
        }
        items
    };
    let (polynomial, factor, shift, n) = (random(size, 1), Fr::from(3), Fr::from(7), Fr::from(size as u64));
    let derivative: Vec<_> = (0..).zip(&polynomial).map(|(degree, k)| Fr::from(degree) * k).collect();
    let shifts = Weights::geometric(log_size, Fp::ONE, own(factor), own(shift));

    let coefficients: Vec<_> = (0..size).map(|index| own(polynomial[position(index, size)])).collect();
    let values = transform(&coefficients, Steps::Evaluate, None);
    let on_coset = transform(&values, Steps::Both, Some(&shifts));
    let derived =
        transform(&values, Steps::Both, Some(&Weights::arithmetic(log_size, Fp::ZERO, own(factor))));
    assert!(
        transform(&values, Steps::Interpolate, None).into_iter().eq(coefficients.iter().map(|&k| k * own(n)))
    );
    assert!(
        transform(&transform(&values, Steps::Interpolate, Some(&shifts)), Steps::Evaluate, None) == on_coset
    );
    for index in (0..size).step_by(size / 100 * 2 + 1) {
        let x = root(log_size).pow_vartime([index as u64]);
        assert_eq!(values[index], own(horner(&polynomial, x)), "2^{log_size}, value {index}");
        assert_eq!(on_coset[index], own(n * factor * horner(&polynomial, shift * x)));
        assert_eq!(derived[index], own(n * factor * horner(&derivative, x)));
    }
}

#[test]
fn transforms_agree_with_horners_rule_on_a_coset_and_for_the_derivative() {
    [1, 2, 3].into_iter().for_each(agrees_with_horners_rule::<Single<Element>>);
    for (lanes, log_size) in
        Lanes::both().into_iter().flat_map(|lanes| [6, 7, 11, 13].map(|log| (lanes, log)))
    {
        dispatch!(lanes, agrees_with_horners_rule::<Element>(log_size));
    }
}

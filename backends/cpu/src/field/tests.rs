use super::montgomery::{minus_inverse, portable, with_adx};
use super::*;
use crate::curves::{Bls12Base, Bls12Scalar, Bn254Base, Bn254Scalar};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::iter::successors;

/// Elements whose limbs are at their extremes, and then random ones.
pub(crate) fn samples<M: Prime<N>, const N: usize>() -> Vec<Fp<M, N>> {
    let mut rng = StdRng::seed_from_u64(1);
    let unit = Fp::from_limbs(std::array::from_fn(|limb| u64::from(limb == 0)));
    let mut draw = |extreme: bool| {
        let limb = |limb: usize| {
            let value = if extreme { u64::from(rng.r#gen::<bool>()).wrapping_neg() } else { rng.r#gen() };
            if limb == N - 1 { value.min(M::P[limb] - 1) } else { value }
        };
        Fp::from_limbs(std::array::from_fn(limb))
    };
    let drawn: Vec<_> = (0..20).map(|index| draw(index < 10)).collect();
    [vec![Fp::ZERO, Fp::ONE, unit, Fp::ZERO - unit], drawn].concat()
}

/// The same element, with limbs that are not reduced.
pub(crate) fn plus_modulus<M: Prime<N>, const N: usize>(element: Fp<M, N>) -> Fp<M, N> {
    Fp::from_limbs(limbs::add(&element.0, &M::P))
}

/// Montgomery's product a bit at a time, by additions alone: (left·right/R)·R = left·right.
fn is_product<M: Prime<N>, const N: usize>(product: Fp<M, N>, left: Fp<M, N>, right: Fp<M, N>) -> bool {
    let bits = (0..64 * N).rev().map(|bit| right.0[bit / 64] >> (bit % 64) & 1 == 1);
    let expected = bits.fold(Fp::ZERO, |sum, bit| sum + sum + left.keep_if(bit));
    product.is_reduced() && (0..64 * N).fold(product, |value, _| value + value) == expected
}

fn obeys_the_laws<M: Prime<N>, const N: usize>() {
    let samples = samples::<M, N>();
    assert!(!Fp::<M, N>::from_limbs(M::P).is_reduced());
    for &a in &samples {
        assert_eq!(
            [a * Fp::ONE, a.square(), a.negate_if(true) + a, a.negate_if(false)],
            [a, a * a, Fp::ZERO, a]
        );
        assert!(a.is_zero() || a * a.inverse() == Fp::ONE);
        for &b in &samples {
            assert!(is_product(a * b, a, b), "{a:?}, {b:?}");
            assert!((a + b).is_reduced() && (a - b).is_reduced() && a + b - b == a);
        }
    }
}

#[test]
fn each_prime_field_agrees_with_repeated_addition() {
    obeys_the_laws::<Bls12Base, 6>();
    obeys_the_laws::<Bls12Scalar, 4>();
    obeys_the_laws::<Bn254Base, 4>();
    obeys_the_laws::<Bn254Scalar, 4>();
}

/// Powers of two and their neighbours take the fewest steps and the most.
fn inverts<M: Prime<N>, const N: usize>() {
    let unit = Fp::<M, N>::from_limbs(std::array::from_fn(|limb| u64::from(limb == 0)));
    let powers = successors(Some(unit), |&power| Some(power + power)).take(64 * N);
    let near = powers.flat_map(|power| [power, power - unit, power + unit, Fp::ZERO - power]);
    let spread = successors(samples().pop(), |value: &Fp<M, N>| Some(value.square() + unit)).take(2000);
    for value in near.chain(spread).filter(|value| !value.is_zero()) {
        assert!(value.inverse().is_reduced() && value * value.inverse() == Fp::ONE, "{value:?}");
    }
    assert_eq!(Fp::<M, N>::ZERO.inverse(), Fp::ZERO);
}

#[test]
fn an_element_times_its_inverse_is_one() {
    inverts::<Bls12Base, 6>();
    inverts::<Bls12Scalar, 4>();
    inverts::<Bn254Base, 4>();
    inverts::<Bn254Scalar, 4>();
}

fn multiplies_without_adx<M: Prime<4>>() {
    let (samples, inverse) = (samples::<M, 4>(), minus_inverse(M::P[0]));
    for (a, b) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
        let sum = portable(&a.0, &b.0, &M::P, inverse);
        assert!(is_product(Fp::from_limbs(limbs::subtract_modulo(&sum, &M::P, &M::P)), *a, *b));
        assert!(with_adx(&a.0, &b.0, &M::P, inverse).is_none_or(|other| other == sum));
    }
}

#[test]
fn the_portable_product_is_right_and_equals_the_one_with_adx() {
    multiplies_without_adx::<Bls12Scalar>();
    multiplies_without_adx::<Bn254Base>();
    multiplies_without_adx::<Bn254Scalar>();
}

fn multiplies_as_complex_numbers<M: Prime<N>, const N: usize>() {
    for four in samples::<M, N>().windows(4) {
        let [a, b, c, d] = four.try_into().unwrap();
        assert_eq!(Fp2(a, b) * Fp2(c, d), Fp2(a * c - b * d, a * d + b * c));
        assert_eq!(Fp2(a, b).square(), Fp2(a, b) * Fp2(a, b));
        assert!(Fp2(a, b).is_zero() || Fp2(a, b) * Fp2(a, b).inverse() == Fp2::ONE);
    }
}

#[test]
fn each_extension_agrees_with_the_schoolbook_product() {
    multiplies_as_complex_numbers::<Bls12Base, 6>();
    multiplies_as_complex_numbers::<Bn254Base, 4>();
}

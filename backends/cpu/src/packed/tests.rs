use super::*;
use crate::curves::{Bls12Base, Bls12Scalar, Bn254Base, Bn254Scalar};
use crate::field::tests::{plus_modulus, samples};
use rand::{Rng, SeedableRng, rngs::StdRng};

/// Stored elements, below 2p: at the edges of the words, of the limbs of 52 bits, and of p and 2p.
fn stored_samples<M: Prime<N>, const N: usize>() -> Vec<Fp<M, N>> {
    let bit =
        |bit: usize| Fp::from_limbs(std::array::from_fn(|word| u64::from(word == bit / 64) << (bit % 64)));
    let edges = (52..64 * N - 4)
        .step_by(52)
        .flat_map(|edge| [bit(edge), bit(edge) - bit(0), bit(edge) - bit(edge - 52)]);
    let reduced = edges.flat_map(|edge| [edge, Fp::ZERO - edge]).chain(samples());
    reduced.flat_map(|element| [element, plus_modulus(element)]).collect()
}

/// Pairs of samples, eight at a time. `is_loose` says that an element's limbs are below 2p.
fn agrees_with_one_lane<P: PackedField<Element: Packable>>(
    samples: &[P::Element],
    is_loose: &dyn Fn(P::Element) -> bool,
) {
    let value = |stored: P::Element| stored.reduced() * P::Element::RADIX_RATIO[1];
    let unpack = |packed: P| {
        let mut stored = [P::Element::ZERO; 8];
        packed.scatter(&mut stored, |lane| lane, |element| element);
        stored
    };
    let pairs: Vec<_> = samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))).collect();
    let mut rng = StdRng::seed_from_u64(1);
    let (groups, rest) = pairs.as_chunks::<8>();
    for group in groups.iter().chain(pairs.last_chunk().filter(|_| !rest.is_empty())) {
        let (a, b, mask) =
            (P::gather(|lane| group[lane].0), P::gather(|lane| group[lane].1), rng.r#gen::<Mask>());
        let check = |name: &str, packed: P, expected: &dyn Fn(P::Element, P::Element, bool) -> P::Element| {
            let (stored, reduced, zeros) = (unpack(packed), unpack(packed.reduced()), packed.zero_lanes());
            for (lane, &(&a, &b)) in group.iter().enumerate() {
                let expected = expected(value(a), value(b), mask >> lane & 1 == 1);
                assert!(is_loose(stored[lane]), "{name} of {a:?} and {b:?}");
                assert_eq!(reduced[lane], P::encode(expected), "{name} of {a:?} and {b:?}");
                assert_eq!(zeros >> lane & 1 == 1, expected.is_zero(), "{name} of {a:?} and {b:?}");
            }
        };
        check("sum", a + b, &|a, b, _| a + b);
        check("difference", a - b, &|a, b, _| a - b);
        check("product", a * b, &|a, b, _| a * b);
        check("square", b.square(), &|_, b, _| b.square());
        check("negative", b.negate(mask), &|_, b, set| b.negate_if(set));
        check("choice", a.replace(mask, b), &|a, b, set| if set { b } else { a });
        let nonzero = b.replace(b.zero_lanes(), P::splat(P::Element::ONE));
        if mask < 8 {
            check("inverse", nonzero.inverse(), &|_, b, _| {
                if b.is_zero() { P::Element::ONE } else { b.inverse() }
            });
        }
    }
}

fn prime_field_agrees<M: Prime<N>, const N: usize>()
where
    Fp<M, N>: Packable,
{
    let is_loose = &|stored: Fp<M, N>| stored.reduced().is_reduced();
    let [_, eight] = Lanes::both();
    assert_eq!(Fp::<M, N>::RADIX_RATIO[0] * Fp::RADIX_RATIO[1], Fp::ONE);
    dispatch!(eight, agrees_with_one_lane::<Fp<M, N>>(&stored_samples(), is_loose));
}

#[test]
fn eight_lanes_of_each_prime_field_agree_with_one() {
    prime_field_agrees::<Bls12Base, 6>();
    prime_field_agrees::<Bls12Scalar, 4>();
    prime_field_agrees::<Bn254Base, 4>();
    prime_field_agrees::<Bn254Scalar, 4>();
}

fn hashing_steps_are_right<P: PackedPrime<Element = Fp<M, 4>>, M: Prime<4>>(stored: &[Fp<M, 4>]) {
    let plain = |packed: P| {
        let mut lanes = [Fp::ZERO; 8];
        packed.plain().scatter(&mut lanes, |lane| lane, |element| element);
        lanes[P::LANES - 1].0
    };
    let value = |stored: Fp<M, 4>| stored.reduced() * P::encode(Fp::ONE).inverse();
    // The limbs of these weights are the samples', with either number of lanes.
    let weight_ratio = Single::<Fp<M, 4>>::weight(Fp::ONE).0;
    let weights = samples().into_iter().flat_map(|limbs| [value(limbs), limbs * weight_ratio.inverse()]);
    for weight in weights {
        for (&stored, terms) in stored.iter().flat_map(|stored| [(stored, 1), (stored, MAX_DOT_TERMS)]) {
            let packed = P::gather(|_| &stored);
            let dot = P::dot(&vec![packed; terms], &vec![P::weight(weight); terms]);
            let expected = value(stored) * weight * Fp::from_integer(terms);
            assert_eq!(plain(packed), value(stored).to_plain().limbs);
            // A difference is right only if the sum was below 2p.
            assert_eq!(plain(P::splat(Fp::ZERO) - dot), (Fp::ZERO - expected).to_plain().limbs);
        }
    }
}

#[test]
fn the_longest_sums_of_the_largest_products_are_right() {
    fn with_eight<P: PackedPrime<Element = Fp<Bls12Scalar, 4>>>() {
        hashing_steps_are_right::<P, _>(&stored_samples());
    }
    hashing_steps_are_right::<Single<_>, Bls12Scalar>(&samples());
    dispatch!(Lanes::both()[1], with_eight::<Fp<Bls12Scalar, 4>>());
}

fn extension_agrees<M: Prime<N>, const N: usize>()
where
    Fp2<M, N>: Packable,
{
    let (parts, mut rng) = (stored_samples::<M, N>(), StdRng::seed_from_u64(2));
    let largest = plus_modulus(Fp::ZERO - Fp::from_limbs(std::array::from_fn(|word| u64::from(word == 0))));
    let extremes = [Fp::ZERO, plus_modulus(Fp::ZERO), largest];
    let mut samples: Vec<_> = extremes.iter().flat_map(|&a| extremes.map(|b| Fp2(a, b))).collect();
    samples.extend(parts.iter().step_by(2).map(|&part| Fp2(part, parts[rng.gen_range(0..parts.len())])));
    let is_loose = &|Fp2(a, b): Fp2<M, N>| a.reduced().is_reduced() && b.reduced().is_reduced();
    let [_, eight] = Lanes::both();
    dispatch!(eight, agrees_with_one_lane::<Fp2<M, N>>(&samples, is_loose));
}

#[test]
fn eight_lanes_of_each_extension_agree_with_one() {
    extension_agrees::<Bls12Base, 6>();
    extension_agrees::<Bn254Base, 4>();
}

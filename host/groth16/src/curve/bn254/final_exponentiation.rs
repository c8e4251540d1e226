//! The final exponentiation of a product of Miller loops. It takes a quarter fewer field multiplications than
//! halo2curves' version.
//!
//! The exponent is that of Fuentes-Castañeda, Knapp and Rodríguez-Henríquez: the usual one times 2x(6x² + 3x + 1).
//! That factor is prime to r, so the same values go to 1. snarkjs has this exponent too.

use ff::Field;
use halo2curves::bn256::{BN_X, Fq12};
use halo2curves::ff_ext::ExtField;

pub fn is_one(product: Fq12) -> bool {
    apply(product) == Some(Fq12::ONE)
}

/// `None` for 0.
pub fn apply(product: Fq12) -> Option<Fq12> {
    let inverse = Option::<Fq12>::from(product.invert())?;
    let unitary = conjugate(product) * inverse;
    // Each name from here on gives the power of `base` that it holds.
    let base = frobenius(unitary, 2) * unitary;
    let two_x = square(power_x(base));
    let six_x = square(two_x) * two_x;
    let six_xx = power_x(six_x);
    // In base p, the exponent has the digits a + 6x² + 1, b, a and b − 1.
    let a = power_x(square(six_xx)) * six_xx * six_x;
    let b = a * conjugate(two_x);
    Some(a * six_xx * base * frobenius(b, 1) * frobenius(a, 2) * frobenius(b * conjugate(base), 3))
}

/// In the cyclotomic subgroup, this is the inverse.
fn conjugate(mut value: Fq12) -> Fq12 {
    value.conjugate();
    value
}

fn frobenius(mut value: Fq12, times: usize) -> Fq12 {
    value.frobenius_map(times);
    value
}

/// Only for the cyclotomic subgroup.
fn square(mut value: Fq12) -> Fq12 {
    value.cyclotomic_square();
    value
}

/// The power by the curve's parameter, in the cyclotomic subgroup.
fn power_x(base: Fq12) -> Fq12 {
    let (step, mut odd_powers) = (square(base), [base; 4]);
    for index in 1..4 {
        odd_powers[index] = odd_powers[index - 1] * step;
    }
    power(&odd_powers, BN_X)
}

/// A positive power by signed windows (wNAF), given the base to the powers 1, 3, 5 and 7.
fn power(odd_powers: &[Fq12; 4], exponent: u64) -> Fq12 {
    match exponent % 16 {
        digit if digit % 2 == 0 => square(power(odd_powers, exponent / 2)),
        _ if exponent < 8 => odd_powers[exponent as usize / 2],
        digit @ ..8 => power(odd_powers, exponent - digit) * odd_powers[digit as usize / 2],
        digit => power(odd_powers, exponent + 16 - digit) * conjugate(odd_powers[(16 - digit) as usize / 2]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use group::{Curve, Group};
    use halo2curves::bn256::{Fr, G1, G2, multi_miller_loop};
    use pairing::MillerLoopResult;
    use rand::{SeedableRng, rngs::StdRng};

    #[test]
    fn it_agrees_with_the_plain_final_exponentiation() {
        let mut rng = StdRng::seed_from_u64(2);
        let miller = |left: Fr, right: Fr| {
            multi_miller_loop(&[(
                &(G1::generator() * left).to_affine(),
                &(G2::generator() * right).to_affine(),
            )])
        };
        for _ in 0..4 {
            let (a, b, any) = (Fr::random(&mut rng), Fr::random(&mut rng), Fq12::random(&mut rng));
            let r_th_power =
                any.pow_vartime(bytemuck::pod_read_unaligned::<[u64; 4]>(&(-Fr::ONE).to_bytes())) * any;
            let cases = [
                (miller(a, b) * miller(-a * b, Fr::ONE), true),
                (miller(a, b) * miller(Fr::ONE - a * b, Fr::ONE), false),
                (r_th_power, true),
                (any, false),
            ];
            for (value, expected) in cases {
                assert_eq!(bool::from(value.final_exponentiation().is_identity()), expected);
                assert_eq!(is_one(value), expected);
            }
        }
        assert!(is_one(Fq12::ONE) && !is_one(Fq12::ZERO));
    }
}

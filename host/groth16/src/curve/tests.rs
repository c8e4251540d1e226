use super::*;
use group::{Curve as _, GroupEncoding};

fn refuses_bad_limbs<P: CheckedPoint>() {
    let point = (P::generator() * P::Scalar::from(3)).to_affine();
    let good = point.to_limbs();
    for point in [point, P::identity()] {
        assert_eq!(P::from_untrusted_limbs(&point.to_limbs()), Ok(point));
        assert_eq!(P::from_big_endian(&point.to_big_endian()), Ok(point));
    }
    let mut moved = good.clone();
    moved[0] ^= 1;
    let unreduced = (0..P::LIMBS).step_by(P::BASE_MODULUS.len()).map(|first| {
        let (mut limbs, mut carry) = (good.clone(), 0);
        for (limb, &add) in limbs[first..].iter_mut().zip(P::BASE_MODULUS) {
            let sum = u128::from(*limb) + u128::from(add) + carry;
            (*limb, carry) = (sum as u64, sum >> 64);
        }
        limbs
    });
    for limbs in unreduced.chain([moved, good[1..].into()]) {
        assert_eq!(P::from_untrusted_limbs(&limbs), Err(PointError::OffCurve));
    }
}

#[test]
fn limbs_off_the_curve_or_unreduced_are_refused() {
    for curve in CurveKind::ALL {
        on_curve!(curve, C => refuses_bad_limbs::<<C as Curve>::G1>());
        on_curve!(curve, C => refuses_bad_limbs::<<C as Curve>::G2>());
    }
}

/// The point of the curve with the first x that has one, in a family of compressed encodings.
fn stray_point<P: CheckedPoint>() -> P {
    let candidate = |byte| {
        let mut repr = P::generator().to_bytes();
        repr.as_mut()[10] ^= byte;
        Option::from(<P as GroupEncoding>::from_bytes_unchecked(&repr))
    };
    (1..=u8::MAX).find_map(candidate).unwrap()
}

fn tells_the_subgroup<P: CheckedPoint>() {
    let stray = P::from_untrusted_limbs(&stray_point::<P>().to_limbs()).unwrap();
    assert_eq!(stray.in_subgroup(), Err(PointError::OutsideSubgroup));
    assert!(P::generator().in_subgroup().is_ok() && P::identity().in_subgroup().is_ok());
}

#[test]
fn a_point_outside_its_subgroup_is_found_in_each_group_that_has_a_cofactor() {
    tells_the_subgroup::<<Bls12 as Curve>::G1>();
    tells_the_subgroup::<<Bls12 as Curve>::G2>();
    tells_the_subgroup::<<Bn254 as Curve>::G2>();
}

#[test]
fn roots_from_the_fields_generator_are_the_fields_own() {
    type F = <Bls12 as Curve>::Scalar;
    let root = |log_order| root_of_unity(F::MULTIPLICATIVE_GENERATOR, log_order);
    assert_eq!([root(1), root(32), root(33)], [Some(-F::ONE), Some(F::ROOT_OF_UNITY), None]);
}

//! Conversions between the ABI's encodings and the types of the `ff` and `group` crates.

#[cfg(feature = "bls12-381")]
mod bls12_381;
#[cfg(feature = "bn254")]
mod bn254;

#[cfg(feature = "bls12-381")]
pub use blstrs::Bls12;
#[cfg(feature = "bn254")]
pub use bn254::Bn254;

use crate::abi::{self, CurveId, Scalar};
use crate::{Error, Result};
use ff::PrimeField;
use group::prime::PrimeCurveAffine;

/// The 64-bit limbs of one base field element, or `None` for a curve that this version does not know.
/// A G1 point has twice as many, and a G2 point four times.
pub fn base_field_limbs(curve: CurveId) -> Option<usize> {
    match curve {
        abi::CURVE_BLS12_381 => Some(6),
        abi::CURVE_BN254 => Some(4),
        _ => None,
    }
}

/// A curve, as the types that compute on it. Code that is generic over this serves every curve.
pub trait Curve: Send + Sync + 'static {
    /// The curve's number in the ABI.
    const ID: CurveId;
    /// The scalar field.
    type Scalar: ScalarField;
    /// An affine point of G1.
    type G1: Point<Scalar = Self::Scalar>;
    /// An affine point of G2.
    type G2: Point<Scalar = Self::Scalar>;
}

/// A prime field whose representation is 32 little-endian bytes.
pub trait ScalarField: PrimeField {
    /// Reads a plain integer, and refuses one at or above the modulus.
    fn from_scalar(scalar: &Scalar) -> Result<Self> {
        let mut repr = Self::Repr::default();
        for (bytes, limb) in repr.as_mut().chunks_exact_mut(8).zip(scalar.limbs) {
            bytes.copy_from_slice(&limb.to_le_bytes());
        }
        Self::from_repr_vartime(repr).ok_or_else(|| Error::bad_input("a scalar is not below the modulus"))
    }

    /// The plain integer.
    fn to_scalar(&self) -> Scalar {
        let repr = self.to_repr();
        let (words, _) = repr.as_ref().as_chunks::<8>();
        Scalar { limbs: std::array::from_fn(|limb| u64::from_le_bytes(words[limb])) }
    }
}

/// An affine point with the ABI's encoding. Each method panics on a slice of the wrong length.
pub trait Point: PrimeCurveAffine {
    /// The curve's number in the ABI.
    const CURVE: CurveId;

    /// The limbs of one point.
    const LIMBS: usize;

    /// Reads a point with no checks: it may be off the curve, or have unreduced coordinates.
    fn from_limbs(limbs: &[u64]) -> Self;

    /// Reads X, Y and Z, for the point (X/Z², Y/Z³), with no checks. Z is 0 for infinity.
    fn from_jacobian_limbs(limbs: &[u64]) -> Self::Curve;

    /// Writes the point.
    fn write_limbs(&self, limbs: &mut [u64]);

    /// The point's limbs.
    fn to_limbs(&self) -> Vec<u64> {
        let mut limbs = vec![0; Self::LIMBS];
        self.write_limbs(&mut limbs);
        limbs
    }
}

#[cfg(all(test, feature = "bls12-381", feature = "bn254"))]
mod tests {
    use super::*;
    use ff::Field;
    use group::{Curve as _, Group};

    fn survives<P: Point>() {
        let point = (P::generator() * P::Scalar::from(5)).to_affine();
        assert_eq!(P::from_limbs(&point.to_limbs()), point);
        assert_eq!(P::identity().to_limbs(), vec![0; P::LIMBS]);
        assert_eq!(P::from_jacobian_limbs(&vec![0; P::LIMBS / 2 * 3]) + point, point.to_curve());
        assert_eq!(P::from_jacobian_limbs(&vec![0; P::LIMBS / 2 * 3]), P::Curve::identity());
    }

    #[test]
    fn points_survive_their_encoding_and_infinity_is_all_zeros() {
        survives::<<Bls12 as Curve>::G1>();
        survives::<<Bls12 as Curve>::G2>();
        survives::<<Bn254 as Curve>::G1>();
        survives::<<Bn254 as Curve>::G2>();
    }

    fn is_plain<F: ScalarField>() {
        assert_eq!(F::from(7).to_scalar().limbs, [7, 0, 0, 0]);
        let mut top = (-<F as Field>::ONE).to_scalar();
        assert_eq!(F::from_scalar(&top), Ok(-F::ONE));
        top.limbs[0] += 1;
        assert!(F::from_scalar(&top).is_err());
    }

    #[test]
    fn scalars_are_plain_integers_below_the_modulus() {
        is_plain::<<Bls12 as Curve>::Scalar>();
        is_plain::<<Bn254 as Curve>::Scalar>();
    }
}

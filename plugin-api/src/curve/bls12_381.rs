//! BLS12-381, on blstrs.

use super::{Curve, CurveId, Point, ScalarField, abi};
use blstrs::{Bls12, G1Affine, G1Projective, G2Affine, G2Projective};
use group::{Group, prime::PrimeCurveAffine};

impl Curve for Bls12 {
    const ID: CurveId = abi::CURVE_BLS12_381;
    type Scalar = blstrs::Scalar;
    type G1 = G1Affine;
    type G2 = G2Affine;
}

impl ScalarField for blstrs::Scalar {}

/// blst keeps its coordinates in the ABI's encoding, so a conversion is a copy.
fn fill<const N: usize>(elements: [&mut [u64; 6]; N], limbs: &[u64]) {
    assert_eq!(limbs.len(), 6 * N, "wrong number of limbs for a point");
    elements.into_iter().zip(limbs.chunks_exact(6)).for_each(|(to, from)| to.copy_from_slice(from));
}

impl Point for G1Affine {
    const CURVE: CurveId = abi::CURVE_BLS12_381;
    const LIMBS: usize = 12;

    fn from_limbs(limbs: &[u64]) -> Self {
        let mut point = Self::identity();
        let raw = point.as_mut();
        fill([&mut raw.x.l, &mut raw.y.l], limbs);
        point
    }

    fn from_jacobian_limbs(limbs: &[u64]) -> G1Projective {
        let mut point = G1Projective::identity();
        let raw = point.as_mut();
        fill([&mut raw.x.l, &mut raw.y.l, &mut raw.z.l], limbs);
        point
    }

    fn write_limbs(&self, limbs: &mut [u64]) {
        let raw = self.as_ref();
        limbs.copy_from_slice([raw.x.l, raw.y.l].as_flattened());
    }
}

impl Point for G2Affine {
    const CURVE: CurveId = abi::CURVE_BLS12_381;
    const LIMBS: usize = 24;

    fn from_limbs(limbs: &[u64]) -> Self {
        let mut point = Self::identity();
        let raw = point.as_mut();
        let ([x0, x1], [y0, y1]) = (&mut raw.x.fp, &mut raw.y.fp);
        fill([&mut x0.l, &mut x1.l, &mut y0.l, &mut y1.l], limbs);
        point
    }

    fn from_jacobian_limbs(limbs: &[u64]) -> G2Projective {
        let mut point = G2Projective::identity();
        let raw = point.as_mut();
        let ([x0, x1], [y0, y1], [z0, z1]) = (&mut raw.x.fp, &mut raw.y.fp, &mut raw.z.fp);
        fill([&mut x0.l, &mut x1.l, &mut y0.l, &mut y1.l, &mut z0.l, &mut z1.l], limbs);
        point
    }

    fn write_limbs(&self, limbs: &mut [u64]) {
        let (x, y) = (self.as_ref().x.fp, self.as_ref().y.fp);
        limbs.copy_from_slice([x[0].l, x[1].l, y[0].l, y[1].l].as_flattened());
    }
}

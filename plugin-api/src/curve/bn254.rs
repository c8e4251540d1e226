//! BN254, on halo2curves. It keeps field elements in the ABI's encoding, so a conversion is a copy.

use super::{Curve, CurveId, Point, ScalarField, abi};
use ff::Field;
use group::Group;
use halo2curves::bn256::{Fq, Fq2, Fr, G1, G1Affine, G2, G2Affine};

/// BN254, which Ethereum calls alt_bn128 and circom bn128.
pub type Bn254 = halo2curves::bn256::Bn256;

impl Curve for Bn254 {
    const ID: CurveId = abi::CURVE_BN254;
    type Scalar = Fr;
    type G1 = G1Affine;
    type G2 = G2Affine;
}

impl ScalarField for Fr {}

#[inline]
fn elements<const N: usize>(limbs: &[u64]) -> [Fq; N] {
    assert_eq!(limbs.len(), 4 * N, "wrong number of limbs for a point");
    std::array::from_fn(|index| Fq(limbs.as_chunks().0[index]))
}

/// halo2curves' projective point is (X/Z, Y/Z), and its formulas need Y ≠ 0 at infinity.
fn homogeneous<F: Field>(x: F, y: F, z: F) -> Option<[F; 3]> {
    (z != F::ZERO).then(|| [x * z, y, z.cube()])
}

impl Point for G1Affine {
    const CURVE: CurveId = abi::CURVE_BN254;
    const LIMBS: usize = 8;

    #[inline]
    fn from_limbs(limbs: &[u64]) -> Self {
        let [x, y] = elements(limbs);
        Self { x, y }
    }

    fn from_jacobian_limbs(limbs: &[u64]) -> G1 {
        let [x, y, z] = elements(limbs);
        homogeneous(x, y, z).map_or_else(G1::identity, |[x, y, z]| G1 { x, y, z })
    }

    #[inline]
    fn write_limbs(&self, limbs: &mut [u64]) {
        limbs.copy_from_slice([self.x.0, self.y.0].as_flattened());
    }
}

impl Point for G2Affine {
    const CURVE: CurveId = abi::CURVE_BN254;
    const LIMBS: usize = 16;

    #[inline]
    fn from_limbs(limbs: &[u64]) -> Self {
        let [x0, x1, y0, y1] = elements(limbs);
        Self { x: Fq2::new(x0, x1), y: Fq2::new(y0, y1) }
    }

    fn from_jacobian_limbs(limbs: &[u64]) -> G2 {
        let [x0, x1, y0, y1, z0, z1] = elements(limbs);
        homogeneous(Fq2::new(x0, x1), Fq2::new(y0, y1), Fq2::new(z0, z1))
            .map_or_else(G2::identity, |[x, y, z]| G2 { x, y, z })
    }

    #[inline]
    fn write_limbs(&self, limbs: &mut [u64]) {
        let Self { x, y } = self;
        limbs.copy_from_slice([x.c0().0, x.c1().0, y.c0().0, y.c1().0].as_flattened());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coordinates_are_in_montgomery_form() {
        // The generator's x is 1, so its limbs are 2²⁵⁶ mod p.
        let r = [0xd35d_438d_c58f_0d9d, 0x0a78_eb28_f5c7_0b3d, 0x666e_a36f_7879_462c, 0x0e0a_77c1_9a07_df2f];
        assert_eq!(G1Affine::generator().to_limbs()[..4], r);
    }

    #[test]
    fn jacobian_coordinates_are_divided_by_the_square_and_the_cube() {
        let (G1Affine { x, y }, z) = (G1Affine::generator(), Fq::from(9));
        let limbs = [x * z.square(), y * z.cube(), z].map(|element| element.0);
        assert_eq!(G1Affine::from_jacobian_limbs(limbs.as_flattened()), G1::generator());

        let (G2Affine { x, y }, z) = (G2Affine::generator(), Fq2::new(z, Fq::ONE));
        let limbs = [x * z.square(), y * z.cube(), z].map(|element| [element.c0().0, element.c1().0]);
        assert_eq!(G2Affine::from_jacobian_limbs(limbs.as_flattened().as_flattened()), G2::generator());
    }
}

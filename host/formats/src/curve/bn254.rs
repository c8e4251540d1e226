//! BN254, on halo2curves. Big-endian points are those of Ethereum's precompiles: infinity is all zeros.

use super::{Bn254, CheckedPoint, CurveKind, Flaw, Miller, Pairing};
use ff::Field;
use group::Group;
use group::cofactor::CofactorGroup;
use halo2curves::CurveAffine;
use halo2curves::bn256::{BN_X, Fq, Fq2, Fr, G1Affine, G2, G2Affine};
use std::sync::LazyLock;
use subtle::{ConditionallySelectable, ConstantTimeEq};

const P: [u64; 4] =
    [0x3c20_8c16_d87c_fd47, 0x9781_6a91_6871_ca8d, 0xb850_45b6_8181_585d, 0x3064_4e72_e131_a029];

impl Pairing for Bn254 {
    const KIND: CurveKind = CurveKind::Bn254;
    const NAME: &'static str = "BN254";
    const SNARKJS_NAME: &'static str = "bn128";
    const COMPRESSES_PROOFS: bool = false;
    type Engine = Self;

    fn combine(left: Miller<Self>, right: Miller<Self>) -> Miller<Self> {
        left * right
    }
}

fn decode<const N: usize>(bytes: &[u8]) -> Result<[Fq; N], Flaw> {
    let element = |bytes: &[u8]| {
        let mut bytes: [u8; 32] = bytes.try_into().ok()?;
        bytes.reverse();
        Option::from(Fq::from_bytes(&bytes))
    };
    let elements: Option<Vec<Fq>> = bytes.chunks(32).map(element).collect();
    elements.and_then(|elements| elements.try_into().ok()).ok_or(Flaw::OffCurve)
}

fn encode(elements: &[&Fq]) -> Vec<u8> {
    elements.iter().flat_map(|element| element.to_bytes().into_iter().rev()).collect()
}

impl CheckedPoint for G1Affine {
    const BASE_MODULUS: &'static [u64] = &P;

    // halo2curves' own test runs in constant time, which would halve the speed of reading a key.
    #[inline]
    fn meets_equation(&self) -> bool {
        self.y.square() == self.x.square() * self.x + Self::b() || *self == Self::default()
    }

    fn from_big_endian(bytes: &[u8]) -> Result<Self, Flaw> {
        let [x, y] = decode(bytes)?;
        Some(Self { x, y }).filter(Self::meets_equation).ok_or(Flaw::OffCurve)
    }

    fn to_big_endian(&self) -> Vec<u8> {
        encode(&[&self.x, &self.y])
    }

    /// The curve has prime order.
    fn in_subgroup(self) -> Result<Self, Flaw> {
        Ok(self)
    }
}

impl CheckedPoint for G2Affine {
    const BASE_MODULUS: &'static [u64] = &P;

    #[inline]
    fn meets_equation(&self) -> bool {
        self.y * self.y == self.x * self.x * self.x + Self::b() || *self == Self::default()
    }

    fn from_big_endian(bytes: &[u8]) -> Result<Self, Flaw> {
        let [x1, x0, y1, y0] = decode(bytes)?;
        let point = Self { x: Fq2::new(x0, x1), y: Fq2::new(y0, y1) };
        Some(point).filter(Self::meets_equation).ok_or(Flaw::OffCurve)
    }

    fn to_big_endian(&self) -> Vec<u8> {
        encode(&[self.x.c1(), self.x.c0(), self.y.c1(), self.y.c0()])
    }

    fn in_subgroup(self) -> Result<Self, Flaw> {
        if G2::from(self).is_torsion_free().into() { Ok(self) } else { Err(Flaw::OutsideSubgroup) }
    }

    /// Four bits at a time, of both halves of the scalar. halo2curves adds at each bit, and every proof waits
    /// for one of these.
    fn times_secret(self, scalar: Fr) -> G2 {
        let mut multiples = [G2::identity(); 16];
        for digit in 1..16 {
            multiples[digit] = multiples[digit - 1] + self;
        }
        let multiple = |digit: u8| {
            let keep =
                |kept, (index, next): (u8, _)| G2::conditional_select(&kept, next, index.ct_eq(&digit));
            (0..).zip(&multiples).fold(G2::identity(), keep)
        };
        let (high, low) = divide_by_eigenvalue(scalar);
        (0..32).rev().fold(G2::identity(), |sum, place| {
            let [high, low] = [high, low].map(|half| multiple((half >> (4 * place)) as u8 & 15));
            sum.double().double().double().double() + psi(high) + low
        })
    }
}

/// 6x² for the curve's parameter x. It is p − r, so ψ multiplies a point of G2 by it.
const EIGENVALUE: u128 = 6 * (BN_X as u128).pow(2);

/// The Frobenius map, carried to the twist.
fn psi(mut point: G2) -> G2 {
    /// ξ^((p − 1)/3) and ξ^((p − 1)/2), where ξ = 9 + u.
    static FACTORS: LazyLock<[Fq2; 2]> = LazyLock::new(|| {
        let exponent = (-Fq::from(6).invert().expect("6 is not 0")).to_bytes();
        let limbs: [u64; 4] = bytemuck::pod_read_unaligned::<[u64; 4]>(&exponent).map(u64::from_le);
        let root = Fq2::new(Fq::from(9), Fq::ONE).pow_vartime(limbs);
        [root.square(), root.cube()]
    });
    [&mut point.x, &mut point.y, &mut point.z].into_iter().for_each(Fq2::conjugate);
    G2 { x: point.x * FACTORS[0], y: point.y * FACTORS[1], ..point }
}

/// The quotient and the remainder, by long division with no branch.
fn divide_by_eigenvalue(scalar: Fr) -> (u128, u128) {
    let bits =
        scalar.to_bytes().into_iter().rev().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1));
    bits.fold((0, 0), |(quotient, remainder), bit| {
        let remainder = remainder << 1 | u128::from(bit);
        let (less, is_short) = remainder.overflowing_sub(EIGENVALUE);
        let kept = u128::conditional_select(&less, &remainder, u8::from(is_short).into());
        (quotient << 1 | u128::from(!is_short), kept)
    })
}

//! The primes of each curve, and the multiplication that each uses. No other file knows one curve from another.

use crate::field::{Fp, Fp2, Prime, product_256};
use crate::packed::Packable;
use crate::prepare::Endomorphism;
use bytemuck::Pod;
use proofrack_plugin_api::curve::{Bls12, Bn254};
use std::mem::MaybeUninit;

/// The fields of a curve.
pub(crate) trait CurveFields: 'static {
    /// The coordinates of G1.
    type G1: Packable;
    /// The coordinates of G2.
    type G2: Packable;
    /// r, the order of both groups.
    type Order: Prime<4>;

    const ENDOMORPHISM: Endomorphism<Self::G1, Self::Order>;
}

impl CurveFields for Bls12 {
    type G1 = Fp<Bls12Base, 6>;
    type G2 = Fp2<Bls12Base, 6>;
    type Order = Bls12Scalar;

    const ENDOMORPHISM: Endomorphism<Self::G1, Self::Order> = Endomorphism {
        beta: Fp::from_limbs([
            0xcd03_c9e4_8671_f071,
            0x5dab_2246_1fcd_a5d2,
            0x5870_42af_d385_1b95,
            0x8eb6_0ebe_01ba_cb9e,
            0x03f9_7d6e_83d0_50d2,
            0x18f0_2065_5463_8741,
        ]),
        lambda: Fp::from_limbs([
            0x92d9_090b_0930_11d2,
            0xfc9c_bd71_9d6a_a073,
            0xc1f1_4ef0_cd65_a1a6,
            0x017f_6d35_e72f_cdeb,
        ]),
        basis: [1, 0xac45_a401_0001_a402_0000_0001_0000_0000],
        quotients: [[0x63f6_e522_f6cf_ee30, 0x7c6b_ecf1_e01f_aadd, 1], [2, 0, 0]],
    };
}

impl CurveFields for Bn254 {
    type G1 = Fp<Bn254Base, 4>;
    type G2 = Fp2<Bn254Base, 4>;
    type Order = Bn254Scalar;

    const ENDOMORPHISM: Endomorphism<Self::G1, Self::Order> = Endomorphism {
        beta: Fp::from_limbs([
            0x7193_0c11_d782_e155,
            0xa6bb_947c_ffbe_3323,
            0xaa30_3344_d474_1444,
            0x2c3b_3f0d_2659_4943,
        ]),
        lambda: Fp::from_limbs([
            0x93e7_cede_4a03_29b3,
            0x7d4f_dca7_7a96_c167,
            0x8be4_ba08_b19a_750a,
            0x1cbd_5653_a566_1c25,
        ]),
        basis: [0x6f4d_8248_eeb8_59fc_8211_bbeb_7d4f_1128, 0x89d3_2568_94d2_13e3],
        quotients: [[0xd91d_232e_c7e0_b3d7, 2, 0], [0x7a7b_d9d4_391e_b18d, 0x4cce_f014_a773_d2cf, 2]],
    };
}

/// Evaluates an expression with a type name bound to the coordinates of one group of a known curve.
macro_rules! in_group {
    ($curve:expr, $in_g2:expr, $field:ident => $body:expr) => {{
        use proofrack_plugin_api::curve::{Bls12, Bn254, Curve};
        match ($curve == Bn254::ID, $in_g2) {
            (false, false) => in_group!(@ Bls12, G1, $field => $body),
            (false, true) => in_group!(@ Bls12, G2, $field => $body),
            (true, false) => in_group!(@ Bn254, G1, $field => $body),
            (true, true) => in_group!(@ Bn254, G2, $field => $body),
        }
    }};
    (@ $curve:ty, $group:ident, $field:ident => $body:expr) => {{
        type $field = <$curve as $crate::curves::CurveFields>::$group;
        $body
    }};
}
pub(crate) use in_group;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bls12Base;

/// blst has the same encoding, and picks ADX at run time.
impl Prime<6> for Bls12Base {
    const P: [u64; 6] = [
        0xb9fe_ffff_ffff_aaab,
        0x1eab_fffe_b153_ffff,
        0x6730_d2a0_f6b0_f624,
        0x6477_4b84_f385_12bf,
        0x4b1b_a7b6_434b_acd7,
        0x1a01_11ea_397f_e69a,
    ];
    const R: [u64; 6] = [
        0x7609_0000_0002_fffd,
        0xebf4_000b_c40c_0002,
        0x5f48_9857_53c7_58ba,
        0x77ce_5853_7052_5745,
        0x5c07_1a97_a256_ec6d,
        0x15f6_5ec3_fa80_e493,
    ];

    #[inline(always)]
    fn product(left: &Fp<Self, 6>, right: &Fp<Self, 6>) -> Fp<Self, 6> {
        binary(blst::blst_fp_mul, left, right)
    }

    #[inline(always)]
    fn square(value: &Fp<Self, 6>) -> Fp<Self, 6> {
        unary(blst::blst_fp_sqr, value)
    }

    #[inline(always)]
    fn product_fp2(left: &Fp2<Self, 6>, right: &Fp2<Self, 6>) -> Fp2<Self, 6> {
        binary(blst::blst_fp2_mul, left, right)
    }

    #[inline(always)]
    fn square_fp2(value: &Fp2<Self, 6>) -> Fp2<Self, 6> {
        unary(blst::blst_fp2_sqr, value)
    }
}

#[inline(always)]
fn unary<F: Pod, B>(operation: unsafe extern "C" fn(*mut B, *const B), value: &F) -> F {
    // SAFETY: the pointers are those of `blst_result`, and of an `F`.
    blst_result(|out| unsafe { operation(out, (&raw const *value).cast()) })
}

#[inline(always)]
fn binary<F: Pod, B>(operation: unsafe extern "C" fn(*mut B, *const B, *const B), left: &F, right: &F) -> F {
    // SAFETY: the pointers are those of `blst_result`, and of two `F`s.
    blst_result(|out| unsafe { operation(out, (&raw const *left).cast(), (&raw const *right).cast()) })
}

/// Lets one of blst's field operations write its result, a `B`, as an `F` of the same layout.
#[inline(always)]
fn blst_result<F: Pod, B>(write: impl FnOnce(*mut B)) -> F {
    const { assert!(size_of::<F>() == size_of::<B>() && align_of::<F>() == align_of::<B>()) };
    let mut out = MaybeUninit::<F>::uninit();
    write(out.as_mut_ptr().cast());
    // SAFETY: each operation writes all limbs of its result, and any limbs are an `F`.
    unsafe { out.assume_init() }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bls12Scalar;

impl Prime<4> for Bls12Scalar {
    const P: [u64; 4] =
        [0xffff_ffff_0000_0001, 0x53bd_a402_fffe_5bfe, 0x3339_d808_09a1_d805, 0x73ed_a753_299d_7d48];
    const R: [u64; 4] =
        [0x0000_0001_ffff_fffe, 0x5884_b7fa_0003_4802, 0x998c_4fef_ecbc_4ff5, 0x1824_b159_acc5_056f];

    #[inline(always)]
    fn product(left: &Fp<Self, 4>, right: &Fp<Self, 4>) -> Fp<Self, 4> {
        product_256(left, right)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bn254Base;

impl Prime<4> for Bn254Base {
    const P: [u64; 4] =
        [0x3c20_8c16_d87c_fd47, 0x9781_6a91_6871_ca8d, 0xb850_45b6_8181_585d, 0x3064_4e72_e131_a029];
    const R: [u64; 4] =
        [0xd35d_438d_c58f_0d9d, 0x0a78_eb28_f5c7_0b3d, 0x666e_a36f_7879_462c, 0x0e0a_77c1_9a07_df2f];

    #[inline(always)]
    fn product(left: &Fp<Self, 4>, right: &Fp<Self, 4>) -> Fp<Self, 4> {
        product_256(left, right)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bn254Scalar;

impl Prime<4> for Bn254Scalar {
    const P: [u64; 4] =
        [0x43e1_f593_f000_0001, 0x2833_e848_79b9_7091, 0xb850_45b6_8181_585d, 0x3064_4e72_e131_a029];
    const R: [u64; 4] =
        [0xac96_341c_4fff_fffb, 0x36fc_7695_9f60_cd29, 0x666e_a36f_7879_462e, 0x0e0a_77c1_9a07_df2f];

    #[inline(always)]
    fn product(left: &Fp<Self, 4>, right: &Fp<Self, 4>) -> Fp<Self, 4> {
        product_256(left, right)
    }
}

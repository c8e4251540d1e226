//! The vector of AVX-512, with its integer fused multiply-add (IFMA).

use super::{Mask, Vector};
use bytemuck::{Pod, Zeroable};
use std::arch::x86_64::*;
use std::mem::transmute;

/// Evidence that the processor runs [`Ifma`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Detected(());

pub(super) fn detect() -> Option<Detected> {
    let found = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512ifma")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vbmi2");
    found.then_some(Detected(()))
}

/// Only [`dispatch`](super::dispatch) may name this type, which it does once it has seen a [`Detected`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Ifma(__m512i);

// SAFETY: the type is 64 bytes, each of any value.
unsafe impl Zeroable for Ifma {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Ifma {}

#[target_feature(enable = "avx512f,avx512ifma,avx512dq,avx512vbmi2")]
#[inline(never)]
fn with_features<T>(work: impl FnOnce() -> T) -> T {
    work()
}

macro_rules! instructions {
    ($(fn $name:ident($($parameters:tt)*) -> $output:ty = $body:expr;)*) => { $(
        #[inline(always)]
        fn $name($($parameters)*) -> $output {
            // SAFETY: `detect` has found the instructions. Each transmutation is between plain integers.
            unsafe { $body }
        }
    )* };
}

impl Vector for Ifma {
    #[inline(always)]
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        // SAFETY: `detect` has found the features.
        unsafe { with_features(work) }
    }

    instructions! {
        fn splat(value: u64) -> Self = Self(_mm512_set1_epi64(value as i64));
        fn from_halves(low: &[u64; 4], high: &[u64; 4]) -> Self = Self(_mm512_inserti64x4::<1>(
            _mm512_castsi256_si512(transmute::<[u64; 4], __m256i>(*low)),
            transmute::<[u64; 4], __m256i>(*high),
        ));
        fn halves(self) -> [[u64; 4]; 2] = transmute::<[__m256i; 2], [[u64; 4]; 2]>(
            [_mm512_castsi512_si256(self.0), _mm512_extracti64x4_epi64::<1>(self.0)],
        );
        fn plus(self, other: Self) -> Self = Self(_mm512_add_epi64(self.0, other.0));
        fn minus(self, other: Self) -> Self = Self(_mm512_sub_epi64(self.0, other.0));
        fn and(self, other: Self) -> Self = Self(_mm512_and_si512(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm512_or_si512(self.0, other.0));
        fn shift_left(self, bits: usize) -> Self = Self(_mm512_sllv_epi64(self.0, _mm512_set1_epi64(bits as i64)));
        fn shift_right(self, bits: usize) -> Self = Self(_mm512_srlv_epi64(self.0, _mm512_set1_epi64(bits as i64)));
        fn shift_right_signed(self, bits: usize) -> Self =
            Self(_mm512_srav_epi64(self.0, _mm512_set1_epi64(bits as i64)));
        fn plus_low(self, left: Self, right: Self) -> Self = Self(_mm512_madd52lo_epu64(self.0, left.0, right.0));
        fn plus_high(self, left: Self, right: Self) -> Self = Self(_mm512_madd52hi_epu64(self.0, left.0, right.0));
        fn equal_lanes(self, other: Self) -> Mask = _mm512_cmpeq_epi64_mask(self.0, other.0);
        fn negative_lanes(self) -> Mask = _mm512_cmplt_epi64_mask(self.0, _mm512_setzero_si512());
        fn replace(self, lanes: Mask, other: Self) -> Self = Self(_mm512_mask_blend_epi64(lanes, self.0, other.0));
        fn shuffle(self, other: Self, picks: [u64; 8]) -> Self =
            Self(_mm512_permutex2var_epi64(self.0, transmute::<[u64; 8], __m512i>(picks), other.0));
    }
}

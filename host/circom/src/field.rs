//! Arithmetic modulo a curve's r, on plain integers.
//!
//! A circuit mixes products with comparisons, shifts and masks, and its witness must come out plain. So values are
//! never kept in Montgomery's form, and a product of two wide values costs two reductions.

use ff::Field as _;
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_plugin_api::Scalar;
use proofrack_plugin_api::curve::{Curve, ScalarField};

/// An integer below r, least significant limb first.
pub(crate) type Element = [u64; 4];

pub(crate) const ZERO: Element = [0; 4];
pub(crate) const ONE: Element = [1, 0, 0, 0];

/// The constants of one field. R is 2^256.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) curve: CurveKind,
    pub(crate) modulus: Element,
    /// −1/r modulo 2^64.
    negated_inverse: u64,
    /// R² modulo r.
    r_squared: Element,
}

impl Field {
    pub(crate) fn of(curve: CurveKind) -> Self {
        let modulus = curve.modulus().limbs;
        // Newton's iteration doubles the number of correct bits.
        let refine = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(modulus[0].wrapping_mul(x)));
        let negated_inverse = (0..6).fold(1, refine).wrapping_neg();
        let field = Self { curve, modulus, negated_inverse, r_squared: ZERO };
        Self { r_squared: (0..512).fold(ONE, |power, _| field.add(power, power)), ..field }
    }

    /// The field whose modulus has these bytes, least significant first.
    pub(crate) fn with_modulus(bytes: &[u8]) -> Result<Self, &'static str> {
        let is_it = |curve: &CurveKind| from_bytes(bytes) == Some(curve.modulus().limbs);
        let curve = CurveKind::ALL.into_iter().find(is_it);
        curve.map(Self::of).ok_or("its prime is neither bn128 nor bls12381, which are the two that have keys")
    }

    /// An integer below 2r, less r if that leaves it non-negative.
    #[inline(always)]
    pub(crate) fn reduce_once(&self, a: Element) -> Element {
        self.sub(a, self.modulus)
    }

    #[inline(always)]
    pub(crate) fn add(&self, a: Element, b: Element) -> Element {
        // r is below 2^255, so nothing carries out.
        self.reduce_once(wrapping_add(a, b))
    }

    #[inline(always)]
    pub(crate) fn sub(&self, a: Element, b: Element) -> Element {
        let (difference, borrowed) = overflowing_sub(a, b);
        wrapping_add(difference, times_bit(self.modulus, borrowed.into()))
    }

    #[inline(always)]
    pub(crate) fn mul(&self, a: Element, b: Element) -> Element {
        small_product(a, b).unwrap_or_else(|| self.montgomery_mul(self.to_montgomery(a), b))
    }

    /// As [`Field::mul`], given `to_montgomery(b)` too, which spares one reduction.
    #[inline(always)]
    pub(crate) fn scale(&self, a: Element, b: Element, b_montgomery: Element) -> Element {
        small_product(a, b).unwrap_or_else(|| self.montgomery_mul(a, b_montgomery))
    }

    /// a·R.
    #[inline(always)]
    pub(crate) fn to_montgomery(self, a: Element) -> Element {
        self.montgomery_mul(a, self.r_squared)
    }

    /// a·b/R, by coarsely integrated operand scanning. r's top bit is clear, so no fifth limb is needed.
    #[inline(always)]
    pub(crate) fn montgomery_mul(&self, a: Element, b: Element) -> Element {
        let mut sum = ZERO;
        for limb in b {
            let (low, mut product_carry) = mul_add(a[0], limb, sum[0], 0);
            let multiple = low.wrapping_mul(self.negated_inverse);
            let (_, mut reduction_carry) = mul_add(self.modulus[0], multiple, low, 0);
            for index in 1..4 {
                let low;
                (low, product_carry) = mul_add(a[index], limb, sum[index], product_carry);
                (sum[index - 1], reduction_carry) =
                    mul_add(self.modulus[index], multiple, low, reduction_carry);
            }
            sum[3] = product_carry.wrapping_add(reduction_carry);
        }
        self.reduce_once(sum)
    }

    /// 1/a, or 0 for 0, as in circom's wasm.
    pub(crate) fn invert(&self, a: Element) -> Element {
        on_curve!(self.curve, C => or_zero::<<C as Curve>::Scalar>(a, |a| a.invert().into()))
    }

    /// Either square root, or 0 if there is none.
    pub(crate) fn any_square_root(&self, a: Element) -> Element {
        on_curve!(self.curve, C => or_zero::<<C as Curve>::Scalar>(a, |a| a.sqrt().into()))
    }

    /// Inverts each of some values for the price of one inversion, by Montgomery's trick.
    pub(crate) fn invert_all(&self, values: &mut [Element]) {
        // Each factor of 1/R that a product gains on the way up is returned by the inverse on the way down.
        let (mut product, mut products_before) = (ONE, Vec::with_capacity(values.len()));
        for &value in values.iter().filter(|&&value| value != ZERO) {
            products_before.push(product);
            product = self.montgomery_mul(product, value);
        }
        let mut inverse = self.invert(product);
        let nonzero = values.iter_mut().rev().filter(|value| **value != ZERO);
        for (value, before) in nonzero.zip(products_before.into_iter().rev()) {
            (*value, inverse) = (self.montgomery_mul(inverse, before), self.montgomery_mul(inverse, *value));
        }
    }
}

fn or_zero<F: ScalarField>(a: Element, function: impl Fn(F) -> Option<F>) -> Element {
    F::from_scalar(&Scalar { limbs: a })
        .ok()
        .and_then(function)
        .map_or(ZERO, |result| result.to_scalar().limbs)
}

/// The integer with these bytes, least significant first, if it is below 2^256.
pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Element> {
    let (low, high) = bytes.split_at(bytes.len().min(32));
    let mut padded = [0; 32];
    padded[..low.len()].copy_from_slice(low);
    high.iter().all(|&byte| byte == 0).then(|| bytemuck::cast::<_, Element>(padded).map(u64::from_le))
}

/// The value, if it has one limb.
#[inline(always)]
pub(crate) fn as_u64(a: Element) -> Option<u64> {
    (a[1] | a[2] | a[3] == 0).then_some(a[0])
}

#[inline(always)]
pub(crate) fn is_below(a: Element, b: Element) -> bool {
    let ((a_low, a_high), (b_low, b_high)) = (halves(a), halves(b));
    (a_high, a_low) < (b_high, b_low)
}

/// The product, if it needs no reduction for a plain reason. Most of a hash function's signals are bits.
#[inline(always)]
fn small_product(a: Element, b: Element) -> Option<Element> {
    match (as_u64(a), as_u64(b)) {
        (Some(bit @ 0..=1), _) => Some(times_bit(b, bit)),
        (_, Some(bit @ 0..=1)) => Some(times_bit(a, bit)),
        (Some(a), Some(b)) => {
            let (low, high) = mul_add(a, b, 0, 0);
            Some([low, high, 0, 0])
        }
        _ => None,
    }
}

#[inline(always)]
fn times_bit(a: Element, bit: u64) -> Element {
    let mask = bit.wrapping_neg();
    [a[0] & mask, a[1] & mask, a[2] & mask, a[3] & mask]
}

/// The low and the high limb of a·b + c + d.
#[inline(always)]
fn mul_add(a: u64, b: u64, c: u64, d: u64) -> (u64, u64) {
    let sum = u128::from(a) * u128::from(b) + u128::from(c) + u128::from(d);
    (sum as u64, (sum >> 64) as u64)
}

#[inline(always)]
fn halves(a: Element) -> (u128, u128) {
    (u128::from(a[1]) << 64 | u128::from(a[0]), u128::from(a[3]) << 64 | u128::from(a[2]))
}

#[inline(always)]
fn of_halves(low: u128, high: u128) -> Element {
    [low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64]
}

#[inline(always)]
fn wrapping_add(a: Element, b: Element) -> Element {
    let ((a_low, a_high), (b_low, b_high)) = (halves(a), halves(b));
    let (low, carried) = a_low.overflowing_add(b_low);
    of_halves(low, a_high.wrapping_add(b_high).wrapping_add(carried.into()))
}

/// They must differ by less than 2^255, so that the difference's top bit is its sign.
#[inline(always)]
fn overflowing_sub(a: Element, b: Element) -> (Element, bool) {
    let ((a_low, a_high), (b_low, b_high)) = (halves(a), halves(b));
    let (low, borrowed) = a_low.overflowing_sub(b_low);
    let high = a_high.wrapping_sub(b_high).wrapping_sub(borrowed.into());
    (of_halves(low, high), high >> 127 == 1)
}

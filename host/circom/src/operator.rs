//! circom's operators on field elements. Each is total, so both sides of a branch can always be computed.

use crate::field::{Element, Field, ONE, ZERO, as_u64, is_below};
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};
use std::array;

/// A function of a and b. Those with one operand ignore b.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    /// 1/a, or 0 for 0.
    Invert,
    Pow,
    /// The root of a that is not negative, or 0 if there is none. Only graphs have it.
    SquareRoot,
    /// `a \ b`, or 0 if b is.
    Quotient,
    /// `a % b`, or 0 if b is.
    Remainder,
    Equal,
    NotEqual,
    /// Values above r/2 count as negative.
    Less,
    LessOrEqual,
    And,
    Or,
    /// A negative b shifts the other way.
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    BitNot,
}

impl Field {
    #[inline(always)]
    pub(crate) fn apply(&self, operator: Operator, a: Element, b: Element) -> Element {
        let truth = |holds: bool| [holds.into(), 0, 0, 0];
        match operator {
            Operator::Add => self.add(a, b),
            Operator::Sub => self.sub(a, b),
            Operator::Mul => self.mul(a, b),
            Operator::Invert => self.invert(a),
            Operator::Pow => self.pow(a, b),
            Operator::SquareRoot => self.magnitude(self.any_square_root(a)),
            Operator::Quotient => divide(a, b).0,
            Operator::Remainder => divide(a, b).1,
            Operator::Equal => truth(a == b),
            Operator::NotEqual => truth(a != b),
            Operator::Less => truth(self.is_less(a, b)),
            Operator::LessOrEqual => truth(!self.is_less(b, a)),
            Operator::And => truth(a != ZERO && b != ZERO),
            Operator::Or => truth(a != ZERO || b != ZERO),
            Operator::ShiftLeft => self.shift(a, b, true),
            Operator::ShiftRight => self.shift(a, b, false),
            Operator::BitAnd => array::from_fn(|limb| a[limb] & b[limb]),
            Operator::BitOr => self.truncate(array::from_fn(|limb| a[limb] | b[limb])),
            Operator::BitXor => self.truncate(array::from_fn(|limb| a[limb] ^ b[limb])),
            Operator::BitNot => self.truncate(a.map(|limb| !limb)),
        }
    }

    pub(crate) fn is_negative(&self, a: Element) -> bool {
        is_below(shifted_right(self.modulus, 1), a)
    }

    pub(crate) fn magnitude(&self, a: Element) -> Element {
        if self.is_negative(a) { self.sub(ZERO, a) } else { a }
    }

    fn is_less(&self, a: Element, b: Element) -> bool {
        match (self.is_negative(a), self.is_negative(b)) {
            (a_is_negative, b_is_negative) if a_is_negative != b_is_negative => a_is_negative,
            _ => is_below(a, b),
        }
    }

    /// Keeps as many bits as r has, and reduces that.
    fn truncate(&self, mut a: Element) -> Element {
        a[3] &= u64::MAX >> self.modulus[3].leading_zeros();
        self.reduce_once(a)
    }

    #[inline]
    fn shift(&self, a: Element, by: Element, leftwards: bool) -> Element {
        let (count, leftwards) = match as_u64(by) {
            Some(count) => (Some(count), leftwards),
            None => (as_u64(self.sub(ZERO, by)), !leftwards),
        };
        match count {
            Some(count @ 0..256) if leftwards => self.truncate(shifted_left(a, count as usize)),
            Some(count @ 0..256) => shifted_right(a, count as usize),
            _ => ZERO,
        }
    }

    #[inline(never)]
    fn pow(&self, base: Element, exponent: Element) -> Element {
        let base = self.to_montgomery(base);
        let bits = (0..256).rev().map(|bit| exponent[bit / 64] >> (bit % 64) & 1 == 1);
        let power = bits.skip_while(|&is_set| !is_set).fold(self.to_montgomery(ONE), |power, is_set| {
            let square = self.montgomery_mul(power, power);
            if is_set { self.montgomery_mul(square, base) } else { square }
        });
        self.montgomery_mul(power, ONE)
    }
}

/// The limb at `low` and the one above it. Those outside the integer are 0.
#[inline]
fn limb_pair(a: Element, low: usize) -> u128 {
    let limb = |index: usize| u128::from(a.get(index).copied().unwrap_or(0));
    limb(low.wrapping_add(1)) << 64 | limb(low)
}

#[inline]
fn shifted_right(a: Element, count: usize) -> Element {
    array::from_fn(|limb| (limb_pair(a, limb + count / 64) >> (count % 64)) as u64)
}

fn shifted_left(a: Element, count: usize) -> Element {
    array::from_fn(|limb| (limb_pair(a, limb.wrapping_sub(count / 64 + 1)) << (count % 64) >> 64) as u64)
}

/// The quotient and the remainder of two integers, or zeros if the divisor is 0.
#[inline(never)]
pub(crate) fn divide(a: Element, b: Element) -> (Element, Element) {
    if b == ZERO {
        return (ZERO, ZERO);
    }
    if a[2] | a[3] | b[2] | b[3] == 0 {
        let (a, b) = (limb_pair(a, 0), limb_pair(b, 0));
        let limbs = |value: u128| [value as u64, (value >> 64) as u64, 0, 0];
        return (limbs(a / b), limbs(a % b));
    }
    let (a, b) = (integer(a), integer(b));
    (element(&(&a / &b)), element(&(a % b)))
}

fn integer(a: Element) -> BigUint {
    BigUint::from_bytes_le(a.map(u64::to_le_bytes).as_flattened())
}

fn element(integer: &BigUint) -> Element {
    let mut limbs = integer.iter_u64_digits();
    array::from_fn(|_| limbs.next().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::Operator::*;
    use super::*;
    use num_bigint::BigInt;
    use proofrack_groth16::CurveKind;
    use rand::{Rng, SeedableRng};

    /// The operators as circom's manual defines them.
    fn by_definition(operator: Operator, a: &BigUint, b: &BigUint, r: &BigUint) -> BigUint {
        let (zero, mask) = (BigUint::ZERO, (BigUint::from(1u8) << r.bits()) - 1u8);
        let signed = |x: &BigUint| {
            BigInt::from(x.clone()) - BigInt::from(if x > &(r / 2u8) { r } else { &zero }.clone())
        };
        let shift = |left: BigInt| match i16::try_from(left) {
            Ok(count @ 0..) => (a << count) & &mask,
            Ok(count) => a >> count.unsigned_abs(),
            Err(_) => BigUint::ZERO,
        };
        let value = match operator {
            Add => a + b,
            Sub => a + r - b,
            Mul => a * b,
            Invert => a.modinv(r).unwrap_or_default(),
            Pow => a.modpow(b, r),
            SquareRoot => unreachable!("it has a test of its own"),
            Quotient | Remainder if *b == zero => BigUint::ZERO,
            Quotient => a / b,
            Remainder => a % b,
            Equal => (a == b).into(),
            NotEqual => (a != b).into(),
            Less => (signed(a) < signed(b)).into(),
            LessOrEqual => (signed(a) <= signed(b)).into(),
            And => (*a != zero && *b != zero).into(),
            Or => (*a != zero || *b != zero).into(),
            ShiftLeft => shift(signed(b)),
            ShiftRight => shift(-signed(b)),
            BitAnd => a & b,
            BitOr => a | b,
            BitXor => a ^ b,
            BitNot => a ^ &mask,
        };
        value % r
    }

    fn samples(field: &Field) -> Vec<Element> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let small = [0, 1, 2, 63, 64, 253, 254, 255, 256, u64::MAX].map(|value| [value, 0, 0, 0]);
        let wide = [3, 64, 128, 130].map(|shift| shifted_right(random.r#gen(), shift));
        let positive = small.into_iter().chain(wide).chain([shifted_right(field.modulus, 1)]);
        positive.flat_map(|value| [value, field.sub(ZERO, value)]).collect()
    }

    #[test]
    fn each_operator_agrees_with_its_definition() {
        let arithmetic = [Add, Sub, Mul, Invert, Pow, Quotient, Remainder];
        let logic = [Equal, NotEqual, Less, LessOrEqual, And, Or];
        let bits = [ShiftLeft, ShiftRight, BitAnd, BitOr, BitXor, BitNot];
        for field in CurveKind::ALL.map(Field::of) {
            let (samples, r) = (samples(&field), integer(field.modulus));
            for operator in arithmetic.into_iter().chain(logic).chain(bits) {
                for (&a, &b) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
                    let expected = by_definition(operator, &integer(a), &integer(b), &r);
                    assert_eq!(integer(field.apply(operator, a, b)), expected, "{operator:?} {a:?} {b:?}");
                }
            }
        }
    }

    #[test]
    fn a_square_root_is_the_one_that_is_not_negative() {
        for field in CurveKind::ALL.map(Field::of) {
            for a in samples(&field) {
                assert_eq!(field.apply(SquareRoot, field.mul(a, a), ZERO), field.magnitude(a));
            }
            // 7 generates both multiplicative groups.
            assert_eq!(field.apply(SquareRoot, [7, 0, 0, 0], ZERO), ZERO);
        }
    }

    #[test]
    fn inverting_together_equals_inverting_each_even_among_zeros() {
        for field in CurveKind::ALL.map(Field::of) {
            let mut values = samples(&field);
            let expected = Vec::from_iter(values.iter().map(|&value| field.invert(value)));
            field.invert_all(&mut values);
            assert_eq!(values, expected);
        }
    }
}

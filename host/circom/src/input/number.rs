//! One value of an input: what JavaScript's `BigInt` takes, reduced modulo r.

use crate::field::{Element, Field, ONE, ZERO};

/// Above this, a double no longer holds every integer.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

const NOT_AN_INTEGER: &str = "is not an integer in decimal, or in hexadecimal after `0x`";

/// `json` is the text of one valid JSON value. An error completes a sentence that starts with the value's name.
pub(super) fn parse(json: &str, field: &Field) -> Result<Element, &'static str> {
    match json {
        "true" => Ok(ONE),
        "false" => Ok(ZERO),
        "null" => Err("is null"),
        _ if json.starts_with('{') => Err("is an object, in a list that starts with a number"),
        _ if json.starts_with('"') => {
            integer(serde_json::from_str::<String>(json).map_err(|_| NOT_AN_INTEGER)?.trim(), field)
        }
        _ if json.contains(['.', 'e', 'E']) => integer(&without_exponent(json)?, field),
        _ => integer(json, field),
    }
}

fn integer(text: &str, field: &Field) -> Result<Element, &'static str> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [] if text.is_empty() => return Err("is an empty string"),
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'o' | b'O', digits @ ..] => (8, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        digits => (10, digits),
    };
    if digits.is_empty() {
        return Err(NOT_AN_INTEGER);
    }
    // Horner's rule, on as many digits at a time as fit a limb in any of the radices.
    let mut value = ZERO;
    for chunk in digits.chunks(15) {
        let append =
            |sum, &digit| Some(sum * u64::from(radix) + u64::from(char::from(digit).to_digit(radix)?));
        let low = chunk.iter().try_fold(0, append).ok_or(NOT_AN_INTEGER)?;
        let scale = u64::from(radix).pow(chunk.len() as u32);
        value = field.add(field.mul(value, [scale, 0, 0, 0]), [low, 0, 0, 0]);
    }
    Ok(if text.starts_with('-') { field.sub(ZERO, value) } else { value })
}

/// The plain digits of a number such as `3.0` or `1e6`. A program writes a large integer in such a form only after it
/// has rounded it, so that is refused.
fn without_exponent(number: &str) -> Result<String, &'static str> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{}{fraction}", whole.trim_start_matches('-'));
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Ok("0".into());
    }
    let exponent = exponent.parse::<i32>().map_err(|_| NOT_AN_INTEGER)?;
    let zeros = i64::from(exponent) + (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let scale = 10u64.checked_pow(u32::try_from(zeros).map_err(|_| NOT_AN_INTEGER)?);
    match significant.parse::<u64>().ok().zip(scale).and_then(|(digits, scale)| digits.checked_mul(scale)) {
        Some(value @ ..=MAX_SAFE_INTEGER) => {
            Ok(format!("{}{value}", if whole.starts_with('-') { "-" } else { "" }))
        }
        _ => Err(
            "is a floating-point number above 2^53, and may have been rounded: write its digits in a string",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_groth16::CurveKind;

    const R: &str = "21888242871839275222246405745257275088548364400416034343698204186575808495617";

    #[test]
    fn every_spelling_of_an_integer_is_read_exactly() {
        let field = Field::of(CurveKind::Bn254);
        for json in [
            "30",
            r#""030""#,
            r#"" +30 ""#,
            r#""0x1E""#,
            r#""0o36""#,
            r#""0b11110""#,
            "30.0",
            "3e1",
            "0.3E+2",
        ] {
            assert_eq!(parse(json, &field), Ok([30, 0, 0, 0]), "{json}");
        }
        for json in ["-1", r#""-1""#, "-10e-1", &format!("{}6", &R[..R.len() - 1])] {
            assert_eq!(parse(json, &field), Ok(field.sub(ZERO, ONE)), "{json}");
        }
        for json in ["false", "-0", "0.0e99999999999", R] {
            assert_eq!(parse(json, &field), Ok(ZERO), "{json}");
        }
        assert_eq!(parse("9007199254740993", &field), Ok([MAX_SAFE_INTEGER + 2, 0, 0, 0]));
        assert_eq!(parse(r#""0x30000000000000002ffffffffffffffff""#, &field), Ok([u64::MAX, 2, 3, 0]));
    }

    #[test]
    fn what_is_no_integer_or_may_have_been_rounded_is_refused() {
        let strings = ["", " ", "-", "0x", "ff", "1_000", "1,000", "1.0", "1e3", "12n", "--1", "１"];
        let numbers =
            ["null", "1.5", "1e-1", "1.0000000000000000001", "1e21", "9007199254740992.0", "1e9999999999"];
        for json in strings.map(|text| format!("\"{text}\"")).into_iter().chain(numbers.map(String::from)) {
            assert!(parse(&json, &Field::of(CurveKind::Bn254)).is_err(), "{json}");
        }
    }
}

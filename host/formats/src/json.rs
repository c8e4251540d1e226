//! snarkjs' JSON: files as it and its peers leave them, and numbers as decimal strings.
//!
//! A tree of JSON values can take a hundred times the memory of its text. So a reader parses a file only into slices
//! of its text, and makes a tree of one number or one point at a time.

mod job;
mod list;

pub(crate) use job::JobJson;
pub(crate) use list::for_each_item;

use crate::scalar::is_below;
use crate::signature::Signature;
use crate::{Error, Result, Source};
use num_bigint::BigUint;
use proofrack_groth16::CurveKind;
use proofrack_groth16::curve::{CheckedPoint, PointError};
use proofrack_plugin_api::Scalar;
use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// No coordinate is longer, and parsing takes time quadratic in the length.
const MAX_DIGITS: usize = 256;

/// The room for each scalar in a list: 78 digits on an indented line, in UTF-16.
pub(crate) const MAX_SCALAR_BYTES: u64 = 256;

/// No point's text is longer, however it is indented.
const MAX_POINT_BYTES: usize = 8 << 10;

/// Early versions of snarkjs wrote `groth`.
pub(crate) fn check_protocol(source: &Source, protocol: Option<&str>) -> Result<()> {
    match protocol {
        None | Some("groth16" | "groth") => Ok(()),
        Some(other) => {
            Err(source.error(format_args!("its protocol is {:?}, not \"groth16\"", shortened(other))))
        }
    }
}

pub(crate) fn curve(source: &Source, name: &str) -> Result<CurveKind> {
    shortened(name).parse().map_err(|cause| source.error(cause))
}

/// As much of a file's text as belongs in a message.
pub(crate) fn shortened(text: &str) -> String {
    text.chars().take(200).collect()
}

/// The text of a JSON file of at most `limit` bytes.
pub(crate) fn text(source: &Source, limit: u64, expected: &str) -> Result<String> {
    if Signature::of(source).is_some_and(|found| !found.is_json()) {
        return Err(source.is_not(expected));
    }
    let mut text = source.text_within(limit, expected)?;
    // Some versions of rapidsnark pad their output with NULs.
    text.truncate(text.trim_end_matches(|c: char| c == '\0' || c.is_whitespace()).len());
    Ok(text)
}

pub(crate) fn object<'a, T: Deserialize<'a>>(source: &Source, expected: &str, text: &'a str) -> Result<T> {
    // serde would take a list for a struct's fields in order.
    if text.trim_start().starts_with('[') {
        return Err(source.error(format_args!("this is not {expected}: it is a list")));
    }
    serde_json::from_str(text).map_err(|cause| malformed(source, expected, &cause))
}

fn malformed(source: &Source, expected: &str, cause: &serde_json::Error) -> Error {
    source.error(format_args!("this is not {expected}: {}", shortened(&cause.to_string())))
}

/// The tree of a number or a point, or `null` for text that is too long to be either.
pub(crate) fn tree(text: &RawValue) -> Value {
    let text = Some(text.get()).filter(|text| text.len() <= MAX_POINT_BYTES);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// Why an item of a list is no scalar. It never shows the item, which may be secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ScalarError {
    #[error("is not a string of decimal digits")]
    NotDigits,
    #[error("is not below the field's modulus")]
    TooLarge,
}

pub(crate) fn scalar(item: &Value, modulus: &Scalar) -> std::result::Result<Scalar, ScalarError> {
    let mut limbs = natural(item).ok_or(ScalarError::NotDigits)?.to_u64_digits();
    limbs.resize(limbs.len().max(4), 0);
    let scalar = limbs.try_into().ok().map(|limbs| Scalar { limbs });
    scalar.filter(|scalar| is_below(scalar, modulus)).ok_or(ScalarError::TooLarge)
}

/// Indents by one space, as snarkjs does.
pub(crate) fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b" "));
    value.serialize(&mut serializer).expect("strings and lists always serialize");
    bytes.push(b'\n');
    bytes
}

/// Reads a string of decimal or `0x` digits, or a JSON integer that lost no precision.
pub(crate) fn natural(value: &Value) -> Option<BigUint> {
    let Value::String(text) = value else { return value.as_u64().map(BigUint::from) };
    let (digits, radix) = text.strip_prefix("0x").map_or((text.as_str(), 10), |digits| (digits, 16));
    let plain = digits.len() <= MAX_DIGITS && digits.chars().all(|digit| digit.is_digit(radix));
    plain.then(|| BigUint::parse_bytes(digits.as_bytes(), radix)).flatten()
}

/// `[x, y, z]`, with z = 1, or 0 for infinity. A coordinate of degree 2 is `[c0, c1]`.
pub(crate) fn point_to_json<P: CheckedPoint>(point: &P) -> Value {
    let degree = degree::<P>();
    let coordinate = |parts: Vec<String>| if degree == 1 { json!(parts[0]) } else { json!(parts) };
    let small = |value: &str| coordinate(vec![value.into(), "0".into()]);
    if point.is_identity().into() {
        return json!([small("0"), small("1"), small("0")]);
    }
    let bytes = point.to_big_endian();
    let (x, y) = bytes.split_at(bytes.len() / 2);
    let decimal = |bytes: &[u8]| {
        let parts = bytes.rchunks(bytes.len() / degree);
        coordinate(parts.map(|part| BigUint::from_bytes_be(part).to_string()).collect())
    };
    json!([decimal(x), decimal(y), small("1")])
}

/// The outer error is for a value that does not have the shape of a point.
pub(crate) fn point_from_json<P: CheckedPoint>(
    source: &Source,
    name: &str,
    text: &RawValue,
) -> Result<std::result::Result<P, PointError>> {
    point(&tree(text))
        .ok_or_else(|| source.error(format_args!("{name} is not an affine point in decimal strings")))
}

/// How many elements of the base field make a coordinate.
fn degree<P: CheckedPoint>() -> usize {
    P::LIMBS / (2 * P::BASE_MODULUS.len())
}

fn point<P: CheckedPoint>(value: &Value) -> Option<std::result::Result<P, PointError>> {
    let degree = degree::<P>();
    let coordinate = |value: &Value| -> Option<Vec<BigUint>> {
        let parts = if degree == 1 { std::slice::from_ref(value) } else { value.as_array()? };
        parts.iter().map(natural).collect::<Option<Vec<_>>>().filter(|parts| parts.len() == degree)
    };
    let [x, y, z] = value.as_array()?.as_slice() else { return None };
    let (x, y, z) = (coordinate(x)?, coordinate(y)?, coordinate(z)?);
    if z[0].bits() > 1 || z[1..].iter().any(|part| part.bits() > 0) {
        return None;
    }
    if z[0].bits() == 0 {
        return Some(Ok(P::identity()));
    }
    let part_bytes = P::LIMBS * 8 / (2 * degree);
    let mut bytes = Vec::new();
    for part in x.iter().rev().chain(y.iter().rev()).map(BigUint::to_bytes_be) {
        bytes.extend(std::iter::repeat_n(0, part_bytes.saturating_sub(part.len())).chain(part));
    }
    // An x that is too large can look like the flag for infinity.
    Some(P::from_big_endian(&bytes).and_then(|point| point.finite().or(Err(PointError::OffCurve))))
}

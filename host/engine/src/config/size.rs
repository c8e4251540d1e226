//! An amount of memory in a config.

use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
use std::fmt;

const UNITS: [(&str, u64); 9] = [
    ("", 1),
    ("B", 1),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("TiB", 1 << 40),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
];

/// A number of bytes above 0, written as a number or with a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SizeVisitor)
    }
}

struct SizeVisitor;

impl Visitor<'_> for SizeVisitor {
    type Value = Size;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a size above 0, such as \"512 MiB\" or \"1.5 GiB\"")
    }

    fn visit_i64<E: de::Error>(self, bytes: i64) -> Result<Size, E> {
        let size = u64::try_from(bytes).ok().filter(|bytes| *bytes > 0).map(Size);
        size.ok_or_else(|| E::invalid_value(Unexpected::Signed(bytes), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Size, E> {
        let unit = text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = text.trim().strip_suffix(unit).and_then(|digits| digits.parse::<f64>().ok());
        let unit = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
        // A fraction of a byte is a unit that was forgotten.
        let size = number.zip(unit).filter(|(number, (_, unit))| *unit > 1 || number.fract() == 0.0);
        let bytes = size.map(|(number, (_, unit))| number * *unit as f64);
        bytes
            .filter(|bytes| (1.0..u64::MAX as f64).contains(bytes))
            .map(|bytes| Size(bytes as u64))
            .ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
}

//! An amount of memory in a config.

use bytesize::ByteSize;
use serde::de::{Deserialize, Deserializer, Error};
use toml::Value;

/// A number of bytes above 0, written as a number or with a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let bytes = match &value {
            // A fraction of a byte is a unit that was forgotten.
            Value::String(text) if text.trim().parse().is_ok_and(|bytes: f64| bytes.fract() != 0.0) => None,
            Value::String(text) => text.trim().parse::<ByteSize>().ok().map(|size| size.0),
            other => other.as_integer().and_then(|bytes| bytes.try_into().ok()),
        };
        let wrong =
            || Error::custom(format!("{value} is not a size above 0, such as \"512 MiB\" or \"1.5 GiB\""));
        bytes.filter(|bytes| (1..u64::MAX).contains(bytes)).map(Size).ok_or_else(wrong)
    }
}

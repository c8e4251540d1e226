//! How a config names a device.

use serde::Serialize;
use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
use std::fmt;

/// An entry of a backend's `devices`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged)]
pub enum DeviceChoice {
    /// Its number in the plugin's list.
    Index(u32),
    /// Its UUID, which survives renumbering.
    Uuid(String),
}

impl<'de> Deserialize<'de> for DeviceChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DeviceVisitor)
    }
}

struct DeviceVisitor;

impl Visitor<'_> for DeviceVisitor {
    type Value = DeviceChoice;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a device's number without quotes, or its UUID")
    }

    fn visit_i64<E: de::Error>(self, index: i64) -> Result<DeviceChoice, E> {
        let wrong = |_| E::invalid_value(Unexpected::Signed(index), &self);
        u32::try_from(index).map(DeviceChoice::Index).map_err(wrong)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<DeviceChoice, E> {
        if text.trim().chars().all(|c| c.is_ascii_digit()) {
            return Err(E::invalid_value(Unexpected::Str(text), &self));
        }
        Ok(DeviceChoice::Uuid(text.trim().into()))
    }
}

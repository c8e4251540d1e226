//! How a config names a device.

use serde::Serialize;
use serde::de::{Deserialize, Deserializer, Error};
use toml::Value;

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
        let value = Value::deserialize(deserializer)?;
        let is_uuid = |text: &&str| !text.chars().all(|c| c.is_ascii_digit());
        let uuid = value.as_str().map(str::trim).filter(is_uuid).map(|uuid| Self::Uuid(uuid.into()));
        let index = value.as_integer().and_then(|index| index.try_into().ok()).map(Self::Index);
        uuid.or(index).ok_or_else(|| {
            Error::custom(format!("{value} is not a device's number without quotes, or its UUID"))
        })
    }
}

//! An entry of the `backends` table.

use super::{ConfigFile, DeviceChoice, Size};
use crate::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;
use toml::{Spanned, Value};

/// Where a backend runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// In a worker process, whose crash costs a job only a fallback.
    #[default]
    Process,
    /// On threads of the host, which a crash takes with it.
    None,
}

/// A backend's settings, once they have been checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct BackendEntry {
    pub(crate) name: String,
    pub(crate) library: PathBuf,
    /// The folder of the config file.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) isolation: Isolation,
    /// The executable of its workers, in place of the program's.
    pub(crate) worker: Option<PathBuf>,
    /// The digest that the library must have, in lower case.
    pub(crate) sha256: Option<String>,
    pub(crate) devices: Vec<DeviceChoice>,
    /// Whether one worker gets all of the devices.
    pub(crate) spread: bool,
    pub(crate) key_memory: Option<u64>,
    pub(crate) threads: Option<usize>,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) load_timeout: Option<Duration>,
    pub(crate) prove_timeout: Option<Duration>,
}

/// A backend's settings, as the file has them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `library`")]
pub(super) struct BackendTable {
    library: PathBuf,
    sha256: Option<Spanned<String>>,
    #[serde(default)]
    devices: Vec<Spanned<DeviceChoice>>,
    #[serde(default)]
    spread: bool,
    key_memory: Option<Size>,
    threads: Option<NonZero<u16>>,
    isolation: Option<Spanned<Isolation>>,
    load_timeout_ms: Option<NonZero<u64>>,
    prove_timeout_ms: Option<NonZero<u64>>,
    #[serde(default)]
    options: toml::Table,
}

impl BackendTable {
    /// `stock` has what the table does not say: the name, the worker, and the best isolation that there is.
    pub(super) fn into_entry(self, file: &ConfigFile, stock: BackendEntry) -> Result<BackendEntry> {
        let lacks_worker = |asked: &&Spanned<_>| {
            (*asked.get_ref(), stock.isolation) == (Isolation::Process, Isolation::None)
        };
        if let Some(asked) = self.isolation.as_ref().filter(lacks_worker) {
            let cure =
                "call `proofrack::enable_workers()` first in `main`, or set `worker` to a proofrack binary";
            return Err(file.error(asked, format!("this program has no worker process: {cure}")));
        }
        let is_digest = |text: &str| hex::decode(text).is_ok_and(|bytes| bytes.len() == 32);
        if let Some(pin) = self.sha256.as_ref().filter(|pin| !is_digest(pin.get_ref().trim())) {
            return Err(file.error(pin, "`sha256` must be 64 hexadecimal digits, as sha256sum prints them"));
        }
        if let Some((_, device)) =
            self.devices.iter().enumerate().find(|(index, it)| self.devices[..*index].contains(it))
        {
            return Err(file.error(device, "`devices` names this device twice"));
        }
        let duration = |ms: NonZero<u64>| Duration::from_millis(ms.get());
        let text = |value| match value {
            Value::String(text) => text,
            other => other.to_string(),
        };
        Ok(BackendEntry {
            library: self.library,
            folder: Some(file.folder().into()),
            isolation: self.isolation.map_or(stock.isolation, Spanned::into_inner),
            sha256: self.sha256.map(|pin| pin.get_ref().trim().to_ascii_lowercase()),
            devices: self.devices.into_iter().map(Spanned::into_inner).collect(),
            spread: self.spread,
            key_memory: self.key_memory.map(|size| size.0),
            threads: self.threads.map(|threads| threads.get().into()),
            options: self.options.into_iter().map(|(name, value)| (name, text(value))).collect(),
            load_timeout: self.load_timeout_ms.map(duration),
            prove_timeout: self.prove_timeout_ms.map(duration),
            ..stock
        })
    }
}

//! The config: backends, keys, and the routes between them.

mod device;
mod file;
mod nats;
mod route;
mod service;
mod size;
mod synthesis;

pub use device::DeviceChoice;
pub use nats::NatsConfig;
pub use service::ServiceConfig;
pub use size::Size;
pub use synthesis::SynthesisConfig;

use crate::{Error, KeyFiles, KeyShape, Priority, Program};
use proofrack_formats::Source;
use route::Route;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where a backend runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// In a worker process, whose crash costs a job only a fallback.
    #[default]
    Process,
    /// On threads of the host, which a crash takes with it.
    None,
}

impl Isolation {
    /// That of a backend whose entry does not say, given the config's `worker`.
    fn best(worker: Option<&Path>, program: &Program) -> Self {
        if worker.is_some() || program.worker.is_some() { Self::Process } else { Self::None }
    }
}

/// An entry of the `backends` table.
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

/// A checked config. The default has no keys, and tries the stock backends in their order.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(crate) backends: Vec<BackendEntry>,
    keys: Vec<KeyFiles>,
    routes: Vec<Route>,
    service: ServiceConfig,
    nats: Option<NatsConfig>,
    synthesis: SynthesisConfig,
    worker: Option<PathBuf>,
}

impl Config {
    /// Reads a TOML file. Paths in it are relative to its folder.
    pub fn read(path: &Path, program: &Program) -> proofrack_formats::Result<Self> {
        let source = Source::open(path)?;
        let absolute = std::path::absolute(path).map_err(|cause| source.error(cause))?;
        let folder = absolute.parent().unwrap_or(&absolute);
        file::parse(&source.text("a TOML config")?, folder, program).map_err(|cause| source.error(cause))
    }

    /// The `service` table.
    pub fn service(&self) -> &ServiceConfig {
        &self.service
    }

    /// The `nats` table.
    pub fn nats(&self) -> Option<&NatsConfig> {
        self.nats.as_ref()
    }

    /// The `synthesis` table.
    pub fn synthesis(&self) -> &SynthesisConfig {
        &self.synthesis
    }

    /// The `keys` table, in the file's order.
    pub fn keys(&self) -> &[KeyFiles] {
        &self.keys
    }

    /// What a name or a path stands for. A file that the config lists keeps its name and its pin.
    pub fn key_files(&self, name_or_path: &Path) -> KeyFiles {
        self.key(name_or_path)
            .cloned()
            .unwrap_or_else(|| KeyFiles { key: name_or_path.into(), ..KeyFiles::default() })
    }

    /// The entry with this name, or else the first whose key is this file.
    fn key(&self, name_or_path: &Path) -> Option<&KeyFiles> {
        let named = |files: &&KeyFiles| files.name.as_deref().map(Path::new) == Some(name_or_path);
        self.keys.iter().find(named).or_else(|| {
            let file = name_or_path.canonicalize().ok()?;
            self.keys.iter().find(|files| files.key.canonicalize().is_ok_and(|key| key == file))
        })
    }

    pub(crate) fn default_to_stock(&mut self, program: &Program) {
        if self.backends.is_empty() {
            let isolation = Isolation::best(self.worker.as_deref(), program);
            self.backends.extend(program.builtins.iter().map(|stock| BackendEntry {
                name: stock.name.into(),
                library: stock.library.into(),
                isolation,
                worker: self.worker.clone(),
                ..BackendEntry::default()
            }));
        }
    }

    /// The candidate that the next such job tries first, if it is that job's turn to.
    pub(crate) fn candidate(&self, key: &KeyShape, priority: Priority) -> Option<&str> {
        let candidate = self.routes.iter().find(|route| route.matches(key, priority))?.candidate.as_ref()?;
        candidate.takes_next_job().then(|| candidate.backend.get_ref().as_str())
    }

    pub(crate) fn is_only_a_candidate(&self, backend: &str) -> bool {
        let is_it = |name: &toml::Spanned<String>| name.get_ref() == backend;
        self.routes.iter().flat_map(|route| &route.candidate).any(|candidate| is_it(&candidate.backend))
            && !self.routes.iter().flat_map(|route| route.backends.get_ref()).any(is_it)
    }

    /// The backends of the first route that matches. With no routes, all of them.
    pub(crate) fn route(&self, key: &KeyShape, priority: Priority) -> Result<Vec<&str>, Error> {
        if self.routes.is_empty() {
            return Ok(self.backends.iter().map(|backend| backend.name.as_str()).collect());
        }
        let route = self.routes.iter().find(|route| route.matches(key, priority)).ok_or_else(|| {
            let name = key.name.as_ref().map_or("an unnamed key".into(), |name| format!("key {name}"));
            let priority = format!("{priority:?}").to_lowercase();
            Error::NoRoute(format!(
                "{name} on {} with {} constraints, at {priority} priority",
                key.curve, key.constraints
            ))
        })?;
        Ok(route.backends.get_ref().iter().map(|name| name.get_ref().as_str()).collect())
    }
}

#[cfg(test)]
mod tests;

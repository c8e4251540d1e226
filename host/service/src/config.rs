//! The service's part of the config: the tables `service`, `cuzk` and `nats`.

use crate::{CuzkConfig, NatsConfig};
use proofrack_engine::{ConfigFile, Result, Size};
use serde::Deserialize;
use std::num::NonZero;
use std::path::PathBuf;
use toml::Spanned;

/// The tables, checked, with their paths taken from the config's folder.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The `service` table.
    pub service: ServiceConfig,
    /// The `cuzk` table.
    pub cuzk: CuzkConfig,
    /// The `nats` table.
    pub nats: Option<NatsConfig>,
}

impl Settings {
    /// Reads them, for a config whose keys have these names.
    pub fn new(file: &ConfigFile, key_names: &[String]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Tables {
            service: Option<Spanned<ServiceConfig>>,
            #[serde(default)]
            cuzk: CuzkConfig,
            nats: Option<Spanned<NatsConfig>>,
        }
        let tables: Tables = file.tables()?;
        let mut service = tables.service.clone().map(Spanned::into_inner).unwrap_or_default();
        if let Some((table, name)) =
            tables.service.as_ref().zip(service.preload.iter().find(|name| !key_names.contains(name)))
        {
            return Err(file.error(table, format!("`preload` names {name:?}, and no key is named so")));
        }
        service.token_file = service.token_file.map(|path| file.folder().join(path));
        if let Some(path) = service.listen.strip_prefix("unix:") {
            service.listen = format!("unix:{}", file.folder().join(path).display());
        }
        let check = |table: Spanned<NatsConfig>| {
            table.get_ref().clone().checked(file.folder()).map_err(|rule| file.error(&table, rule))
        };
        Ok(Self {
            service,
            cuzk: tables.cuzk.within(file.folder()),
            nats: tables.nats.map(check).transpose()?,
        })
    }
}

/// Where the service listens, and its limits.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [service] table")]
#[non_exhaustive]
pub struct ServiceConfig {
    /// `HOST:PORT`, or `unix:PATH`.
    pub listen: String,
    /// A file that holds the bearer token.
    pub token_file: Option<PathBuf>,
    /// The names, beside loopback's, that a request's `Host` may have.
    pub hosts: Vec<String>,
    /// The keys to load at the start.
    pub preload: Vec<String>,
    /// The threads that read witnesses and circuits.
    pub threads: Option<NonZero<u16>>,
    /// The largest witness.
    pub max_body: Size,
    /// The most jobs that are queued or running.
    pub max_jobs: NonZero<u16>,
    /// The most memory that their witnesses take.
    pub max_queued: Size,
    /// The most open connections.
    pub max_connections: NonZero<u16>,
    /// The most finished jobs that are remembered.
    pub max_results: NonZero<u32>,
    /// How long a finished job is remembered.
    pub result_ttl_ms: NonZero<u32>,
    /// How long a client may stay silent.
    pub idle_timeout_ms: NonZero<u32>,
    /// How long accepted jobs may take to finish once the service is told to stop.
    pub drain_timeout_ms: NonZero<u32>,
}

impl ServiceConfig {
    /// The largest input that could ever be queued.
    pub(crate) fn largest_body(&self) -> u64 {
        self.max_body.0.min(self.max_queued.0)
    }
}

impl Default for ServiceConfig {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7616".into(),
            token_file: None,
            hosts: Vec::new(),
            preload: Vec::new(),
            threads: None,
            max_body: Size(1 << 30),
            max_jobs: const { NonZero::new(1024).unwrap() },
            max_queued: Size(4 << 30),
            max_connections: const { NonZero::new(2048).unwrap() },
            max_results: const { NonZero::new(10_000).unwrap() },
            result_ttl_ms: const { NonZero::new(3_600_000).unwrap() },
            idle_timeout_ms: const { NonZero::new(30_000).unwrap() },
            drain_timeout_ms: const { NonZero::new(300_000).unwrap() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Settings> {
        Settings::new(&ConfigFile::new("c.toml", "/etc/proofrack", text.into()), &[])
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (text, expected) in [
            ("[service]\nmax_body = 0", "line 2: 0 is not a size"),
            ("[service]\nport = 1", "line 2: unknown field `port`"),
            ("\n[service]\npreload = ['k']", "line 2: `preload` names \"k\""),
            ("[cuzk]\nlisten = '9820'", "line 2: \"9820\" is not HOST:PORT"),
            ("[cuzk]\nallow = ['10.0.0.0/33']", "line 2: \"10.0.0.0/33\" is not an address or a network"),
            ("[nats]\nfarm = 'a.b'", "line 1: `farm` must be"),
            ("[nats]\nuser = 'a'", "line 1: `user` and `password_file` go together"),
            ("[nats]\nlease_ms = 15", "line 1: `lease_ms` must be at least 1000"),
            ("[nats]\npassword = 'a'", "line 2: unknown field `password`"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.message.starts_with(&format!("c.toml: {expected}")), "{error}");
        }
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let service = parse("[service]\nlisten = 'unix:s'\ntoken_file = 't'").unwrap().service;
        assert_eq!(
            (&*service.listen, service.token_file),
            ("unix:/etc/proofrack/s", Some("/etc/proofrack/t".into()))
        );
    }
}

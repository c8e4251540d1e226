//! The `service` table. The engine only reads it, so that its mistakes have lines like any other.

use super::Size;
use serde::Deserialize;
use std::num::NonZero;
use std::path::PathBuf;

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

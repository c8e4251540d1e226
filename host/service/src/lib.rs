//! The proving service and its clients.
//!
//! ```text
//! HTTP -+-> upload (key, route, room) -> a thread for the job -> prover -> the job's report
//! NATS -+
//! ```
//!
//! The order of jobs is the engine's business: each accepted job has a thread that waits in its queue.
//! The service decides which jobs to accept, and remembers how they ended. `http` and `farm` only carry them.

mod address;
mod admission;
mod client;
mod config;
mod daemon;
mod error;
mod farm;
mod http;
mod job;
mod metrics;
mod report;
mod service;
mod store;
mod upload;
mod wipe;

pub use address::Address;
pub use client::{Client, read_token};
pub use config::{ServiceConfig, Settings};
pub use daemon::{Options, serve};
pub use error::{Result, ServiceError, ServiceErrorKind};
pub use farm::{FarmChange, FarmClient, FarmSettings, NatsConfig};
pub use job::{InputKind, Submission};
pub use report::{JobReport, JobState, PartitionCount, Try};
pub use upload::ReadFilecoin;
pub use wipe::WipingAllocator;

use std::time::Duration;

fn millis(ms: impl Into<u32>) -> Duration {
    Duration::from_millis(ms.into().into())
}

/// One that nobody can guess.
fn new_id() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

fn is_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A variant's name in JSON.
fn json_name(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

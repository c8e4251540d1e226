//! The proving service and its client.
//!
//! ```text
//! http -> guard -> ledger (room?) -> a thread for the job -> engine -> report
//! ```
//!
//! The order of jobs is the engine's business: each accepted job has a thread that waits in its line.
//! The service decides which jobs to accept, and remembers how they ended. As a node of a farm, it
//! also pulls jobs from NATS, which then take the same way.

mod address;
mod client;
mod daemon;
mod fleet;
mod http;
mod job;
mod ledger;
mod metrics;
mod problem;
mod report;
mod sector;
mod service;
mod wipe;

pub use address::Address;
pub use client::{Client, read_token};
pub use daemon::{Options, serve};
pub use fleet::FleetClient;
pub use job::Order;
pub use problem::{Kind, Problem, Refusal};
pub use report::{JobReport, JobState, PartitionCount, Phase, Try};
pub use sector::ReadCommit1;
pub use wipe::WipingAllocator;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// No lock here guards an invariant that a panic could leave broken, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn millis(ms: impl Into<u32>) -> Duration {
    Duration::from_millis(ms.into().into())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// One that nobody can guess.
fn new_id() -> String {
    hex(&rand::random::<[u8; 16]>())
}

fn is_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A variant's name in JSON.
fn word(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().into()
}

//! Many machines on one NATS JetStream queue, with no coordinator.
//!
//! ```text
//! client: store input -> create record -> queue id -> send wakeup      wait for the record
//! node:          pull id -> claim record -> fetch input -> prove -> end record -> delete input -> ack
//! ```
//!
//! The queue delivers an id at least once. What makes one result of that is the job's record, which
//! changes only by compare-and-swap, and never once it has ended. Every step can be repeated.

mod client;
mod config;
mod connect;
mod delivery;
mod inputs;
mod lanes;
mod members;
mod node;
mod record;
mod streams;

pub use client::FarmClient;
pub use config::NatsConfig;
pub(crate) use node::Node;

use std::time::{Duration, Instant};

/// A failure to talk to NATS, which may pass.
type NatsError = async_nats::Error;

const NO_ANSWER: &str = "it does not answer";

const RETRY_EVERY: Duration = Duration::from_millis(200);

/// Repeats a step until it works or the time is up, so that a server's restart costs only a wait.
async fn retry<T, F: Future<Output = Result<T, NatsError>>>(
    limit: Duration,
    step: impl Fn() -> F,
) -> Result<T, NatsError> {
    let start = Instant::now();
    loop {
        match step().await {
            Err(error) if start.elapsed() < limit => log::debug!("NATS: {error}"),
            outcome => return outcome,
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}

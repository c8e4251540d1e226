//! Many machines on one NATS JetStream queue, with no coordinator.
//!
//! ```text
//! client: encrypt and store input -> create record -> queue id -> send wakeup      wait for the record
//! node:   pull id -> claim record -> fetch and decrypt input -> prove -> end record -> delete input -> ack
//! ```
//!
//! The queue delivers an id at least once. A job still has only one result, because its record changes only by
//! compare-and-swap, and never once it has ended. Every step can be repeated.

mod api;
mod client;
mod config;
mod configure;
mod connect;
mod consumers;
mod delivery;
mod fingerprint;
mod idempotency;
mod inputs;
mod key_list;
mod lanes;
mod members;
mod node;
mod pull;
mod record;
mod secret;
mod secret_file;
mod settings;
mod snapshot;
mod status;
mod stream_plan;
mod streams;
mod tries;

pub use client::FarmClient;
pub use config::NatsConfig;
pub(crate) use node::Node;
pub use settings::{FarmChange, FarmSettings};

use crate::ServiceError;
use api::Refusal;
use std::time::{Duration, Instant};

/// A failure to talk to NATS, which may pass.
type NatsError = async_nats::Error;

const NO_ANSWER: &str = "it does not answer";

const RETRY_EVERY: Duration = Duration::from_millis(200);

fn nats_failed(error: NatsError) -> ServiceError {
    ServiceError::unavailable(format_args!("NATS failed: {error}"))
}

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

/// As [`retry`], but a [`Refusal`] is returned at once.
async fn retry_unless_refused<T, F: Future<Output = Result<T, NatsError>>>(
    limit: Duration,
    step: impl Fn() -> F,
) -> Result<T, NatsError> {
    let attempt = || async {
        match step().await {
            Err(error) if !error.is::<Refusal>() => Err(error),
            answer => Ok(answer),
        }
    };
    retry(limit, attempt).await?
}

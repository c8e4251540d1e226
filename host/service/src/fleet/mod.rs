//! Many machines on one NATS JetStream queue, with no coordinator.
//!
//! ```text
//! client: store witness -> create record -> queue id -> ring bell        wait for the record
//! node:          pull id -> claim record -> fetch witness -> prove -> end record -> delete witness -> ack
//! ```
//!
//! The queue delivers an id at least once. What makes one result of that is the job's record, which
//! changes only by compare-and-swap, and never once it has ended. Every step can be repeated.

mod client;
mod connect;
mod farm;
mod lanes;
mod node;
mod record;
mod roster;
mod witnesses;
mod work;

pub use client::FleetClient;
pub(crate) use node::Node;

use std::time::{Duration, Instant};

/// A failure to talk to NATS, which may pass.
type Trouble = async_nats::Error;

const SILENCE: &str = "it does not answer";

const RETRY_EVERY: Duration = Duration::from_millis(200);

/// Repeats a step until it works or the time is up, so that a server's restart costs only a wait.
async fn persist<T, F: Future<Output = Result<T, Trouble>>>(
    patience: Duration,
    step: impl Fn() -> F,
) -> Result<T, Trouble> {
    let start = Instant::now();
    loop {
        match step().await {
            Err(trouble) if start.elapsed() < patience => log::debug!("NATS: {trouble}"),
            outcome => return outcome,
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}

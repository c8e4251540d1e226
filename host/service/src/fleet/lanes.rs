//! Which lane a node looks in next, and the look itself.
//!
//! A standing pull on every lane could bring more jobs than there is room for, and in any order. So a
//! node asks one lane at a time for one job, and a bell tells it when an empty lane is worth asking again.

use super::farm::{Farm, Lane};
use super::{SILENCE, Trouble};
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use futures_util::StreamExt;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A bell can overtake its job inside the server, so the first look after an empty one comes soon.
const FIRST_PAUSE: Duration = Duration::from_millis(4);

/// Bounds the wait of a job whose bell was lost, or whose lease has run out.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const PULL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Lanes(HashMap<String, Watch>);

struct Watch {
    consumer: Option<PullConsumer>,
    look_at: Instant,
    pause: Duration,
}

impl Lanes {
    fn watch(&mut self, lane: &Lane) -> &mut Watch {
        let new = || Watch { consumer: None, look_at: Instant::now(), pause: FIRST_PAUSE };
        self.0.entry(lane.name()).or_insert_with(new)
    }

    pub(super) fn look_at(&mut self, lane: &Lane) -> Instant {
        self.watch(lane).look_at
    }

    pub(super) fn ring(&mut self, lane_name: &[u8]) {
        if let Some(watch) = str::from_utf8(lane_name).ok().and_then(|name| self.0.get_mut(name)) {
            (watch.look_at, watch.pause) = (watch.look_at.min(Instant::now()), FIRST_PAUSE);
        }
    }

    pub(super) async fn pull(&mut self, farm: &Farm, lane: &Lane) -> Result<Option<Message>, Trouble> {
        let watch = self.watch(lane);
        let pulled = tokio::time::timeout(PULL_TIMEOUT, watch.pull(farm, lane)).await;
        let pulled = pulled.unwrap_or_else(|_| Err(SILENCE.into()));
        (watch.look_at, watch.pause) = match &pulled {
            Ok(Some(_)) => (Instant::now(), FIRST_PAUSE),
            Ok(None) => (Instant::now() + watch.pause, (4 * watch.pause).min(LONGEST_PAUSE)),
            Err(_) => (Instant::now() + LONGEST_PAUSE, FIRST_PAUSE),
        };
        pulled
    }
}

impl Watch {
    /// After a failure the consumer is made again, in case the server has lost it.
    async fn pull(&mut self, farm: &Farm, lane: &Lane) -> Result<Option<Message>, Trouble> {
        let config = || pull::Config {
            durable_name: Some(lane.name()),
            filter_subject: farm.queue_subject(lane),
            ack_wait: crate::millis(farm.settings.lease_ms),
            // Nodes take only what they have room for, and a job's record counts its tries.
            max_ack_pending: -1,
            max_deliver: -1,
            ..pull::Config::default()
        };
        let consumer = match self.consumer.take() {
            Some(consumer) => consumer,
            None => farm.queue.create_consumer(config()).await?,
        };
        let message = consumer.fetch().max_messages(1).messages().await?.next().await.transpose()?;
        self.consumer = Some(consumer);
        Ok(message)
    }
}

//! Polls the lanes for jobs, and keeps each lane's time for its next poll.
//!
//! A standing pull on every lane could bring more jobs than there is room for, and in any order. So a
//! node asks one lane at a time for one job, and a wakeup tells it when an empty lane is worth asking again.

use super::streams::{Farm, Lane};
use super::{NO_ANSWER, NatsError};
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use futures_util::StreamExt;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A wakeup can overtake its job inside the server, so the first poll after an empty one comes soon.
const FIRST_PAUSE: Duration = Duration::from_millis(4);

/// Bounds the wait of a job whose wakeup was lost, or whose lease has run out.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const PULL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Lanes(HashMap<String, LanePoller>);

struct LanePoller {
    consumer: Option<PullConsumer>,
    next_poll: Instant,
    pause: Duration,
}

impl Lanes {
    fn poller(&mut self, lane: &Lane) -> &mut LanePoller {
        let new = || LanePoller { consumer: None, next_poll: Instant::now(), pause: FIRST_PAUSE };
        self.0.entry(lane.name()).or_insert_with(new)
    }

    pub(super) fn next_poll(&mut self, lane: &Lane) -> Instant {
        self.poller(lane).next_poll
    }

    pub(super) fn wake(&mut self, lane_name: &[u8]) {
        if let Some(poller) = str::from_utf8(lane_name).ok().and_then(|name| self.0.get_mut(name)) {
            (poller.next_poll, poller.pause) = (poller.next_poll.min(Instant::now()), FIRST_PAUSE);
        }
    }

    pub(super) async fn pull(&mut self, farm: &Farm, lane: &Lane) -> Result<Option<Message>, NatsError> {
        let poller = self.poller(lane);
        let pulled = tokio::time::timeout(PULL_TIMEOUT, poller.pull(farm, lane)).await;
        let pulled = pulled.unwrap_or_else(|_| Err(NO_ANSWER.into()));
        (poller.next_poll, poller.pause) = match &pulled {
            Ok(Some(_)) => (Instant::now(), FIRST_PAUSE),
            Ok(None) => (Instant::now() + poller.pause, (4 * poller.pause).min(LONGEST_PAUSE)),
            Err(_) => (Instant::now() + LONGEST_PAUSE, FIRST_PAUSE),
        };
        pulled
    }
}

impl LanePoller {
    /// After a failure the consumer is made again, in case the server has lost it.
    async fn pull(&mut self, farm: &Farm, lane: &Lane) -> Result<Option<Message>, NatsError> {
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

//! How a client waits for a job's end, and finds out that none will come.

use super::{FarmClient, RECORD_POLL, RETRY_FOR, TIME_TO_REJOIN};
use crate::farm::record::Record;
use crate::farm::{nats_failed, retry};
use crate::{JobReport, Result, ServiceError, ServiceErrorKind, is_id};
use async_nats::Subscriber;
use futures_util::StreamExt;
use proofrack_engine::Error;
use std::time::{Duration, Instant};

impl FarmClient {
    /// Waits for a job's end. This needs no secret.
    pub fn fetch(&self, id: &str) -> Result<JobReport> {
        if !is_id(id) {
            return Err(ServiceError::bad_input(format_args!(
                "{id:?} is not a job's id, which has 32 hexadecimal digits"
            )));
        }
        self.runtime.block_on(async {
            let endings = self.subscribe_to_end(id).await?;
            self.wait(self.look_up(id).await?, endings).await
        })
    }

    pub(super) async fn subscribe_to_end(&self, id: &str) -> Result<Subscriber> {
        let subject = self.farm.names.ended_subject(id);
        self.farm.client.subscribe(subject).await.map_err(|cause| nats_failed(cause.into()))
    }

    async fn look_up(&self, id: &str) -> Result<Record> {
        let unreachable =
            |error| nats_failed(format!("{error}; the job may still end: fetch {id} later").into());
        let record = retry(RETRY_FOR, || self.farm.record(id)).await.map_err(unreachable)?;
        record.ok_or_else(|| {
            ServiceError::new(ServiceErrorKind::NotFound, "there is no such job, or it has expired")
        })
    }

    pub(super) async fn wait(&self, mut record: Record, mut endings: Subscriber) -> Result<JobReport> {
        let (farm, id) = (&self.farm, record.report.id.clone());
        let mut last_seen_a_node = Instant::now();
        while !record.has_ended() {
            let pause = record.ms_left().map_or(RECORD_POLL, |ms| crate::millis(ms).min(RECORD_POLL));
            if let Ok(Some(message)) = tokio::time::timeout(pause, endings.next()).await {
                record = Record::decode(&message.payload).map_err(nats_failed)?;
                continue;
            }
            record = self.look_up(&id).await?;
            if record.ms_left() == Some(0) {
                let fail = |record: &mut Record| record.report.fail(Error::deadline_passed().into());
                record = retry(RETRY_FOR, || farm.change(&record, fail)).await.map_err(nats_failed)?;
                retry(RETRY_FOR, || farm.close(&record)).await.map_err(nats_failed)?;
            }
            match self.why_stuck(&record).await {
                None => last_seen_a_node = Instant::now(),
                Some((problem, limit)) if last_seen_a_node.elapsed() > limit => {
                    return Err(ServiceError::no_backend(format!(
                        "{problem}; it stays queued: fetch {id} later"
                    )));
                }
                Some(_) => {}
            }
        }
        Ok(record.report)
    }

    /// Why no live node can prove a job, and how long to wait for one that can.
    async fn why_stuck(&self, record: &Record) -> Option<(String, Duration)> {
        if record.has_ended() {
            return None;
        }
        let mut nodes = self.farm.members().await.ok()?;
        nodes.retain(|node| node.reads(record.version) && node.has_key(&record.key_digest));
        if nodes.is_empty() {
            return Some(("no node has the job's key now".into(), TIME_TO_REJOIN + self.farm.lease));
        }
        let problem =
            || format!("every node with the job's key has handed it back: {}", record.describe_tries());
        nodes
            .iter()
            .all(|node| record.troubled_nodes.contains(node.name()))
            .then(|| (problem(), TIME_TO_REJOIN))
    }
}

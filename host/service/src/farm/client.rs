//! A blocking client of a farm.

use super::connect::Connector;
use super::members::Member;
use super::record::{QueueMessage, Record, VERSION, request_digest};
use super::streams::Farm;
use super::{NatsError, RETRY_EVERY, retry};
use crate::NatsConfig;
use crate::Result;
use crate::{JobReport, ServiceError, ServiceErrorKind, Submission, is_id, new_id};
use async_nats::{HeaderMap, Subscriber, header::NATS_MESSAGE_ID};
use futures_util::{StreamExt, TryStreamExt};
use proofrack_engine::Error;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// How long a client goes on while NATS is away.
const RETRY_FOR: Duration = Duration::from_secs(60);

/// After an outage the list of nodes is empty until the nodes have found the server again.
const TIME_TO_REJOIN: Duration = Duration::from_secs(10);

/// How often a client that waits reads the job's record, in case the message of its end was lost.
const RECORD_POLL: Duration = Duration::from_secs(1);

/// One connection to a farm, for any number of calls.
pub struct FarmClient {
    farm: Farm,
    runtime: Runtime,
}

fn nats_failed(error: NatsError) -> ServiceError {
    ServiceError::unavailable(format_args!("NATS failed: {error}"))
}

/// The digest that the nodes give a name, if they agree on one.
fn choose_key(nodes: &[Member], name: &str, digest: Option<[u8; 32]>) -> Result<String> {
    let keys = || nodes.iter().flat_map(|node| &node.keys);
    let fitting: BTreeSet<_> = match digest.map(hex::encode) {
        Some(digest) => keys().filter(|key| key.digest == digest).map(|key| &key.digest).collect(),
        None => keys().filter(|key| key.name == name).map(|key| &key.digest).collect(),
    };
    let listed: BTreeSet<_> = keys().map(|key| format!("{} ({:.12})", key.name, key.digest)).collect();
    let listed = if listed.is_empty() { "none".into() } else { Vec::from_iter(listed).join(", ") };
    match (Vec::from_iter(fitting).as_slice(), digest) {
        ([only], _) => Ok((*only).clone()),
        ([], Some(digest)) => Err(ServiceError::no_backend(format!(
            "no node has the key {name} ({:.12}); they have: {listed}",
            hex::encode(digest)
        ))),
        ([], None) => {
            Err(ServiceError::no_backend(format!("no node has a key named {name:?}; they have: {listed}")))
        }
        _ => Err(ServiceError::bad_input(format_args!(
            "the nodes have different keys named {name:?}: {listed}; give --config with the one that you mean"
        ))),
    }
}

impl FarmClient {
    /// Fails at once if the server does not answer, or no node has ever joined the farm.
    pub fn connect(settings: &NatsConfig) -> Result<Self> {
        let (connector, runtime) = (Connector::new(settings)?, crate::client::runtime()?);
        let (url, name) = (&connector.url, &settings.farm);
        let client = runtime.block_on(connector.connect());
        let client = client.map_err(|cause| {
            ServiceError::unavailable(format_args!("cannot connect to NATS at {url}: {cause}"))
        })?;
        let farm = runtime.block_on(Farm::open(&client, settings)).map_err(|cause| {
            ServiceError::no_backend(format!(
                "no node has joined the farm {name:?} at {url}, or JetStream is off there: {cause}"
            ))
        })?;
        Ok(Self { farm, runtime })
    }

    /// Sends a job. `key_digest` says which key is meant, and without it the nodes' own names do.
    pub fn submit(
        &self,
        submission: &Submission,
        key_digest: Option<[u8; 32]>,
        input: &[u8],
        idempotency_key: Option<&str>,
        wait: bool,
    ) -> Result<JobReport> {
        self.runtime.block_on(async {
            let nodes = self.nodes().await.map_err(nats_failed)?;
            let key_digest = choose_key(&nodes, &submission.key, key_digest)?;
            if !nodes.iter().any(|node| node.could_do(&key_digest, submission)) {
                let backend =
                    submission.backend.as_ref().map(|name| format!(", and a backend named {name:?}"));
                let needs = format!(
                    "a route at {} priority{}",
                    crate::json_name(submission.priority),
                    backend.unwrap_or_default()
                );
                return Err(ServiceError::no_backend(format!(
                    "no node with the key {} has {needs}",
                    submission.key
                )));
            }
            let id = idempotency_key.map_or_else(new_id, |key| hex::encode(&Sha256::digest(key)[..16]));
            let request_digest =
                idempotency_key.map(|key| request_digest(key, &key_digest, submission, input));
            let record = Record {
                version: VERSION,
                submission: submission.clone(),
                key_digest,
                input_name: new_id(),
                request_digest,
                report: JobReport::queued(id, submission),
                revision: 0,
            };
            let endings = self.listen(&record.report.id).await?;
            let stored = self.enqueue(&record, input).await.map_err(nats_failed)?;
            match stored.request_digest == record.request_digest {
                true if wait => self.wait(stored, endings).await,
                true => Ok(stored.report),
                false => Err(ServiceError::conflict()),
            }
        })
    }

    async fn nodes(&self) -> Result<Vec<Member>, NatsError> {
        let mut empty_since = None;
        loop {
            let nodes = retry(RETRY_FOR, || self.farm.members()).await?;
            if !nodes.is_empty() || empty_since.get_or_insert_with(Instant::now).elapsed() > TIME_TO_REJOIN {
                return Ok(nodes);
            }
            tokio::time::sleep(RETRY_EVERY).await;
        }
    }

    /// Returns the stored record, which for a duplicate is the first one's.
    async fn enqueue(&self, record: &Record, input: &[u8]) -> Result<Record, NatsError> {
        let farm = &self.farm;
        farm.store_input(&record.input_name, input, RETRY_FOR).await?;
        let (stored, _) = retry(RETRY_FOR, || farm.compare_and_swap(record.clone())).await?;
        if stored.input_name != record.input_name {
            retry(RETRY_FOR, || farm.delete_input(&record.input_name)).await?;
        }
        if stored.has_ended() || !stored.report.tries.is_empty() {
            return Ok(stored);
        }
        // A duplicate of a job that no node has tried queues it too: the first client may have died before it could.
        let lane = stored.lane();
        let queue = || async {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_MESSAGE_ID, stored.input_name.as_str());
            let message =
                serde_json::to_vec(&QueueMessage { version: VERSION, id: stored.report.id.clone() })?;
            Ok(farm
                .context
                .publish_with_headers(farm.queue_subject(&lane), headers, message.into())
                .await?
                .await?)
        };
        retry(RETRY_FOR, queue).await?;
        farm.client.publish(farm.wakeup_subject(), lane.name().into()).await?;
        // The job is queued whatever becomes of the wakeup.
        let _ = tokio::time::timeout(RECORD_POLL, farm.client.flush()).await;
        Ok(stored)
    }

    /// Waits for a job's end.
    pub fn fetch(&self, id: &str) -> Result<JobReport> {
        if !is_id(id) {
            return Err(ServiceError::bad_input(format_args!(
                "{id:?} is not a job's id, which has 32 hexadecimal digits"
            )));
        }
        self.runtime.block_on(async {
            let endings = self.listen(id).await?;
            self.wait(self.look_up(id).await?, endings).await
        })
    }

    async fn listen(&self, id: &str) -> Result<Subscriber> {
        self.farm
            .client
            .subscribe(self.farm.ended_subject(id))
            .await
            .map_err(|cause| nats_failed(cause.into()))
    }

    async fn look_up(&self, id: &str) -> Result<Record> {
        let unreachable =
            |error| nats_failed(format!("{error}; the job may still end: fetch {id} later").into());
        let record = retry(RETRY_FOR, || self.farm.record(id)).await.map_err(unreachable)?;
        record.ok_or_else(|| {
            ServiceError::new(ServiceErrorKind::NotFound, "there is no such job, or it has expired")
        })
    }

    async fn wait(&self, mut record: Record, mut endings: Subscriber) -> Result<JobReport> {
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
                let fail = |report: &mut JobReport| report.fail(Error::deadline_passed().into());
                record = retry(RETRY_FOR, || farm.change(&record, fail)).await.map_err(nats_failed)?;
                retry(RETRY_FOR, || farm.close(&record)).await.map_err(nats_failed)?;
            }
            let waited = last_seen_a_node.elapsed();
            match farm.members().await {
                Ok(nodes)
                    if !record.has_ended() && !nodes.iter().any(|node| node.has(&record.key_digest)) =>
                {
                    if waited > TIME_TO_REJOIN + farm.lease() {
                        return Err(ServiceError::no_backend(format!(
                            "no node has the job's key now; it stays queued: fetch {id} later"
                        )));
                    }
                }
                _ => last_seen_a_node = Instant::now(),
            }
        }
        Ok(record.report)
    }

    /// The nodes, and the jobs in each lane that has any.
    pub fn status(&self) -> Result<Value> {
        let ask = async {
            // A lane has no consumer until a node first pulls from it, and then all that it holds is queued.
            let subjects: Vec<(String, usize)> =
                self.farm.queue.info_with_subjects(">").await?.try_collect().await?;
            let unpulled =
                |(subject, jobs): (String, usize)| Some((subject.rsplit_once('.')?.1.to_owned(), [jobs, 0]));
            let mut depths: BTreeMap<_, _> = subjects.into_iter().filter_map(unpulled).collect();
            let consumers: Vec<_> = self.farm.queue.consumers().try_collect().await?;
            depths.extend(
                consumers.into_iter().map(|it| (it.name, [it.num_pending as usize, it.num_ack_pending])),
            );
            Ok((self.farm.members().await?, depths))
        };
        let (nodes, depths) = self.runtime.block_on(ask).map_err(nats_failed)?;
        let names: BTreeMap<_, _> =
            nodes.iter().flat_map(|node| &node.keys).map(|key| (&*key.digest, &key.name)).collect();
        let (mut lanes, mut queued, mut running) = (Vec::new(), 0, 0);
        for (lane, [waiting, taken]) in depths.iter().filter(|(_, depth)| **depth != [0, 0]) {
            let Some((digest, priority)) = lane.split_once('_') else { continue };
            (queued, running) = (queued + waiting, running + taken);
            lanes.push(json!({
                "key": names.get(digest),
                "digest": digest,
                "priority": priority,
                "queued": waiting,
                "running": taken,
            }));
        }
        Ok(json!({ "nodes": nodes, "queue": { "queued": queued, "running": running, "lanes": lanes } }))
    }
}

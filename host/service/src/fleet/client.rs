//! A blocking client of a farm.

use super::connect::Dialer;
use super::farm::Farm;
use super::record::{Record, Summons, VERSION};
use super::roster::Entry;
use super::{RETRY_EVERY, Trouble, persist};
use crate::service::conflict;
use crate::{JobReport, Order, Problem, Refusal, hex, is_id, new_id};
use async_nats::{HeaderMap, Subscriber, header::NATS_MESSAGE_ID};
use futures_util::{StreamExt, TryStreamExt};
use proofrack_engine::{Error, NatsConfig};
use proofrack_formats::Witness;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// How long a client goes on while NATS is away.
const PATIENCE: Duration = Duration::from_secs(60);

/// After an outage the roster is empty until the nodes have found the server again.
const TIME_TO_REJOIN: Duration = Duration::from_secs(10);

/// How often a client that waits looks for itself, in case the news was lost.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// One connection to a farm, for any number of calls.
pub struct FleetClient {
    farm: Farm,
    runtime: Runtime,
}

fn away(trouble: Trouble) -> Problem {
    Refusal::Unavailable.because(format_args!("NATS failed: {trouble}"))
}

fn no_backend(message: String) -> Problem {
    Problem { message, ..Error::Exhausted.into() }
}

/// The digest that the nodes give a name, if they agree on one.
fn choose_key(nodes: &[Entry], name: &str, digest: Option<[u8; 32]>) -> Result<String, Problem> {
    let keys = || nodes.iter().flat_map(|node| &node.keys);
    let fitting: BTreeSet<_> = match digest.map(|digest| hex(&digest)) {
        Some(digest) => keys().filter(|key| key.digest == digest).map(|key| &key.digest).collect(),
        None => keys().filter(|key| key.name == name).map(|key| &key.digest).collect(),
    };
    let listed: BTreeSet<_> = keys().map(|key| format!("{} ({:.12})", key.name, key.digest)).collect();
    let listed = if listed.is_empty() { "none".into() } else { Vec::from_iter(listed).join(", ") };
    match (Vec::from_iter(fitting).as_slice(), digest) {
        ([only], _) => Ok((*only).clone()),
        ([], Some(digest)) => {
            Err(no_backend(format!("no node has the key {name} ({:.12}); they have: {listed}", hex(&digest))))
        }
        ([], None) => Err(no_backend(format!("no node has a key named {name:?}; they have: {listed}"))),
        _ => Err(Problem::bad_input(format_args!(
            "the nodes have different keys named {name:?}: {listed}; give --config with the one that you mean"
        ))),
    }
}

impl FleetClient {
    /// Fails at once if the server does not answer, or no node has ever joined the farm.
    pub fn connect(settings: &NatsConfig) -> Result<Self, Problem> {
        let (dialer, runtime) = (Dialer::new(settings)?, crate::client::runtime()?);
        let (url, name) = (&dialer.url, &settings.farm);
        let client = runtime.block_on(dialer.dial());
        let client = client.map_err(|cause| {
            Refusal::Unavailable.because(format_args!("cannot connect to NATS at {url}: {cause}"))
        })?;
        let farm = runtime.block_on(Farm::open(&client, settings)).map_err(|cause| {
            no_backend(format!(
                "no node has joined the farm {name:?} at {url}, or JetStream is off there: {cause}"
            ))
        })?;
        Ok(Self { farm, runtime })
    }

    /// Sends a job. `key_digest` says which key is meant, and without it the nodes' own names do.
    pub fn submit(
        &self,
        order: &Order,
        key_digest: Option<[u8; 32]>,
        witness: &Witness,
        idempotency_key: Option<&str>,
        wait: bool,
    ) -> Result<JobReport, Problem> {
        self.runtime.block_on(async {
            let nodes = self.nodes().await.map_err(away)?;
            let (key_digest, message) = (choose_key(&nodes, &order.key, key_digest)?, witness.to_message());
            if !nodes.iter().any(|node| node.could_do(&key_digest, order)) {
                let backend = order.backend.as_ref().map(|name| format!(", and a backend named {name:?}"));
                let needs = format!(
                    "a route at {} priority{}",
                    crate::word(order.priority),
                    backend.unwrap_or_default()
                );
                return Err(no_backend(format!("no node with the key {} has {needs}", order.key)));
            }
            let id = idempotency_key.map_or_else(new_id, |key| hex(&Sha256::digest(key)[..16]));
            // The key is not stored, so the digest gives no way to test a guess at the witness.
            let options =
                |key| format!("{:?}", (key, &key_digest, crate::word(order.priority), &order.backend));
            let request_digest =
                idempotency_key.map(|key| Sha256::new_with_prefix(options(key)).chain_update(&message));
            let record = Record {
                version: VERSION,
                order: order.clone(),
                key_digest,
                witness: new_id(),
                request_digest: request_digest.map(|digest| hex(&digest.finalize())),
                report: JobReport::queued(id, order),
                revision: 0,
            };
            let news = self.listen(&record.report.id).await?;
            let standing = self.enqueue(&record, &message).await.map_err(away)?;
            match standing.request_digest == record.request_digest {
                true if wait => self.wait(standing, news).await,
                true => Ok(standing.report),
                false => Err(conflict()),
            }
        })
    }

    async fn nodes(&self) -> Result<Vec<Entry>, Trouble> {
        let mut empty_since = None;
        loop {
            let nodes = persist(PATIENCE, || self.farm.roster()).await?;
            if !nodes.is_empty() || empty_since.get_or_insert_with(Instant::now).elapsed() > TIME_TO_REJOIN {
                return Ok(nodes);
            }
            tokio::time::sleep(RETRY_EVERY).await;
        }
    }

    /// Returns the record that stands, which for a duplicate is the first one's.
    async fn enqueue(&self, record: &Record, message: &[u8]) -> Result<Record, Trouble> {
        let farm = &self.farm;
        farm.store_witness(&record.witness, message, PATIENCE).await?;
        let (standing, _) = persist(PATIENCE, || farm.swap(record.clone())).await?;
        if standing.witness != record.witness {
            persist(PATIENCE, || farm.delete_witness(&record.witness)).await?;
        }
        if standing.has_ended() || !standing.report.tries.is_empty() {
            return Ok(standing);
        }
        // A duplicate of a job that no node has tried queues it too: the first client may have died before it could.
        let lane = standing.lane();
        let queue = || async {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_MESSAGE_ID, standing.witness.as_str());
            let summons = serde_json::to_vec(&Summons { version: VERSION, id: standing.report.id.clone() })?;
            Ok(farm
                .context
                .publish_with_headers(farm.queue_subject(&lane), headers, summons.into())
                .await?
                .await?)
        };
        persist(PATIENCE, queue).await?;
        farm.client.publish(farm.bell_subject(), lane.name().into()).await?;
        // The job is queued whatever becomes of the bell.
        let _ = tokio::time::timeout(LOOK_EVERY, farm.client.flush()).await;
        Ok(standing)
    }

    /// Waits for a job's end.
    pub fn fetch(&self, id: &str) -> Result<JobReport, Problem> {
        if !is_id(id) {
            return Err(Problem::bad_input(format_args!(
                "{id:?} is not a job's id, which has 32 hexadecimal digits"
            )));
        }
        self.runtime.block_on(async {
            let news = self.listen(id).await?;
            self.wait(self.look_up(id).await?, news).await
        })
    }

    async fn listen(&self, id: &str) -> Result<Subscriber, Problem> {
        self.farm.client.subscribe(self.farm.ended_subject(id)).await.map_err(|cause| away(cause.into()))
    }

    async fn look_up(&self, id: &str) -> Result<Record, Problem> {
        let unreachable =
            |trouble| away(format!("{trouble}; the job may still end: fetch {id} later").into());
        let record = persist(PATIENCE, || self.farm.record(id)).await.map_err(unreachable)?;
        record.ok_or_else(|| Refusal::NotFound.because("there is no such job, or it has expired"))
    }

    async fn wait(&self, mut record: Record, mut news: Subscriber) -> Result<JobReport, Problem> {
        let (farm, id) = (&self.farm, record.report.id.clone());
        let mut last_seen_a_node = Instant::now();
        while !record.has_ended() {
            let pause = record.ms_left().map_or(LOOK_EVERY, |ms| crate::millis(ms).min(LOOK_EVERY));
            if let Ok(Some(message)) = tokio::time::timeout(pause, news.next()).await {
                record = Record::decode(&message.payload).map_err(away)?;
                continue;
            }
            record = self.look_up(&id).await?;
            if record.ms_left() == Some(0) {
                let fail = |report: &mut JobReport| report.fail(Error::DeadlinePassed.into(), Vec::new());
                record = persist(PATIENCE, || farm.change(&record, fail)).await.map_err(away)?;
                persist(PATIENCE, || farm.close(&record)).await.map_err(away)?;
            }
            let waited = last_seen_a_node.elapsed();
            match farm.roster().await {
                Ok(nodes)
                    if !record.has_ended() && !nodes.iter().any(|node| node.has(&record.key_digest)) =>
                {
                    if waited > TIME_TO_REJOIN + farm.lease() {
                        return Err(no_backend(format!(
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
    pub fn status(&self) -> Result<Value, Problem> {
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
            Ok((self.farm.roster().await?, depths))
        };
        let (nodes, depths) = self.runtime.block_on(ask).map_err(away)?;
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

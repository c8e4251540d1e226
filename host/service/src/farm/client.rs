//! A blocking client of a farm.

use super::api::{self, Refusal};
use super::connect::{Connector, request_timeout};
use super::fingerprint::StoredFingerprint;
use super::idempotency::NamedRequest;
use super::members::Member;
use super::record::{QueueMessage, Record, VERSION, VERSION_1};
use super::secret_file::SecretFile;
use super::settings::lease_of;
use super::streams::{Bucket, Farm, Lane, Names};
use super::{FarmChange, FarmSettings, NatsError, RETRY_EVERY, nats_failed, retry, retry_unless_refused};
use crate::{JobReport, NatsConfig, Result, ServiceError, ServiceErrorKind, Submission, is_id, new_id};
use async_nats::{HeaderMap, Subscriber, header::NATS_MESSAGE_ID};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use proofrack_engine::Error;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// How long a client goes on while NATS is away.
const RETRY_FOR: Duration = Duration::from_secs(60);

/// After an outage, nodes are missing from the list until they have found the server again.
const TIME_TO_REJOIN: Duration = Duration::from_secs(10);

/// How often a client that waits reads the job's record, in case the message of its end was lost.
const RECORD_POLL: Duration = Duration::from_secs(1);

/// How long a client that sends many jobs goes by one list of the nodes.
const SNAPSHOT_LIFETIME: Duration = Duration::from_secs(1);

/// An error names no more of the nodes' keys than this.
const MOST_KEYS_LISTED: usize = 20;

/// One connection to a farm, for any number of calls.
pub struct FarmClient {
    farm: Farm,
    config: NatsConfig,
    /// Whether connecting met an outage.
    was_slow_to_connect: bool,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    runtime: Runtime,
}

/// What a client must know of a farm before it sends a job.
struct Snapshot {
    nodes: Vec<Member>,
    fingerprint: Option<StoredFingerprint>,
    taken: Instant,
}

impl Snapshot {
    /// The digest of the key that a job means, if a node has that key and a route for the job.
    fn find_key(&self, submission: &Submission, digest: Option<[u8; 32]>) -> Result<String> {
        let digest = self.choose_key(&submission.key, digest.map(hex::encode))?;
        if self.nodes.iter().any(|node| node.has_route(&digest, submission)) {
            return Ok(digest);
        }
        let backend = submission.backend.as_ref().map(|name| format!(", and a backend named {name:?}"));
        Err(ServiceError::no_backend(format!(
            "no node with the key {} has a route at {} priority{}",
            submission.key,
            crate::json_name(submission.priority),
            backend.unwrap_or_default()
        )))
    }

    /// Without a digest, it is the one that the nodes give the name, if they agree on one.
    fn choose_key(&self, name: &str, digest: Option<String>) -> Result<String> {
        let keys = || self.nodes.iter().flat_map(|node| node.keys.iter());
        let fitting: BTreeSet<_> = match &digest {
            Some(digest) => keys().filter(|key| key.digest == *digest).map(|key| &key.digest).collect(),
            None => keys().filter(|key| key.name == name).map(|key| &key.digest).collect(),
        };
        let list = |only_this_name: bool| {
            let keys = keys().filter(|key| !only_this_name || key.name == name);
            let all = BTreeSet::from_iter(keys.map(|key| format!("{} ({:.12})", key.name, key.digest)));
            let listed = Vec::from_iter(all.iter().take(MOST_KEYS_LISTED).map(String::as_str)).join(", ");
            match all.len() {
                0 => "none".into(),
                1..=MOST_KEYS_LISTED => listed,
                count => format!("{listed} and {} more, which `status` lists", count - MOST_KEYS_LISTED),
            }
        };
        match (Vec::from_iter(fitting).as_slice(), digest) {
            ([only], _) => Ok((*only).clone()),
            ([], Some(digest)) => Err(ServiceError::no_backend(format!(
                "no node has the key {name} ({digest:.12}); they have: {}",
                list(false)
            ))),
            ([], None) => Err(ServiceError::no_backend(format!(
                "no node has a key named {name:?}; they have: {}",
                list(false)
            ))),
            _ => Err(ServiceError::bad_input(format_args!(
                "the nodes have different keys named {name:?}: {}; give --config with the one that you mean",
                list(true)
            ))),
        }
    }
}

impl FarmClient {
    /// Fails at once if no server answers, or no node has ever joined the farm.
    pub fn connect(config: &NatsConfig) -> Result<Self> {
        let (connector, runtime) = (Connector::new(config)?, crate::client::runtime()?);
        let (url, names, start) = (&connector.url, Names(config.farm.clone()), Instant::now());
        let unreachable =
            |cause| ServiceError::unavailable(format_args!("cannot connect to NATS at {url}: {cause}"));
        let assumed_lease = FarmSettings::DEFAULT.with(&FarmChange::of(config)).lease();
        let farm = runtime.block_on(async {
            let mut client = connector.connect(assumed_lease).await.map_err(unreachable)?;
            let stream = names.bucket_stream(Bucket::Nodes);
            let lease = match retry_unless_refused(RETRY_FOR, || api::stream_info(&client, &stream)).await {
                Err(cause) if cause.is::<Refusal>() => {
                    return Err(ServiceError::no_backend(format!(
                        "no node has joined the farm {:?} at {url}, or JetStream is off there: {cause}",
                        config.farm
                    )));
                }
                info => lease_of(&info.map_err(nats_failed)?),
            };
            // A connection's timers must be short enough for the farm's lease, and cannot be changed.
            if lease < assumed_lease {
                client = retry(RETRY_FOR, || connector.connect(lease)).await.map_err(unreachable)?;
            }
            Ok(Farm::new(names, client, lease))
        })?;
        let was_slow_to_connect = start.elapsed() > request_timeout(assumed_lease);
        Ok(Self { farm, config: config.clone(), was_slow_to_connect, snapshot: Mutex::default(), runtime })
    }

    /// Encrypts a job's input and sends the job. `key_digest` says which key is meant, and without it the nodes' own
    /// names do.
    pub fn submit(
        &self,
        submission: &Submission,
        key_digest: Option<[u8; 32]>,
        input: &[u8],
        idempotency_key: Option<&str>,
        wait: bool,
    ) -> Result<JobReport> {
        self.runtime.block_on(async {
            let (snapshot, key_digest) = self.find_key(submission, key_digest).await?;
            let request = idempotency_key.map(|idempotency_key| NamedRequest {
                idempotency_key,
                key_digest: &key_digest,
                submission,
                input,
            });
            if let Some(request) = &request
                && let Some(earlier) = self.find_version_1_job(request).await?
            {
                let endings = self.subscribe_to_end(&earlier.report.id).await?;
                return self.enqueue_and_wait(earlier, endings, wait).await;
            }

            let can_decrypt = |node: &Member| node.reads(VERSION) && node.has_route(&key_digest, submission);
            let fingerprint =
                snapshot.fingerprint.as_ref().filter(|_| snapshot.nodes.iter().any(can_decrypt));
            let fingerprint = fingerprint.ok_or_else(|| {
                ServiceError::no_backend(
                    "the nodes for this job are too old to decrypt its input: upgrade one",
                )
            })?;
            let secret = fingerprint.check(&SecretFile::of(&self.config)?)?;
            let id = request.as_ref().map_or_else(new_id, |request| request.id(&secret));
            let record = Record {
                request_digest: request.map(|request| request.digest(&secret)),
                secret_fingerprint: Some(secret.fingerprint()),
                ..Record::new(id, submission, key_digest.clone())
            };
            let endings = self.subscribe_to_end(&record.report.id).await?;
            let encrypted = secret.encrypt(input, &record.associated_data());
            let stored = self.store(&record, encrypted).await.map_err(nats_failed)?;
            if stored.request_digest != record.request_digest {
                return Err(ServiceError::conflict());
            }
            self.enqueue_and_wait(stored, endings, wait).await
        })
    }

    async fn take_snapshot(&self) -> Result<Arc<Snapshot>> {
        let read = || async { tokio::try_join!(self.farm.members(), self.farm.stored_fingerprint()) };
        let (nodes, fingerprint) = retry(RETRY_FOR, read).await.map_err(nats_failed)?;
        let snapshot = Snapshot { nodes, fingerprint, taken: Instant::now() };
        Ok(Arc::clone(self.snapshot.lock().insert(Arc::new(snapshot))))
    }

    /// As [`Snapshot::find_key`]. Where there are signs of an outage, it gives the nodes time to come back.
    async fn find_key(
        &self,
        submission: &Submission,
        digest: Option<[u8; 32]>,
    ) -> Result<(Arc<Snapshot>, String)> {
        let recent = self.snapshot.lock().clone().filter(|it| it.taken.elapsed() < SNAPSHOT_LIFETIME);
        if let Some(snapshot) = recent
            && let Ok(digest) = snapshot.find_key(submission, digest)
        {
            return Ok((snapshot, digest));
        }
        let start = Instant::now();
        let mut snapshot = self.take_snapshot().await?;
        let met_outage = self.was_slow_to_connect
            || snapshot.nodes.is_empty()
            || start.elapsed() > request_timeout(self.farm.lease);
        let give_up_at = Instant::now() + if met_outage { TIME_TO_REJOIN } else { Duration::ZERO };
        loop {
            match snapshot.find_key(submission, digest) {
                Err(error) if error.kind == ServiceErrorKind::NoBackend && Instant::now() < give_up_at => {}
                found => return found.map(|digest| (snapshot, digest)),
            }
            tokio::time::sleep(RETRY_EVERY).await;
            snapshot = self.take_snapshot().await?;
        }
    }

    /// The job that a client of version 1 made with this idempotency key, if there is one.
    async fn find_version_1_job(&self, request: &NamedRequest<'_>) -> Result<Option<Record>> {
        let id = request.version_1_id();
        let record = retry(RETRY_FOR, || self.farm.record(&id)).await.map_err(nats_failed)?;
        match record.filter(|record| record.version == VERSION_1) {
            Some(record)
                if !request.repeats_version_1(&record.submission, record.request_digest.as_deref()) =>
            {
                Err(ServiceError::conflict())
            }
            record => Ok(record),
        }
    }

    /// Stores a job's input and then its record. Returns the stored record, which for a duplicate is the first one's.
    async fn store(&self, record: &Record, input: Vec<u8>) -> Result<Record, NatsError> {
        let farm = &self.farm;
        farm.store_input(&record.input_name, &input, RETRY_FOR).await?;
        let (stored, _) = retry(RETRY_FOR, || farm.compare_and_swap(record.clone())).await?;
        if stored.input_name != record.input_name {
            retry(RETRY_FOR, || farm.delete_input(record)).await?;
        }
        Ok(stored)
    }

    async fn enqueue_and_wait(&self, record: Record, endings: Subscriber, wait: bool) -> Result<JobReport> {
        // A duplicate of a job that no node has tried queues it too: the first client may have died before it could.
        if !record.has_ended() && record.report.tries.is_empty() {
            self.enqueue(&record).await.map_err(nats_failed)?;
        }
        if wait { self.wait(record, endings).await } else { Ok(record.report) }
    }

    /// The server drops a second message for the same job.
    async fn enqueue(&self, record: &Record) -> Result<(), NatsError> {
        let (farm, lane_name) = (&self.farm, record.lane().name());
        let publish = || async {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_MESSAGE_ID, record.input_name.as_str());
            let message = QueueMessage { version: record.version, id: record.report.id.clone() };
            let (subject, message) = (farm.names.queue_subject(&lane_name), serde_json::to_vec(&message)?);
            Ok(farm.context.publish_with_headers(subject, headers, message.into()).await?.await?)
        };
        retry(RETRY_FOR, publish).await?;
        farm.client.publish(farm.names.wakeup_subject(), lane_name.into()).await?;
        // The job is queued whatever becomes of the wakeup.
        let _ = tokio::time::timeout(RECORD_POLL, farm.client.flush()).await;
        Ok(())
    }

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

    async fn subscribe_to_end(&self, id: &str) -> Result<Subscriber> {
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

    /// The nodes, and the jobs in each lane that has any.
    pub fn status(&self) -> Result<Value> {
        let read = || async { Ok((self.farm.members().await?, self.lane_depths().await?)) };
        let (nodes, depths) =
            self.runtime.block_on(retry_unless_refused(RETRY_FOR, read)).map_err(nats_failed)?;
        let keys = nodes.iter().flat_map(|node| node.keys.iter());
        let names: BTreeMap<_, _> = keys.map(|key| (&key.digest, &key.name)).collect();
        let (mut lanes, mut queued, mut running) = (Vec::new(), 0, 0);
        for (name, depth) in depths.iter().filter(|(_, depth)| depth.queued + depth.running > 0) {
            let Some(lane) = Lane::parse(name) else { continue };
            (queued, running) = (queued + depth.queued, running + depth.running);
            lanes.push(json!({
                "key": names.get(&lane.digest),
                "digest": lane.digest,
                "priority": lane.priority,
                "format": lane.version,
                "queued": depth.queued,
                "running": depth.running,
            }));
        }
        let nodes = Vec::from_iter(nodes.iter().map(Member::to_json));
        Ok(json!({ "nodes": nodes, "queue": { "queued": queued, "running": running, "lanes": lanes } }))
    }

    /// By the lanes' names.
    async fn lane_depths(&self) -> Result<BTreeMap<String, LaneDepth>, NatsError> {
        // A lane has no consumer until a node first pulls from it, and until then all that it holds is queued.
        let occupied = self.farm.occupied_lanes().await?.into_iter();
        let mut depths = BTreeMap::from_iter(
            occupied.map(|(lane, queued)| (lane.name(), LaneDepth { queued, running: 0 })),
        );
        let queue = self.farm.context.get_stream_no_info(self.farm.names.queue_stream()).await?;
        for consumer in queue.consumers().try_collect::<Vec<_>>().await? {
            let depth = LaneDepth { queued: consumer.num_pending, running: consumer.num_ack_pending as u64 };
            depths.insert(consumer.name, depth);
        }
        Ok(depths)
    }

    /// Changes the farm for all of its nodes, and returns its settings. An empty change only reads them.
    pub fn configure(&self, change: &FarmChange) -> Result<FarmSettings> {
        self.runtime.block_on(self.farm.configure(change, &self.config))
    }
}

struct LaneDepth {
    queued: u64,
    running: u64,
}

//! A blocking client of a farm.

mod wait;

use super::api::{self, Refusal};
use super::connect::{Connector, request_timeout};
use super::idempotency::NamedRequest;
use super::members::Member;
use super::record::{QueueMessage, Record, VERSION, VERSION_1};
use super::secret_file::SecretFile;
use super::settings::lease_of;
use super::snapshot::Snapshot;
use super::streams::{Bucket, Farm, Names};
use super::{FarmChange, FarmSettings, NatsError, RETRY_EVERY, nats_failed, retry, retry_unless_refused};
use crate::{JobReport, NatsConfig, Result, ServiceError, ServiceErrorKind, Submission, new_id};
use async_nats::{HeaderMap, Subscriber, header::NATS_MESSAGE_ID};
use parking_lot::Mutex;
use serde_json::Value;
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

/// One connection to a farm, for any number of calls.
pub struct FarmClient {
    farm: Farm,
    config: NatsConfig,
    /// Whether connecting met an outage.
    was_slow_to_connect: bool,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    runtime: Runtime,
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

    /// The nodes, and the jobs in each lane that has any.
    pub fn status(&self) -> Result<Value> {
        self.runtime.block_on(retry_unless_refused(RETRY_FOR, || self.farm.status())).map_err(nats_failed)
    }

    /// Changes the farm for all of its nodes, and returns its settings. An empty change only reads them.
    pub fn configure(&self, change: &FarmChange) -> Result<FarmSettings> {
        self.runtime.block_on(self.farm.configure(change, &self.config))
    }
}

//! One delivery of a job to a node, from the pull to the acknowledgement.

use super::inputs::object_digest;
use super::key_list::NamedKey;
use super::members::Member;
use super::node::{Membership, Node};
use super::pull::BackendShare;
use super::record::{QueueMessage, Record, VERSION_1};
use super::secret::least_input_size;
use super::tries::{Claim, Outcome};
use super::{NatsError, RETRY_EVERY, nats_failed, retry};
use crate::admission::Reservation;
use crate::service::blocking;
use crate::upload::{Payload, Upload};
use crate::{JobReport, Result, ServiceError, ServiceErrorKind, Submission, new_id};
use async_nats::jetstream::{AckKind, Message};
use proofrack_engine::{Error, Request};
use proofrack_prover::Key;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;

/// How long a node holds on to a job, or to its proof, while NATS is away.
const RETRY_FOR: Duration = Duration::from_secs(300);

/// A job that is handed back waits for this long, so that a failing node does not spin on it.
const BEFORE_ANOTHER_TRY: Duration = Duration::from_millis(500);

/// After so many deliveries, which take five minutes or more, a node no longer leaves a job to others.
const MOST_DEFERRALS: i64 = 600;

/// The size that a stored record may have beyond its JSON: the message's headers, with a margin.
const HEADER_BYTES: usize = 256;

/// What a node has set aside for a job before it pulls it.
pub(super) struct Room {
    pub(super) reservation: Reservation,
    pub(super) share: BackendShare,
}

pub(super) struct Delivery {
    node: Arc<Node>,
    membership: Arc<Membership>,
    id: String,
    /// This node's name for the job's key.
    key_name: String,
    key: Arc<Key>,
}

impl Delivery {
    pub(super) fn start(
        node: Arc<Node>,
        membership: Arc<Membership>,
        message: Message,
        (key_name, key): NamedKey,
        room: Room,
    ) {
        let id = match QueueMessage::decode(&message.payload) {
            Ok(Some(message)) => message.id,
            unread => {
                let lease = membership.farm.lease;
                let verdict = if unread.is_ok() { AckKind::Term } else { AckKind::Nak(Some(lease)) };
                node.log_error(unread.err().unwrap_or_else(|| "a message in the queue is no job".into()));
                return drop(tokio::spawn(async move { message.ack_with(verdict).await }));
            }
        };
        // After an outage a job can come again while it still runs here. That run will acknowledge it.
        if node.held.lock().insert(id.clone()) {
            tokio::spawn(Self { node, membership, id, key_name, key }.run(message, room));
        }
    }

    async fn run(self, message: Message, room: Room) {
        let keep_lease = async {
            loop {
                sleep(self.node.lease() / 4).await;
                // If this does not arrive, the job may be proved twice, and still has one result.
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let verdict = tokio::select! {
            verdict = self.handle(room, message.info().map_or(0, |info| info.delivered)) => verdict,
            never = keep_lease => never,
        };
        let verdict = verdict.unwrap_or_else(|error| {
            log::warn!("job {} goes back to the queue: {error}", self.id);
            AckKind::Nak(Some(self.node.lease()))
        });
        // If this does not arrive, the job comes again, and its record says what is left to do.
        let _ = message.ack_with(verdict).await;
        self.node.held.lock().remove(&self.id);
    }

    async fn handle(&self, room: Room, deliveries: i64) -> Result<AckKind, NatsError> {
        let farm = &self.membership.farm;
        let Some(mut record) = retry(farm.lease, || farm.record(&self.id)).await? else {
            return Ok(AckKind::Ack);
        };
        let mut pause = BEFORE_ANOTHER_TRY;
        if !record.has_ended() && !self.should_defer(&record, deliveries).await? {
            // Trouble that has come twice is likely to last, and the job may have no other node.
            if record.troubled_nodes.contains(&self.node.name) {
                pause = farm.lease;
            }
            record = self.try_once(record, room).await?;
        }
        if !record.has_ended() {
            return Ok(AckKind::Nak(Some(pause)));
        }
        retry(RETRY_FOR, || farm.close(&record)).await.map(|()| AckKind::Ack)
    }

    /// A node that has handed a job back, or lacks the backend that it names, leaves it to one that can do better.
    async fn should_defer(&self, record: &Record, deliveries: i64) -> Result<bool, NatsError> {
        let named = Request { backend: record.submission.backend.as_deref(), ..Request::default() };
        let lacks_backend = named.backend.is_some()
            && self.node.service.prover.engine().first_ready(&self.key.shape(), named).is_none();
        // A node must not confirm its own error just because the others are busy.
        let may_defer = deliveries <= MOST_DEFERRALS || record.unconfirmed_error.is_some();
        let has_reason = lacks_backend || record.was_handed_back_by(&self.node.name);
        Ok(may_defer && has_reason && self.another_node_can_start(record).await?)
    }

    /// Whether a node that has not handed the job back would start it, given room.
    async fn another_node_can_start(&self, record: &Record) -> Result<bool, NatsError> {
        let can_start = |node: &Member| {
            node.name() != self.node.name
                && !record.was_handed_back_by(node.name())
                && node.reads(record.version)
                && node.can_start(&record.key_digest, &record.submission)
        };
        Ok(self.membership.farm.members().await?.iter().any(can_start))
    }

    async fn try_once(&self, record: Record, room: Room) -> Result<Record, NatsError> {
        let farm = &self.membership.farm;
        let claim = Claim { node: &self.node.name, id: new_id(), max_tries: self.node.max_tries() };
        // A job that may kill nodes has its last try alone, so that it does not use up the tries of others.
        let guard = match claim.is_last_try_after_a_death(&record) {
            true => (Some(self.node.exclusive.write().await), None),
            false => (None, Some(self.node.exclusive.read().await)),
        };
        let record = retry(RETRY_FOR, || farm.change(&record, |record| claim.begin(record))).await?;
        if record.has_ended() {
            return Ok(record);
        }
        let outcome = self.prove(&record, room).await;
        drop(guard);
        let outcome = match outcome {
            Ok(Outcome::Unconfirmed(report))
                if !retry(RETRY_FOR, || self.another_node_can_start(&record)).await? =>
            {
                Outcome::Ended(report)
            }
            Ok(outcome) => outcome,
            Err(error) => Outcome::NodeTrouble(error.to_string()),
        };
        if let Outcome::Failed(problem) | Outcome::NodeTrouble(problem) = &outcome {
            log::warn!("job {} was not proved here: {}", self.id, problem.replace(char::is_control, " "));
        }
        let conclude = |record: &mut Record| {
            claim.conclude(record, &outcome);
            self.fit_to_payload_limit(record);
        };
        retry(RETRY_FOR, || farm.change(&record, conclude)).await
    }

    /// A result that the server would refuse could never end its job.
    fn fit_to_payload_limit(&self, record: &mut Record) {
        let most = self.membership.farm.client.max_payload();
        let fits =
            |record: &Record| serde_json::to_vec(record).is_ok_and(|it| it.len() + HEADER_BYTES <= most);
        if !record.has_ended() || fits(record) {
            return;
        }
        record.report.phases.clear();
        if !fits(record) {
            record.report = record.report.without_proof();
            let message = format!(
                "the result is larger than the NATS server's max_payload of {most} bytes: raise that limit"
            );
            record.report.fail(ServiceError::new(ServiceErrorKind::TooLarge, message));
        }
    }

    /// Runs the job as a local one. `Err` is this node's own trouble.
    async fn prove(&self, record: &Record, room: Room) -> Result<Outcome> {
        let Room { reservation, share: _share } = room;
        let service = &self.node.service;
        let submission = Submission {
            key: self.key_name.clone(),
            deadline_ms: record.ms_left(),
            ..record.submission.clone()
        };
        if submission.deadline_ms == Some(0) {
            return Ok(self.failure(record, Error::deadline_passed().into()));
        }
        let mut upload = Upload::begin_reserved(service, submission, self.id.clone(), reservation)?;
        // The upload has found its key by name, and a reload may have given that name to another key.
        let key = service.key(&self.key_name)?;
        if key.digest() != self.key.digest() {
            return Err(ServiceError::unavailable("a reload has replaced the job's key"));
        }
        // A circuit that cannot be read is this node's trouble, and must not be taken for the job's fault.
        if !key.is_loaded() {
            let service = Arc::clone(service);
            blocking(move || Ok(service.prover.load(&key).map(drop)?)).await?;
        }
        let input = match self.fetch_input(record, &mut upload).await? {
            Ok(input) => input,
            Err(outcome) => return Ok(outcome),
        };
        match upload.finish(Payload::Body(input), false).await {
            Ok(job) => {
                job.ended().await;
                let report = job.collect().clone();
                Ok(Outcome::of(report, self.key.files()))
            }
            Err(error) => Ok(self.failure(record, error)),
        }
    }

    /// The outcome of a try that failed before it had a local job.
    fn failure(&self, record: &Record, error: ServiceError) -> Outcome {
        let mut report = JobReport::queued(self.id.clone(), &record.submission);
        report.fail(error);
        Outcome::of(report, self.key.files())
    }

    /// The job's input, checked and decrypted, or else how the try ends. The outer `Err` is this node's own trouble.
    async fn fetch_input(&self, record: &Record, upload: &mut Upload) -> Result<Result<Vec<u8>, Outcome>> {
        let Membership { farm, secret, .. } = &*self.membership;
        let refuse = |message: &str| Ok(Err(self.failure(record, ServiceError::bad_input(message))));
        let is_encrypted = record.version != VERSION_1;
        if is_encrypted && record.secret_fingerprint != Some(secret.fingerprint()) {
            let stored = retry(RETRY_FOR, || farm.stored_fingerprint()).await.map_err(nats_failed)?;
            if stored.is_some_and(|stored| stored.fingerprint == secret.fingerprint()) {
                return refuse(
                    "its input was encrypted with a secret that the farm has replaced: submit it again",
                );
            }
            return Err(ServiceError::unavailable(
                "the farm's secret has been replaced, and this node has the old one",
            ));
        }
        let found = retry(RETRY_FOR, || farm.find_input(&record.input_name)).await.map_err(nats_failed)?;
        let Some(found) = found else {
            return refuse("its input is no longer in the object store: submit it again");
        };
        // An encrypted input's exact size is known only once it has been decrypted.
        let size = if is_encrypted { least_input_size(found.size) } else { found.size };
        while let Err(error) = upload.reserve(size as u64) {
            match error.kind {
                ServiceErrorKind::Busy => sleep(RETRY_EVERY).await,
                ServiceErrorKind::TooLarge => return refuse(&error.message),
                _ => return Ok(Err(self.failure(record, error))),
            }
        }
        let read = || async {
            let mut bytes = Vec::new();
            if bytes.try_reserve_exact(found.size).is_err() {
                return Ok(None);
            }
            farm.read_input(&found, &mut bytes).await.map(|()| Some(bytes))
        };
        let no_memory =
            || ServiceError::new(ServiceErrorKind::OutOfMemory, "there is no memory for the input");
        let stored = retry(RETRY_FOR, read).await.map_err(nats_failed)?.ok_or_else(no_memory)?;

        let (secret, associated_data) = (secret.clone(), record.associated_data());
        let open = move || {
            if found.digest != Some(object_digest(&stored)) {
                return Err("does not have its stored digest");
            }
            match is_encrypted {
                true => {
                    secret.decrypt(stored, &associated_data).ok_or("is not the one that its client encrypted")
                }
                false => Ok(stored),
            }
        };
        // The damage may be in one replica, or on the way to this node, so another try may read it whole.
        let damaged = |flaw| Outcome::Failed(format!("the job's input {flaw}: submit it again"));
        blocking(move || Ok(open().map_err(damaged))).await
    }
}

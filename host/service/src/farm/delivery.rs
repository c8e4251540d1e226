//! One delivery of a job to a node, from the pull to the acknowledgement.

use super::members::Member;
use super::node::{BackendShare, Node};
use super::record::{QueueMessage, Record};
use super::streams::Farm;
use super::{NatsError, RETRY_EVERY, retry};
use crate::admission::Reservation;
use crate::service::blocking;
use crate::upload::Upload;
use crate::{JobReport, JobState, Result, ServiceError, ServiceErrorKind, Submission, Try, millis};
use async_nats::jetstream::{AckKind, Message};
use proofrack_engine::{Error, Request};
use proofrack_prover::Key;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;

/// How long a node holds on to a job, or to its proof, while NATS is away.
const RETRY_FOR: Duration = Duration::from_secs(300);

/// A job that is handed back waits for this long, so that a sick node does not spin on it.
const BEFORE_ANOTHER_TRY: Duration = Duration::from_millis(500);

/// After so many deliveries, about five minutes' worth, a node no longer leaves a job to others.
const MOST_DEFERRALS: i64 = 600;

/// The bytes of a record beside its report, with the message's headers.
const BESIDE_THE_REPORT: usize = 1024;

pub(super) struct Delivery {
    node: Arc<Node>,
    farm: Arc<Farm>,
    id: String,
    key: Arc<Key>,
}

type Room = (Reservation, BackendShare);

/// Whether another node would fail the same way.
fn is_the_jobs_fault(report: &JobReport) -> bool {
    use ServiceErrorKind::{BadInput, BadWitnessOrKey, Cancelled, DeadlinePassed, UnsatisfiedWitness};
    report.error.as_ref().is_none_or(|error| match error.kind {
        // With an attempt, a backend found this node's key file or options wrong.
        BadInput => report.attempts.is_empty(),
        kind => matches!(kind, UnsatisfiedWitness | BadWitnessOrKey | Cancelled | DeadlinePassed),
    })
}

fn out_of_tries(tries: &[Try]) -> ServiceError {
    let reason =
        |it: &Try| format!("node {}: {}", it.node, it.problem.as_deref().unwrap_or("it died or went silent"));
    let reasons = tries.iter().map(reason).collect::<Vec<_>>().join("; ");
    let message = format!("the job was given up after {} tries: {reasons}", tries.len());
    ServiceError::no_backend(message)
}

impl Delivery {
    pub(super) fn start(node: Arc<Node>, farm: Arc<Farm>, message: Message, key: Arc<Key>, room: Room) {
        let id = match QueueMessage::decode(&message.payload) {
            Ok(Some(message)) => message.id,
            unread => {
                let verdict = if unread.is_ok() { AckKind::Term } else { AckKind::Nak(Some(farm.lease())) };
                node.note(Err(unread.err().unwrap_or_else(|| "a message in the queue is no job".into())));
                return drop(tokio::spawn(async move { message.ack_with(verdict).await }));
            }
        };
        // After an outage a job can come again while it still runs here. That run will acknowledge it.
        if node.held.lock().insert(id.clone()) {
            tokio::spawn(Self { node, farm, id, key }.run(message, room));
        }
    }

    async fn run(self, message: Message, room: Room) {
        let lease = millis(self.farm.settings.lease_ms);
        let keep_lease = async {
            loop {
                sleep(lease / 4).await;
                // If this does not arrive, the job may be proved twice, and still has one result.
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let verdict = tokio::select! {
            verdict = self.handle(room, message.info().map_or(0, |info| info.delivered)) => verdict,
            never = keep_lease => never,
        };
        let verdict = verdict.unwrap_or_else(|error| {
            log::warn!("job {:?} goes back to the queue: {error}", self.id);
            AckKind::Nak(Some(lease))
        });
        // If this does not arrive, the job comes again, and its record says what is left to do.
        let _ = message.ack_with(verdict).await;
        self.node.held.lock().remove(&self.id);
    }

    async fn handle(&self, room: Room, deliveries: i64) -> Result<AckKind, NatsError> {
        let farm = &self.farm;
        let Some(mut record) = farm.record(&self.id).await? else { return Ok(AckKind::Ack) };
        if !record.has_ended() && (deliveries > MOST_DEFERRALS || !self.should_defer(&record).await?) {
            record = self.try_once(record, room).await?;
        }
        if !record.has_ended() {
            return Ok(AckKind::Nak(Some(BEFORE_ANOTHER_TRY)));
        }
        retry(RETRY_FOR, || farm.close(&record)).await.map(|()| AckKind::Ack)
    }

    /// A node that has failed a job, or lacks the backend that it names, leaves it to one that can do better.
    async fn should_defer(&self, record: &Record) -> Result<bool, NatsError> {
        let has_failed =
            |node: &str| record.report.tries.iter().any(|it| it.node == node && it.problem.is_some());
        let named = Request { backend: record.submission.backend.as_deref(), ..Request::default() };
        let lacks_backend = named.backend.is_some()
            && self.node.service.prover.engine().first_ready(&self.key.shape(), named).is_none();
        if !has_failed(&self.node.name) && !lacks_backend {
            return Ok(false);
        }
        let is_fresh = |node: &&Member| node.name != self.node.name && !has_failed(&node.name);
        Ok(self
            .farm
            .members()
            .await?
            .iter()
            .filter(is_fresh)
            .any(|node| node.can_start(&record.key_digest, &record.submission)))
    }

    fn max_tries(&self) -> usize {
        self.farm.settings.max_tries.get().into()
    }

    async fn try_once(&self, record: Record, room: Room) -> Result<Record, NatsError> {
        // A job that may kill nodes has its last try alone, so that it does not use up the tries of others.
        let tries = &record.report.tries;
        let is_suspect = tries.len() + 1 == self.max_tries() && tries.iter().any(|it| it.problem.is_none());
        let exclusive = match is_suspect {
            true => (Some(self.node.exclusive.write().await), None),
            false => (None, Some(self.node.exclusive.read().await)),
        };
        let claim = |report: &mut JobReport| self.claim(report, tries.len());
        let record = retry(RETRY_FOR, || self.farm.change(&record, claim)).await?;
        if record.has_ended() {
            return Ok(record);
        }
        let outcome = self.prove(&record, room).await;
        drop(exclusive);
        retry(RETRY_FOR, || self.farm.change(&record, |report| self.conclude(report, &outcome))).await
    }

    fn is_open_here(&self, it: &Try) -> bool {
        it.node == self.node.name && it.problem.is_none()
    }

    /// The try is on record before anything that could kill the node.
    fn claim(&self, report: &mut JobReport, earlier_tries: usize) {
        // A claim whose reply was lost is made again.
        if report.tries.len() > earlier_tries
            && report.tries.last().is_some_and(|last| self.is_open_here(last))
        {
            return;
        }
        if report.tries.len() >= self.max_tries() {
            return report.fail(out_of_tries(&report.tries));
        }
        report.tries.push(Try { node: self.node.name.clone(), problem: None });
        report.state = JobState::Running;
    }

    /// `Err` is a fault of this node's.
    fn conclude(&self, report: &mut JobReport, outcome: &Result<JobReport>) {
        let (problem, attempts) = match outcome {
            Ok(local) if is_the_jobs_fault(local) => {
                let JobReport { key, submitted_at_ms, tries, .. } = report.clone();
                *report = JobReport {
                    key,
                    submitted_at_ms,
                    tries,
                    node: Some(self.node.name.clone()),
                    ..local.clone()
                };
                return self.fit_to_payload_limit(report);
            }
            Ok(local) => {
                (local.error.as_ref().map(ServiceError::to_string).unwrap_or_default(), &local.attempts[..])
            }
            Err(error) => (error.to_string(), &[][..]),
        };
        let reasons = attempts.iter().map(|attempt| format!(" ({}: {})", attempt.backend, attempt.fault));
        let problem = Some(problem + &reasons.collect::<String>());
        let is_latest = report.tries.last().is_some_and(|last| self.is_open_here(last));
        report
            .tries
            .iter_mut()
            .filter(|it| self.is_open_here(it))
            .for_each(|it| it.problem.clone_from(&problem));
        match is_latest {
            true if report.tries.len() >= self.max_tries() => report.fail(out_of_tries(&report.tries)),
            true => report.state = JobState::Queued,
            // Its lease ran out, and another node has it.
            false => {}
        }
    }

    /// A result that the server would refuse could never end its job.
    fn fit_to_payload_limit(&self, report: &mut JobReport) {
        let most = self.farm.client.server_info().max_payload;
        let fits = |report: &JobReport| {
            serde_json::to_vec(report).is_ok_and(|it| it.len() + BESIDE_THE_REPORT <= most)
        };
        if fits(report) {
            return;
        }
        report.phases.clear();
        if !fits(report) {
            *report = report.without_proof();
            let message = format!("the result is larger than the NATS server's max_payload of {most} bytes");
            report.fail(ServiceError::new(ServiceErrorKind::TooLarge, message));
        }
    }

    /// The job as a local one, under this node's name for its key. `Err` is a fault of this node's.
    async fn prove(&self, record: &Record, (reservation, _share): Room) -> Result<JobReport> {
        let service = &self.node.service;
        let submission = Submission {
            key: self.key.name().into(),
            deadline_ms: record.ms_left(),
            ..record.submission.clone()
        };
        let failed = |error| {
            let mut report = JobReport::queued(self.id.clone(), &record.submission);
            report.fail(error);
            Ok(report)
        };
        if submission.deadline_ms == Some(0) {
            return failed(Error::deadline_passed().into());
        }
        let mut upload = Upload::begin_reserved(service, submission, self.id.clone(), reservation)?;
        // A circuit that cannot be read is this node's fault, and must not be taken for the job's.
        if !self.key.is_loaded() {
            let (service, key) = (Arc::clone(service), Arc::clone(&self.key));
            blocking(move || Ok(service.prover.load(&key).map(drop)?)).await?;
        }
        let gone = || failed(ServiceError::bad_input("its witness is no longer in the object store"));
        let found = retry(RETRY_FOR, || self.farm.find_input(&record.input_name))
            .await
            .map_err(ServiceError::unavailable)?;
        let Some(found) = found else { return gone() };
        while let Err(error) = upload.reserve(found.size as u64) {
            match error.kind {
                ServiceErrorKind::Busy => sleep(RETRY_EVERY).await,
                _ => return failed(ServiceError::bad_input(error)),
            }
        }
        let input =
            retry(RETRY_FOR, || self.farm.read_input(&found)).await.map_err(ServiceError::unavailable)?;
        let Some(input) = input else { return gone() };
        match upload.finish(input).await {
            Ok(job) => {
                job.ended().await;
                Ok(job.collect().clone())
            }
            Err(error) => failed(error),
        }
    }
}

//! One delivery of a job to a node, from the pull to the acknowledgement.

use super::farm::Farm;
use super::node::{Node, Place};
use super::record::{Record, Summons};
use super::roster::Entry;
use super::{RETRY_EVERY, Trouble, persist};
use crate::job::Job;
use crate::ledger::Ticket;
use crate::service::{Arrival, blocking};
use crate::{JobReport, JobState, Kind, Order, Problem, Refusal, Try, lock, millis};
use async_nats::jetstream::{AckKind, Message};
use proofrack_engine::{Engine, Error, ErrorKind, JobOptions, NamedKey};
use proofrack_formats::Witness;
use proofrack_plugin_api::now_ns;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;

/// How long a node holds on to a job, or to its proof, while NATS is away.
const PATIENCE: Duration = Duration::from_secs(300);

/// A job that is handed back rests for this long, so that a sick node does not spin on it.
const BEFORE_ANOTHER_TRY: Duration = Duration::from_millis(500);

/// After so many deliveries, about five minutes' worth, a node no longer leaves a job to others.
const MOST_DEFERRALS: i64 = 600;

/// The bytes of a record beside its report, with the message's headers.
const BESIDE_THE_REPORT: usize = 1024;

pub(super) struct Work {
    node: Arc<Node>,
    farm: Arc<Farm>,
    id: String,
    key: Arc<NamedKey>,
}

type Room = (Ticket, Place);

/// Whether another node would fail the same way.
fn is_the_jobs_fault(report: &JobReport) -> bool {
    report.error.as_ref().is_none_or(|problem| match problem.kind {
        // With an attempt, a backend found this node's key file or options wrong.
        Kind::Engine(ErrorKind::BadInput) => report.attempts.is_empty(),
        Kind::Engine(ErrorKind::NoBackend | ErrorKind::BadKey) | Kind::Service(_) => false,
        Kind::Engine(_) => true,
    })
}

fn out_of_tries(tries: &[Try]) -> Problem {
    let reason =
        |it: &Try| format!("node {}: {}", it.node, it.problem.as_deref().unwrap_or("it died or went silent"));
    let reasons = tries.iter().map(reason).collect::<Vec<_>>().join("; ");
    let message = format!("the job was given up after {} tries: {reasons}", tries.len());
    Problem { message, ..Error::Exhausted.into() }
}

impl Work {
    pub(super) fn start(node: Arc<Node>, farm: Arc<Farm>, message: Message, key: Arc<NamedKey>, room: Room) {
        let id = match Summons::decode(&message.payload) {
            Ok(Some(summons)) => summons.id,
            unread => {
                let verdict = if unread.is_ok() { AckKind::Term } else { AckKind::Nak(Some(farm.lease())) };
                node.note(Err(unread.err().unwrap_or_else(|| "a message in the queue is no job".into())));
                return drop(tokio::spawn(async move { message.ack_with(verdict).await }));
            }
        };
        // After an outage a job can come again while it still runs here. That run will acknowledge it.
        if lock(&node.held).insert(id.clone()) {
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
            verdict = self.settle(room, message.info().map_or(0, |info| info.delivered)) => verdict,
            never = keep_lease => never,
        };
        let verdict = verdict.unwrap_or_else(|trouble| {
            log::warn!("job {:?} goes back to the queue: {trouble}", self.id);
            AckKind::Nak(Some(lease))
        });
        // If this does not arrive, the job comes again, and its record says what is left to do.
        let _ = message.ack_with(verdict).await;
        lock(&self.node.held).remove(&self.id);
    }

    async fn settle(&self, room: Room, deliveries: i64) -> Result<AckKind, Trouble> {
        let farm = &self.farm;
        let Some(mut record) = farm.record(&self.id).await? else { return Ok(AckKind::Ack) };
        if !record.has_ended()
            && (deliveries > MOST_DEFERRALS || !self.had_better_go_elsewhere(&record).await?)
        {
            record = self.try_once(record, room).await?;
        }
        if !record.has_ended() {
            return Ok(AckKind::Nak(Some(BEFORE_ANOTHER_TRY)));
        }
        persist(PATIENCE, || farm.close(&record)).await.map(|()| AckKind::Ack)
    }

    /// A node that has failed a job, or lacks the backend that it names, leaves it to one that can do better.
    async fn had_better_go_elsewhere(&self, record: &Record) -> Result<bool, Trouble> {
        let has_failed =
            |node: &str| record.report.tries.iter().any(|it| it.node == node && it.problem.is_some());
        let named = JobOptions { backend: record.order.backend.as_deref(), ..JobOptions::default() };
        let lacks_backend = named.backend.is_some()
            && self.node.service.rack.engine().first_ready(self.key.shape(), named).is_none();
        if !has_failed(&self.node.name) && !lacks_backend {
            return Ok(false);
        }
        let is_fresh = |node: &&Entry| node.name != self.node.name && !has_failed(&node.name);
        Ok(self
            .farm
            .roster()
            .await?
            .iter()
            .filter(is_fresh)
            .any(|node| node.can_start(&record.key_digest, &record.order)))
    }

    fn max_tries(&self) -> usize {
        self.farm.settings.max_tries.get().into()
    }

    async fn try_once(&self, record: Record, room: Room) -> Result<Record, Trouble> {
        // A job that may kill nodes has its last try alone, so that it does not use up the tries of others.
        let tries = &record.report.tries;
        let is_suspect = tries.len() + 1 == self.max_tries() && tries.iter().any(|it| it.problem.is_none());
        let company = match is_suspect {
            true => (Some(self.node.company.write().await), None),
            false => (None, Some(self.node.company.read().await)),
        };
        let claim = |report: &mut JobReport| self.claim(report, tries.len());
        let record = persist(PATIENCE, || self.farm.change(&record, claim)).await?;
        if record.has_ended() {
            return Ok(record);
        }
        let outcome = self.prove(&record, room).await;
        let outcome = outcome.unwrap_or_else(|trouble| Err(Refusal::Unavailable.because(trouble)));
        drop(company);
        persist(PATIENCE, || self.farm.change(&record, |report| self.conclude(report, &outcome))).await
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
            return report.fail(out_of_tries(&report.tries), Vec::new());
        }
        report.tries.push(Try { node: self.node.name.clone(), problem: None });
        report.state = JobState::Running;
    }

    /// `Err` is a fault of this node's.
    fn conclude(&self, report: &mut JobReport, outcome: &Result<JobReport, Problem>) {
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
                return self.cut_to_size(report);
            }
            Ok(local) => {
                (local.error.as_ref().map(Problem::to_string).unwrap_or_default(), &local.attempts[..])
            }
            Err(problem) => (problem.to_string(), &[][..]),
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
            true if report.tries.len() >= self.max_tries() => {
                report.fail(out_of_tries(&report.tries), Vec::new())
            }
            true => report.state = JobState::Queued,
            // Its lease ran out, and another node has it.
            false => {}
        }
    }

    /// A result that the server would refuse could never end its job.
    fn cut_to_size(&self, report: &mut JobReport) {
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
            report.fail(Refusal::TooLarge.because(message), Vec::new());
        }
    }

    /// The job as a local one, under this node's name for its key.
    async fn prove(
        &self,
        record: &Record,
        (mut ticket, _place): Room,
    ) -> Result<Result<JobReport, Problem>, Trouble> {
        let (service, key, arrival_ns) = (&self.node.service, Arc::clone(&self.key), now_ns());
        let order = Order { key: key.name().into(), deadline_ms: record.ms_left(), ..record.order.clone() };
        let failed = |problem| {
            let mut report = JobReport::queued(self.id.clone(), &record.order);
            report.fail(problem, Vec::new());
            Ok(Ok(report))
        };
        if order.deadline_ms == Some(0) {
            return failed(Error::DeadlinePassed.into());
        }
        let (engine, wires) = match self.prepare(&order).await {
            Ok(prepared) => prepared,
            Err(problem) => return Ok(Err(problem)),
        };
        let gone = || failed(Problem::bad_input("its witness is no longer in the object store"));
        let found = persist(PATIENCE, || self.farm.find_witness(&record.witness)).await?;
        let Some(found) = found else { return gone() };
        if found.size > Witness::largest_message(wires) {
            return failed(Problem::bad_input(format_args!(
                "the witness is too large for the key's {wires} wires"
            )));
        }
        while ticket.resize(found.size as u64).is_err() {
            sleep(RETRY_EVERY).await;
        }
        let Some(witness) = persist(PATIENCE, || self.farm.read_witness(&found)).await? else {
            return gone();
        };
        let job = Job::new(self.id.clone(), order, None, arrival_ns);
        match service.accept(Arrival { job, key, engine, ticket, witness }).await {
            Ok(job) => {
                job.ended().await;
                Ok(Ok(job.collect().clone()))
            }
            Err(problem) if matches!(problem.kind, Kind::Service(_)) => Ok(Err(problem)),
            Err(problem) => failed(problem),
        }
    }

    /// Finds what is wrong with this node, so that it is not taken for a fault of the job's.
    /// Returns the key's wires too.
    async fn prepare(&self, order: &Order) -> Result<(Arc<Engine>, usize), Problem> {
        let ((_, engine), named) = (self.node.service.check(order)?, Arc::clone(&self.key));
        let key = match named.in_memory() {
            Some(key) => key,
            None => blocking(move || Ok(named.read()?)).await?,
        };
        Ok((engine, key.wires()))
    }
}

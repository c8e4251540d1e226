//! Takes jobs, and sees each to its end.

use crate::job::{Idempotency, Job};
use crate::ledger::{Ledger, Ticket};
use crate::metrics::Metrics;
use crate::sector::{Sector, Sectors};
use crate::{JobReport, Order, PartitionCount, Problem, ReadCommit1, Refusal};
use proofrack_engine::{
    Cause, Change, Config, Engine, Error, Failure, JobOptions, NamedKey, NatsConfig, Program, Proved, Rack,
    ServiceConfig, Span, State, Wanted,
};
use proofrack_formats::Witness;
use proofrack_plugin_api::now_ns;
use serde::Serialize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::sync::oneshot;

pub(crate) struct Service {
    pub(crate) rack: Rack,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) metrics: Metrics,
    pub(crate) sectors: Sectors,
    /// As it was at the start.
    pub(crate) settings: ServiceConfig,
    nats: Option<NatsConfig>,
    config_path: Option<PathBuf>,
    program: Program,
    preloaded: AtomicBool,
}

/// A job whose witness has arrived, and is yet to be checked.
pub(crate) struct Arrival {
    pub(crate) job: Job,
    pub(crate) key: Arc<NamedKey>,
    /// The one that its order was checked against: a reload since then may have removed its backend.
    pub(crate) engine: Arc<Engine>,
    pub(crate) ticket: Ticket,
    pub(crate) witness: Vec<u8>,
}

#[derive(Serialize)]
pub(crate) struct Reloaded {
    backends: Vec<Change>,
    warnings: Vec<&'static str>,
}

/// Runs something that blocks, away from the threads that serve connections.
pub(crate) async fn blocking<T: Send + 'static>(
    task: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(task).await.unwrap_or_else(|_| Err(panicked()))
}

fn panicked() -> Problem {
    Refusal::Internal.because("the service met a fault of its own; its log has the details")
}

/// An earlier job, if a request that has its idempotency key is the same as its own was.
pub(crate) fn as_retry(earlier: Arc<Job>, retry: Option<&Idempotency>) -> Result<Arc<Job>, Problem> {
    if earlier.idempotency.as_ref().map(|first| first.digest) == retry.map(|retry| retry.digest) {
        return Ok(earlier);
    }
    Err(conflict())
}

pub(crate) fn conflict() -> Problem {
    Refusal::Conflict.because("the idempotency key was used for a job with another witness or options")
}

impl Service {
    pub(crate) fn new(
        config: Config,
        config_path: Option<PathBuf>,
        program: &Program,
        read_commit1: Option<ReadCommit1>,
    ) -> Result<Arc<Self>, Problem> {
        let settings = config.service().clone();
        Ok(Arc::new(Self {
            nats: config.nats().cloned(),
            sectors: Sectors::new(read_commit1, config.synthesis().clone()),
            rack: Rack::new(config, program)?,
            ledger: Ledger::new(settings.clone()),
            metrics: Metrics::default(),
            preloaded: AtomicBool::new(settings.preload.is_empty()),
            settings,
            config_path,
            program: program.clone(),
        }))
    }

    /// Why it should not be sent jobs now.
    pub(crate) fn unready(&self) -> Option<&'static str> {
        if self.ledger.is_closed() {
            Some("the service is stopping")
        } else if !self.preloaded.load(Relaxed) {
            Some("the keys are loading")
        } else {
            let takes_jobs = |state| matches!(state, State::Ready | State::Swapping);
            let any = self.rack.engine().status().iter().any(|backend| takes_jobs(backend.state));
            (!any).then_some("no backend can take jobs")
        }
    }

    pub(crate) fn key(&self, name: &str) -> Result<Arc<NamedKey>, Problem> {
        self.rack.key(name).ok_or_else(|| {
            let known: Vec<_> = self.rack.keys().iter().map(|key| key.name().to_owned()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            Refusal::NotFound.because(format_args!("no key is named {name:?}; the config has: {known}"))
        })
    }

    /// Finds what is wrong with an order before its witness is read.
    pub(crate) fn check(&self, order: &Order) -> Result<(Arc<NamedKey>, Arc<Engine>), Problem> {
        let (key, engine) = (self.key(&order.key)?, self.rack.engine());
        engine.check_route(key.shape(), options(order))?;
        Ok((key, engine))
    }

    /// Returns once the job is accepted. From then on it runs to its end, whoever waits for it.
    pub(crate) async fn accept(self: &Arc<Self>, arrival: Arrival) -> Result<Arc<Job>, Problem> {
        let (service, (verdict, told)) = (Arc::clone(self), oneshot::channel());
        tokio::task::spawn_blocking(move || service.see_through(arrival, verdict));
        told.await.unwrap_or_else(|_| Err(panicked()))
    }

    /// One thread packs the witness and proves it, so that a job changes threads once each way.
    fn see_through(self: Arc<Self>, arrival: Arrival, verdict: oneshot::Sender<Result<Arc<Job>, Problem>>) {
        let Arrival { job, key, engine, mut ticket, witness } = arrival;
        let (job, received) = (Arc::new(job), now_ns());
        let witness = match Witness::from_message("the request", witness) {
            Ok(witness) => witness,
            Err(error) => return drop((ticket, verdict.send(Err(error.into())))),
        };
        if let Some(earlier) = self.ledger.enter(&job) {
            return drop(verdict.send(as_retry(earlier, job.idempotency.as_ref())));
        }
        // Packing adds at most a few bytes, which are no reason to refuse it now.
        let _ = ticket.resize(witness.memory().bytes().len() as u64);
        let _ = verdict.send(Ok(Arc::clone(&job)));
        self.watch_deadline(&job);

        let receiving = Span { end_ns: received, ..Span::since("receive witness", job.arrival_ns) };
        let spans = vec![receiving, Span::since("pack witness", received)];
        let outcome = catch_unwind(AssertUnwindSafe(|| Self::prove(&engine, &job, &key, &witness, spans)));
        // A client that sends its next job at once must find the room.
        drop(ticket);
        self.end(&job, |report| match outcome {
            Ok(Ok(proved)) => report.succeed(proved, job.arrival_ns),
            Ok(Err(Failure { error, attempts })) => report.fail(error.into(), attempts),
            Err(_) => report.fail(panicked(), Vec::new()),
        });
    }

    fn prove(
        engine: &Engine,
        job: &Job,
        key: &NamedKey,
        witness: &Witness,
        mut spans: Vec<Span>,
    ) -> Result<Proved, Failure> {
        let start_ns = now_ns();
        let read = || key.read().inspect(|_| spans.push(Span::since("read circuit", start_ns)));
        let key = key.in_memory().map_or_else(read, Ok)?;
        let note = |backend: &str, stage| job.note(backend, stage);
        let options = JobOptions { progress: Some(&note), ..options(&job.order) };
        let note_attempts = |attempts: &[_]| job.note_attempts(attempts);
        let wanted =
            Wanted { cancel: Some(&job.cancel), deadline: job.deadline, on_attempts: Some(&note_attempts) };
        let mut proved = engine.prove_while(&key, witness, options, wanted)?;
        proved.spans.splice(..0, spans);
        Ok(proved)
    }

    /// Accepts a sector, which then runs to its end whoever waits for it.
    pub(crate) fn accept_sector(
        self: &Arc<Self>,
        job: Job,
        sector: Sector,
        ticket: Ticket,
    ) -> Result<Arc<Job>, Problem> {
        job.update(|report| {
            report.progress = Some(PartitionCount { proved: 0, total: sector.partitions.count() })
        });
        let (service, job) = (Arc::clone(self), Arc::new(job));
        if let Some(earlier) = self.ledger.enter(&job) {
            return as_retry(earlier, job.idempotency.as_ref());
        }
        self.watch_deadline(&job);
        let accepted = Arc::clone(&job);
        tokio::task::spawn_blocking(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| sector.prove(&job, &service.rack)));
            drop((sector, ticket));
            service.end(&job, |report| match outcome {
                Ok(Ok(parts)) => report.succeed_in_parts(parts, job.arrival_ns),
                Ok(Err(error)) => report.fail((&error).into(), error.attempts),
                Err(_) => report.fail(panicked(), Vec::new()),
            });
        });
        Ok(accepted)
    }

    fn watch_deadline(self: &Arc<Self>, job: &Arc<Job>) {
        let Some(deadline) = job.deadline else { return };
        let (service, job) = (Arc::clone(self), Arc::clone(job));
        tokio::spawn(async move {
            if tokio::time::timeout_at(deadline.into(), job.ended()).await.is_err() {
                service.give_up(&job, Error::DeadlinePassed.into());
            }
        });
    }

    /// Ends a job for its client at once, though its plugin may take a while to stop.
    pub(crate) fn give_up(&self, job: &Job, problem: Problem) {
        self.end(job, |report| report.fail(problem, report.attempts.clone()));
        job.cancel.cancel();
    }

    fn end(&self, job: &Job, end: impl FnOnce(&mut JobReport)) {
        if !job.end(end, |report| self.metrics.count_job(report)) {
            return;
        }
        self.ledger.file(&job.id);
        let attempts = job.report().attempts.clone();
        for attempt in attempts {
            // These are true of every job while they last, and the status says so.
            let is_standing =
                matches!(attempt.fault.cause, Cause::Unavailable | Cause::Unsupported | Cause::Resting);
            let level = if is_standing { log::Level::Debug } else { log::Level::Warn };
            let message = attempt.fault.message.replace(char::is_control, " ");
            log::log!(level, "job {}: backend {}: {message}", job.id, attempt.backend);
        }
    }

    pub(crate) fn preload(&self, key: &NamedKey, backend: Option<&str>) -> Result<String, Problem> {
        self.rack.preload(key, JobOptions { backend, ..JobOptions::default() }).map_err(|failure| {
            let mut problem = Problem::from(failure.error);
            let reasons =
                failure.attempts.iter().map(|attempt| format!("; {}: {}", attempt.backend, attempt.fault));
            problem.message.extend(reasons);
            problem
        })
    }

    /// A key that does not load is no reason to refuse jobs for the others.
    pub(crate) fn preload_at_start(&self) {
        for name in &self.settings.preload {
            if let Err(problem) = self.key(name).and_then(|key| self.preload(&key, None)) {
                log::warn!("key {name} was not preloaded: {problem}");
            }
        }
        self.preloaded.store(true, Relaxed);
    }

    pub(crate) fn reload(&self) -> Result<Reloaded, Problem> {
        let outcome = self.try_reload();
        self.metrics.count_reload(outcome.is_ok());
        match &outcome {
            Ok(reloaded) => {
                reloaded
                    .backends
                    .iter()
                    .for_each(|it| log::info!("reload: backend {}: {:?}", it.backend, it.change));
                reloaded.warnings.iter().for_each(|warning| log::warn!("reload: {warning}"));
            }
            Err(problem) => log::error!("the reload failed, and nothing has changed: {problem}"),
        }
        outcome
    }

    fn try_reload(&self) -> Result<Reloaded, Problem> {
        let read = |path: &PathBuf| Config::read(path, &self.program);
        let config = self.config_path.as_ref().map_or_else(|| Ok(Config::default()), read)?;
        let warnings = [
            (*config.service() != self.settings).then_some("changes to [service] need a restart"),
            (config.nats() != self.nats.as_ref()).then_some("changes to [nats] need a restart"),
            (*config.synthesis() != self.sectors.settings).then_some("changes to [synthesis] need a restart"),
        ];
        Ok(Reloaded {
            backends: self.rack.reload(config)?,
            warnings: warnings.into_iter().flatten().collect(),
        })
    }
}

fn options(order: &Order) -> JobOptions<'_> {
    JobOptions { priority: order.priority, backend: order.backend.as_deref(), ..JobOptions::default() }
}

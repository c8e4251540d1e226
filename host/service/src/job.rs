//! A job that has been accepted.

use crate::stage::Stages;
use crate::{JobReport, JobState, Submission, millis};
use parking_lot::Mutex;
use proofrack_engine::{Cancellation, Event};
use proofrack_plugin_api::now_ns;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// A client's name for a job, and a digest of its input, which tells a retry from another job with that name.
pub(crate) struct Idempotency {
    pub(crate) key: String,
    pub(crate) digest: [u8; 32],
}

pub(crate) struct Job {
    pub(crate) id: String,
    pub(crate) submission: Submission,
    pub(crate) idempotency: Option<Idempotency>,
    pub(crate) arrival_ns: u64,
    pub(crate) deadline: Option<Instant>,
    pub(crate) cancellation: Cancellation,
    report: watch::Sender<JobReport>,
    stages: Mutex<Stages>,
    /// Whether a client has been told how it ended.
    collected: AtomicBool,
    on_end: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Job {
    pub(crate) fn new(
        id: String,
        submission: Submission,
        idempotency: Option<Idempotency>,
        arrival_ns: u64,
    ) -> Self {
        let age = Duration::from_nanos(now_ns() - arrival_ns);
        Self {
            report: watch::Sender::new(JobReport::queued(id.clone(), &submission)),
            deadline: submission.deadline_ms.map(|ms| Instant::now() + millis(ms).saturating_sub(age)),
            id,
            submission,
            idempotency,
            arrival_ns,
            cancellation: Cancellation::default(),
            stages: Mutex::default(),
            collected: AtomicBool::new(false),
            on_end: Mutex::default(),
        }
    }

    pub(crate) fn report(&self) -> watch::Ref<'_, JobReport> {
        self.report.borrow()
    }

    /// The report, with the stage and the age of a job that has not ended.
    pub(crate) fn current(&self) -> watch::Ref<'_, JobReport> {
        if !self.report().state.is_final() {
            let (stage, age_ms) = (self.stages.lock().describe(), self.age_ms());
            self.update(|report| (report.stage, report.elapsed_ms) = (Some(stage), Some(age_ms)));
        }
        self.report()
    }

    pub(crate) fn is_on_a_worker(&self) -> bool {
        self.stages.lock().any_is_on_a_worker()
    }

    fn age_ms(&self) -> f64 {
        proofrack_engine::ms(now_ns() - self.arrival_ns)
    }

    /// The current report, for the client whose job it is.
    pub(crate) fn collect(&self) -> watch::Ref<'_, JobReport> {
        let report = self.current();
        self.collected.fetch_or(report.state.is_final(), Relaxed);
        report
    }

    pub(crate) fn is_collected(&self) -> bool {
        self.collected.load(Relaxed)
    }

    pub(crate) async fn ended(&self) {
        // It fails only without a sender, which `self` holds.
        let _ = self.report.subscribe().wait_for(|report| report.state.is_final()).await;
    }

    /// Has `call` run at its end, or now if that has come.
    pub(crate) fn when_ended(&self, call: Box<dyn FnOnce() + Send>) {
        *self.on_end.lock() = Some(call);
        self.call_if_ended();
    }

    fn call_if_ended(&self) {
        let has_ended = self.report().state.is_final();
        self.on_end.lock().take_if(|_| has_ended).into_iter().for_each(|call| call());
    }

    /// Changes the report of a job that has not ended. It wakes nobody: clients wait only for the end.
    pub(crate) fn update(&self, change: impl FnOnce(&mut JobReport)) {
        self.report.send_if_modified(|report| {
            if !report.state.is_final() {
                change(report);
            }
            false
        });
    }

    pub(crate) fn note(&self, part: usize, event: Event<'_>) {
        self.stages.lock().note(part, event);
        self.update(|report| match event {
            // A job of several partitions stays running while one of them waits.
            Event::Waiting(backend) if report.progress.is_some() => report.backend = Some(backend.into()),
            Event::Waiting(backend) => {
                (report.state, report.backend) = (JobState::Queued, Some(backend.into()))
            }
            Event::AttemptFailed(attempt) => report.attempts.push(attempt.clone()),
            Event::Proved => report.progress.iter_mut().for_each(|partitions| partitions.proved += 1),
            _ => report.state = JobState::Running,
        });
    }

    /// Has `end` write the last report and `note` read it before any client can. Only the first call counts.
    pub(crate) fn end(&self, end: impl FnOnce(&mut JobReport), note: impl FnOnce(&JobReport)) -> bool {
        let is_first = self.report.send_if_modified(|report| {
            let is_first = !report.state.is_final();
            if is_first {
                end(report);
                (report.stage, report.elapsed_ms, report.total_ms) = (None, None, Some(self.age_ms()));
                note(report);
            }
            is_first
        });
        self.call_if_ended();
        is_first
    }
}

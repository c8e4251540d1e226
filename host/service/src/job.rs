//! A job that has been accepted.

use crate::report::ms_between;
use crate::{JobReport, JobState, millis};
use proofrack_engine::{Attempt, Cancel, Priority, Stage};
use proofrack_plugin_api::now_ns;
use proofrack_prover::Step;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// What a client asks for, beside the witness.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// The name of a key in the service's config.
    pub key: String,
    /// How urgent it is.
    pub priority: Priority,
    /// The one backend to use.
    pub backend: Option<String>,
    /// How long after its arrival it is given up.
    pub deadline_ms: Option<u32>,
}

/// A client's name for a job, and a digest that tells a retry from another job with that name.
#[derive(Clone)]
pub(crate) struct Idempotency {
    pub(crate) key: String,
    pub(crate) digest: [u8; 32],
}

pub(crate) struct Job {
    pub(crate) id: String,
    pub(crate) order: Order,
    pub(crate) idempotency: Option<Idempotency>,
    pub(crate) arrival_ns: u64,
    pub(crate) deadline: Option<Instant>,
    pub(crate) cancel: Cancel,
    report: watch::Sender<JobReport>,
    /// Whether a client has been told how it ended.
    collected: AtomicBool,
}

impl Job {
    pub(crate) fn new(id: String, order: Order, idempotency: Option<Idempotency>, arrival_ns: u64) -> Self {
        let age = Duration::from_nanos(now_ns() - arrival_ns);
        Self {
            report: watch::Sender::new(JobReport::queued(id.clone(), &order)),
            deadline: order.deadline_ms.map(|ms| Instant::now() + millis(ms).saturating_sub(age)),
            id,
            order,
            idempotency,
            arrival_ns,
            cancel: Cancel::default(),
            collected: AtomicBool::new(false),
        }
    }

    pub(crate) fn report(&self) -> watch::Ref<'_, JobReport> {
        self.report.borrow()
    }

    /// The report, for the client whose job it is.
    pub(crate) fn collect(&self) -> watch::Ref<'_, JobReport> {
        let report = self.report();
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

    /// Changes the report of a job that has not ended. It wakes nobody: clients wait only for the end.
    pub(crate) fn update(&self, change: impl FnOnce(&mut JobReport)) {
        self.report.send_if_modified(|report| {
            if !report.state.is_final() {
                change(report);
            }
            false
        });
    }

    pub(crate) fn note(&self, backend: &str, stage: Stage) {
        self.update(|report| {
            report.state = if stage == Stage::Waiting { JobState::Queued } else { JobState::Running };
            report.backend = Some(backend.into());
        });
    }

    /// A sector runs from its first partition's synthesis on.
    pub(crate) fn note_step(&self, step: Step<'_>) {
        self.update(|report| match (step, &mut report.progress) {
            (Step::Backend(backend, _), _) => report.backend = Some(backend.into()),
            (Step::Proved, Some(partitions)) => partitions.proved += 1,
            _ => report.state = JobState::Running,
        });
    }

    pub(crate) fn note_attempts(&self, attempts: &[Attempt]) {
        self.update(|report| attempts.clone_into(&mut report.attempts));
    }

    /// Has `end` write the last report and `note` read it before any client can. Only the first call counts.
    pub(crate) fn end(&self, end: impl FnOnce(&mut JobReport), note: impl FnOnce(&JobReport)) -> bool {
        self.report.send_if_modified(|report| {
            let is_first = !report.state.is_final();
            if is_first {
                end(report);
                report.total_ms = Some(ms_between(self.arrival_ns, now_ns()));
                note(report);
            }
            is_first
        })
    }
}

//! A job that has been accepted.

use crate::{JobReport, JobState, millis};
use parking_lot::Mutex;
use proofrack_engine::{Cancellation, Event, Priority, Request};
use proofrack_plugin_api::now_ns;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// What a job's input is. Each of Filecoin's is JSON, and names its own key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    /// A `.wtns` file, or a packed witness.
    #[default]
    Witness,
    /// The output of Filecoin's commit phase 1.
    Commit1,
    /// The vanilla proofs of a WindowPoSt.
    WindowPost,
    /// The vanilla proof of a WinningPoSt.
    WinningPost,
    /// The vanilla proofs of a SnapDeals update.
    Snap,
}

impl InputKind {
    /// The route that takes it.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Witness => "/v1/jobs",
            Self::Commit1 => "/v1/filecoin/commit2",
            Self::WindowPost => "/v1/filecoin/window-post",
            Self::WinningPost => "/v1/filecoin/winning-post",
            Self::Snap => "/v1/filecoin/snap",
        }
    }

    /// What messages call it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Witness => "a witness (.wtns)",
            Self::Commit1 => "the output of commit phase 1",
            Self::WindowPost => "the input of a WindowPoSt",
            Self::WinningPost => "the input of a WinningPoSt",
            Self::Snap => "the input of a SnapDeals update",
        }
    }
}

/// A [`Request`] as a client sends it, with its key and the kind of its input. Farms store it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    /// The name of a key in the service's config.
    pub key: String,
    /// How urgent it is.
    pub priority: Priority,
    /// The one backend to use.
    pub backend: Option<String>,
    /// How long after its arrival it is given up.
    pub deadline_ms: Option<u32>,
    /// What comes with it.
    #[serde(default)]
    pub input: InputKind,
    /// The miner's id and the sector's number, if the replica id of [`InputKind::Commit1`] is to be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub miner_and_sector: Option<(u64, u64)>,
}

impl Submission {
    /// The part of the request that routes go by.
    pub(crate) fn request(&self) -> Request<'_> {
        Request { priority: self.priority, backend: self.backend.as_deref(), ..Request::default() }
    }
}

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
            collected: AtomicBool::new(false),
            on_end: Mutex::default(),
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

    pub(crate) fn note(&self, event: Event<'_>) {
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
                report.total_ms = Some(proofrack_engine::ms(now_ns() - self.arrival_ns));
                note(report);
            }
            is_first
        });
        self.call_if_ended();
        is_first
    }
}

//! What a caller asks for, and what comes back.

use crate::{Attempt, Cancel, Error, Key, Span};
use proofrack_formats::Witness;
use proofrack_groth16::Proof;
use proofrack_plugin_api::{Scalar, abi};
use serde::{Deserialize, Serialize};
use std::time::Instant;

/// How urgent a job is. The most urgent is the next to get a worker, routes can match on it, and
/// plugins are told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
#[non_exhaustive]
pub enum Priority {
    /// Work that may wait.
    Low = abi::PRIORITY_LOW,
    /// The default.
    #[default]
    Normal = abi::PRIORITY_NORMAL,
    /// More urgent than normal work.
    High = abi::PRIORITY_HIGH,
    /// More urgent than all other work.
    Urgent = abi::PRIORITY_URGENT,
}

/// What a backend is doing for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its worker is starting, or busy with other jobs.
    Waiting,
    /// It is loading the key.
    LoadingKey {
        /// How much of the key it has read.
        percent: u8,
    },
    /// It is proving.
    Proving,
    /// Its proof did not verify, and the host is checking the witness.
    Diagnosing,
}

/// Called on a job's thread with a backend's name, whenever its stage changes.
pub type OnProgress<'a> = &'a (dyn Fn(&str, Stage) + Sync);

/// How a job is to be run.
#[derive(Clone, Copy, Default)]
pub struct JobOptions<'a> {
    /// How urgent it is.
    pub priority: Priority,
    /// The one backend to use. This overrides the routes, and forbids fallback.
    pub backend: Option<&'a str>,
    /// Who is told how it is going.
    pub progress: Option<OnProgress<'a>>,
}

/// A job in the engine.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) key: &'a Key,
    pub(crate) witness: &'a Witness,
    pub(crate) options: JobOptions<'a>,
    pub(crate) wanted: Wanted<'a>,
}

impl Job<'_> {
    /// Without the constant 1.
    pub(crate) fn public_inputs(&self) -> Vec<Scalar> {
        self.witness.view().iter().take(self.key.inputs()).skip(1).collect()
    }

    pub(crate) fn report(&self, backend: &str, stage: Stage) {
        if let Some(progress) = self.options.progress {
            progress(backend, stage);
        }
    }
}

/// Called on a job's thread before each backend that it tries.
pub type OnAttempts<'a> = &'a (dyn Fn(&[Attempt]) + Sync);

/// What can end a job early. The default never ends.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    /// What can cancel it.
    pub cancel: Option<&'a Cancel>,
    /// When it is given up, as if it had been cancelled.
    pub deadline: Option<Instant>,
    /// Who is told its attempts so far, for a caller that gives it up and does not wait for it to return.
    pub on_attempts: Option<OnAttempts<'a>>,
}

impl Wanted<'_> {
    pub(crate) fn can_end(self) -> bool {
        self.cancel.is_some() || self.deadline.is_some()
    }

    /// Fails once the job is cancelled or past its deadline.
    pub fn check(self) -> Result<(), Error> {
        if self.cancel.is_some_and(Cancel::is_cancelled) {
            Err(Error::Cancelled)
        } else if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            Err(Error::DeadlinePassed)
        } else {
            Ok(())
        }
    }

    /// Parks this thread, at most until the job ends early.
    pub(crate) fn park(self, until: Option<Instant>) {
        let until = until.into_iter().chain(self.deadline).min();
        self.cancel.map_or_else(|| crate::cancel::park(until), |cancel| cancel.park(until));
    }

    pub(crate) fn sleep_until(self, end: Instant) {
        while Instant::now() < end && self.check().is_ok() {
            self.park(Some(end));
        }
    }
}

/// A finished job.
#[derive(Debug)]
pub struct Proved {
    /// The blinded proof, which has verified.
    pub proof: Proof,
    /// What it verified against, without the constant 1.
    pub public_inputs: Vec<Scalar>,
    /// The backend that made it.
    pub backend: String,
    /// The backends that were tried before that one.
    pub attempts: Vec<Attempt>,
    /// The phases of every attempt: each of the host's, then the plugin's that lie inside it.
    pub spans: Vec<Span>,
}

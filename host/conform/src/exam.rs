//! A backend under test, and the steps that every case takes with it.

use crate::cases::{Answer, Recipe, Trial};
use crate::oracle::wrong_points;
use crate::report::FORMS;
use crate::{Failure, Refusal, Speed};
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_loader::{Backend, Call, KeySource, LoadedKey, Plugin, Settings};
use proofrack_plugin_api::abi::{self, QuotientForm};
use proofrack_plugin_api::{Error, Proof};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// How much a run tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// Leaves out the large keys, and shortens what repeats.
    pub quick: bool,
    /// log₂ of the largest domain.
    pub max_log_domain: u32,
}

impl Scope {
    /// A quick run's default.
    pub const QUICK: Self = Self { quick: true, max_log_domain: 11 };
    /// A full run's default.
    pub const FULL: Self = Self { quick: false, max_log_domain: 17 };
}

/// A backend under test, in this process.
pub struct Subject {
    /// Its library.
    pub plugin: Plugin,
    /// What it was opened with.
    pub settings: Settings,
    /// The open backend.
    pub backend: Backend,
    /// The hints of how many proofs to expect, which a case's keys get in turn. There is at least one.
    pub hints: Vec<Option<u64>>,
    /// The backend that its speed is compared with.
    pub cpu: Option<Plugin>,
}

/// Why a case ends early.
pub(crate) enum Halt {
    Failed(Failure),
    /// There is nothing to try.
    Skipped,
    /// The plugin refused all that there was to try.
    Unsupported,
}

pub(crate) type Checked<T = ()> = Result<T, Halt>;

/// One run of one case.
pub(crate) struct Exam<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) curve: CurveKind,
    /// Its size is one that the plugin declares.
    pub(crate) scope: Scope,
    pub(crate) refusals: Mutex<Vec<Refusal>>,
    pub(crate) speed: OnceLock<Speed>,
    on_trial: &'a (dyn Fn(&str) + Sync),
    trial: Mutex<String>,
    loads: AtomicUsize,
}

impl<'a> Exam<'a> {
    pub(crate) fn new(
        subject: &'a Subject,
        curve: CurveKind,
        scope: Scope,
        on_trial: &'a (dyn Fn(&str) + Sync),
    ) -> Self {
        let max_log_domain = scope.max_log_domain.min(subject.backend.description().max_log_domain).max(1);
        Self {
            subject,
            curve,
            scope: Scope { max_log_domain, ..scope },
            refusals: Mutex::default(),
            speed: OnceLock::new(),
            on_trial,
            trial: Mutex::default(),
            loads: AtomicUsize::new(0),
        }
    }

    /// Says what comes next, so that a failure, a crash or a hang can be laid to it.
    pub(crate) fn begin(&self, trial: impl Display) {
        let trial = trial.to_string();
        (self.on_trial)(&trial);
        *self.trial.lock().unwrap_or_else(PoisonError::into_inner) = trial;
    }

    fn trial(&self) -> String {
        self.trial.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn failure(&self, message: impl Display) -> Halt {
        Halt::Failed(Failure { trial: self.trial(), wrong: Vec::new(), message: message.to_string() })
    }

    pub(crate) fn require(&self, holds: bool, otherwise: impl Display) -> Checked {
        if holds { Ok(()) } else { Err(self.failure(otherwise)) }
    }

    /// A call that should have succeeded did not.
    pub(crate) fn failed_call(&self, function: &str, error: &Error) -> Halt {
        self.failure(format_args!("`{function}` returned {}: {error}", status_name(error.status())))
    }

    /// Notes an error that only passes a key on to another backend. Any other is a failure.
    pub(crate) fn refusal(&self, function: &str, error: &Error) -> Checked {
        if !matches!(error.status(), abi::STATUS_UNSUPPORTED | abi::STATUS_OUT_OF_MEMORY) {
            return Err(self.failed_call(function, error));
        }
        let refusal = Refusal { trial: self.trial(), message: error.to_string() };
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner).push(refusal);
        Ok(())
    }

    /// The plugin's quotient forms.
    pub(crate) fn forms(&self) -> Vec<QuotientForm> {
        let declared = self.subject.backend.description().quotient_forms;
        FORMS.iter().map(|(form, _)| *form).filter(|form| declared & form != 0).collect()
    }

    /// An ordinary key, of fewer constraints if the size limit asks for it, with several witnesses.
    pub(crate) fn ordinary(&self, constraints: usize, witnesses: usize) -> Trial {
        let constraints = constraints.min((1 << self.scope.max_log_domain) - 1);
        let forms = self.forms();
        let form = forms[constraints % forms.len()];
        on_curve!(self.curve, C => Recipe::ordinary(constraints, witnesses, form).prepare::<C>())
    }

    /// A trial's key, with the next hint.
    pub(crate) fn source(&self, trial: &Trial) -> Arc<dyn KeySource> {
        let hints = &self.subject.hints;
        trial.key.source(hints[self.loads.fetch_add(1, Relaxed) % hints.len()])
    }

    pub(crate) fn open(&self, settings: &Settings) -> Checked<Backend> {
        self.subject.plugin.open(settings).map_err(|error| self.failed_call("open", &error))
    }

    pub(crate) fn load(&self, trial: &Trial) -> Checked<LoadedKey> {
        self.load_into(&self.subject.backend, self.source(trial))
    }

    pub(crate) fn load_into(&self, backend: &Backend, source: Arc<dyn KeySource>) -> Checked<LoadedKey> {
        backend.load_key(source, &Call::default()).map_err(|error| self.failed_call("load_key", &error))
    }

    /// Requires the right proof.
    pub(crate) fn prove(&self, key: &LoadedKey, answer: &Answer) -> Checked {
        self.compare(key.prove(answer.witness.view(), &Call::default()), answer)
    }

    pub(crate) fn compare(&self, proved: Result<Proof, Error>, answer: &Answer) -> Checked {
        let proof = proved.map_err(|error| self.failed_call("prove", &error))?;
        let wrong = wrong_points(&proof, &answer.proof);
        let message = match wrong[..] {
            [] => return Ok(()),
            [one] => format!("{one} is wrong"),
            [first, second] => format!("{first} and {second} are wrong"),
            _ => "A, B and C are wrong".into(),
        };
        let wrong = wrong.into_iter().map(String::from).collect();
        Err(Halt::Failed(Failure { trial: self.trial(), wrong, message }))
    }
}

fn status_name(status: abi::Status) -> &'static str {
    match status {
        abi::STATUS_BAD_INPUT => "BAD_INPUT",
        abi::STATUS_UNSUPPORTED => "UNSUPPORTED",
        abi::STATUS_UNAVAILABLE => "UNAVAILABLE",
        abi::STATUS_OUT_OF_MEMORY => "OUT_OF_MEMORY",
        abi::STATUS_DEVICE_LOST => "DEVICE_LOST",
        abi::STATUS_PANIC => "PANIC",
        abi::STATUS_CANCELLED => "CANCELLED",
        _ => "FAILED",
    }
}

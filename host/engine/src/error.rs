//! Why a backend did not prove a job, and why a job failed.

use proofrack_plugin_api::abi;
use serde::{Deserialize, Serialize};

/// The kind of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The library, a driver or a device is missing or unusable.
    Unavailable,
    /// The plugin does not handle the key's curve, form or size.
    Unsupported,
    /// Host or device memory ran out.
    OutOfMemory,
    /// Only a new process can use the device again.
    DeviceLost,
    /// The plugin broke an invariant of its own.
    Panic,
    /// The worker ended while it had the job.
    Crash,
    /// The worker did not answer in time.
    Timeout,
    /// The key or the backend's options are wrong. No other backend is tried.
    BadInput,
    /// The plugin reported another failure.
    Failed,
    /// A point of the proof was off the curve, outside its subgroup, or the identity.
    MalformedProof,
    /// The proof did not verify, and another backend's did.
    WrongProof,
    /// The proof did not verify, and nothing shows that the backend is to blame.
    Undetermined,
    /// It was passed over, because it keeps failing or is making room for a new version.
    Resting,
}

impl Cause {
    /// Whether the worker is past use.
    pub(crate) fn ends_worker(self) -> bool {
        matches!(self, Self::DeviceLost | Self::Panic | Self::Crash | Self::Timeout)
    }
}

/// A backend's failure.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub cause: Cause,
    /// One line for people.
    pub message: String,
}

impl Fault {
    pub(crate) fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string() }
    }
}

impl From<proofrack_plugin_api::Error> for Fault {
    fn from(error: proofrack_plugin_api::Error) -> Self {
        let cause = match error.status() {
            abi::STATUS_BAD_INPUT => Cause::BadInput,
            abi::STATUS_UNSUPPORTED => Cause::Unsupported,
            abi::STATUS_UNAVAILABLE => Cause::Unavailable,
            abi::STATUS_OUT_OF_MEMORY => Cause::OutOfMemory,
            abi::STATUS_DEVICE_LOST => Cause::DeviceLost,
            abi::STATUS_PANIC => {
                return Self::new(Cause::Panic, format_args!("the plugin panicked: {error}"));
            }
            _ => Cause::Failed,
        };
        Self::new(cause, error)
    }
}

/// A backend that was tried for a job and did not prove it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// Its name in the config.
    pub backend: String,
    /// What went wrong.
    #[serde(flatten)]
    pub fault: Fault,
}

impl Attempt {
    /// One of this backend's. It is for proofrack's own crates, and may change.
    #[doc(hidden)]
    pub fn new(backend: &str, fault: Fault) -> Self {
        Self { backend: backend.into(), fault }
    }
}

/// Why a job has no proof.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file is unreadable or damaged, or does not fit the others.
    #[error(transparent)]
    File(#[from] proofrack_formats::Error),
    /// The job names a backend that the config lacks.
    #[error("no backend is named {name:?}; there are: {}", known.join(", "))]
    UnknownBackend {
        /// The name that the job gave.
        name: String,
        /// The config's names.
        known: Vec<String>,
    },
    /// The config has no route for the job.
    #[error("no route in the config matches {0}")]
    NoRoute(String),
    /// A backend found the key, or its own options, wrong.
    #[error("{} (found by backend {})", .0.fault, .0.backend)]
    BadInput(Attempt),
    /// The witness does not satisfy the circuit.
    #[error("{witness}: the witness fails constraint {constraint} of {circuit}")]
    Unsatisfied {
        /// The witness's name.
        witness: String,
        /// The circuit's name.
        circuit: String,
        /// The first constraint that fails, counted from 0.
        constraint: usize,
    },
    /// The witness is good, and two backends made the same proof, which does not verify.
    #[error(
        "{key}: this key is damaged, or not the one for {circuit}: the witness satisfies the circuit, and \
         backends {} and {} made the same invalid proof", backends[0], backends[1]
    )]
    BadKey {
        /// The key's name.
        key: String,
        /// The circuit's name.
        circuit: String,
        /// The backends that agree.
        backends: [String; 2],
    },
    /// No proof verified, and with no matrix C nothing tells a bad witness from a bad key.
    #[error("{0}")]
    WitnessOrKey(String),
    /// Every backend on the route failed.
    #[error("no backend could prove the job")]
    Exhausted,
    /// The job was cancelled.
    #[error("the job was cancelled")]
    Cancelled,
    /// The job had no proof by its deadline.
    #[error("the job's deadline passed")]
    DeadlinePassed,
    /// A backend's new version failed a step of a reload.
    #[error("backend {}: {}", .0.backend, .0.fault)]
    Refused(Attempt),
    /// The system has no room for the host's threads.
    #[error("cannot start threads: {0}")]
    NoThreads(std::io::Error),
}

/// An [`Error`] as scripts see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// A file, a name or the config is wrong.
    BadInput,
    /// The witness fails a constraint.
    UnsatisfiedWitness,
    /// No proof verified, and nothing tells the witness from the key.
    BadWitnessOrKey,
    /// The witness is good, and the key is not.
    BadKey,
    /// No backend could do the job.
    NoBackend,
    /// The job was cancelled.
    Cancelled,
    /// The job's deadline passed.
    DeadlinePassed,
}

impl Error {
    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Unsatisfied { .. } => ErrorKind::UnsatisfiedWitness,
            Self::WitnessOrKey(_) => ErrorKind::BadWitnessOrKey,
            Self::BadKey { .. } => ErrorKind::BadKey,
            Self::Exhausted | Self::NoThreads(_) => ErrorKind::NoBackend,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::DeadlinePassed => ErrorKind::DeadlinePassed,
            Self::File(_)
            | Self::UnknownBackend { .. }
            | Self::NoRoute(_)
            | Self::BadInput(_)
            | Self::Refused(_) => ErrorKind::BadInput,
        }
    }

    /// The first constraint that the witness fails, if that is the error.
    pub fn constraint(&self) -> Option<usize> {
        match self {
            Self::Unsatisfied { constraint, .. } => Some(*constraint),
            _ => None,
        }
    }
}

/// A failed job.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    /// Why it failed.
    pub error: Error,
    /// The backends that were tried, in order.
    pub attempts: Vec<Attempt>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, attempts: Vec::new() }
    }
}

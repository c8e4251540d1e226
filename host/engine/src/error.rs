//! Why a job has no proof.

use crate::Attempt;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// The result of a job, or of a step towards one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The circuit returned an error of its own. JSON has it as `bad_input`.
    #[serde(rename(serialize = "bad_input"), skip_deserializing)]
    Synthesis,
    /// The witness fails one of the circuit's constraints.
    UnsatisfiedWitness,
    /// The key was made for another circuit. JSON has it as `bad_key`.
    #[serde(rename(serialize = "bad_key"), skip_deserializing)]
    WrongCircuit,
    /// The witness is good, and the key is damaged or for another circuit.
    BadKey,
    /// A file, a name or the config is wrong.
    BadInput,
    /// The host has no memory, thread or file descriptor for the job, or its budget in the config has no room.
    OutOfMemory,
    /// No backend could do the job.
    NoBackend,
    /// The job was cancelled.
    Cancelled,
    /// The job had no proof by its deadline.
    DeadlinePassed,
    /// No proof verified, and with no `.r1cs` nothing tells a bad witness from a bad key.
    BadWitnessOrKey,
}

/// A job's failure, with all that is known of it. Its JSON is the `error` of the command's output.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Its kind.
    pub kind: ErrorKind,
    /// One line for people. It never holds a wire's value.
    pub message: String,
    /// The first constraint that the witness fails, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<usize>,
    /// Which part of the job failed, counted from 0.
    #[serde(skip)]
    pub part: Option<usize>,
    /// The backends that were tried, in order.
    #[serde(skip)]
    pub attempts: Vec<Attempt>,
    /// The error of a file or a circuit that this one reports.
    #[serde(skip)]
    pub cause: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// One that has only a message.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { kind, message, constraint: None, part: None, attempts: Vec::new(), cause: None }
    }

    /// A file, a name or the config is wrong.
    pub fn bad_input(message: impl Display) -> Self {
        Self::new(ErrorKind::BadInput, message)
    }

    /// No backend could do the job.
    pub fn no_backend(message: impl Display) -> Self {
        Self::new(ErrorKind::NoBackend, message)
    }

    /// The job was cancelled.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the job was cancelled")
    }

    /// The job had no proof by its deadline.
    pub fn deadline_passed() -> Self {
        Self::new(ErrorKind::DeadlinePassed, "the job's deadline passed")
    }

    /// The system has no room for more threads.
    pub fn no_threads(cause: impl Display) -> Self {
        Self::new(ErrorKind::OutOfMemory, format_args!("cannot start threads: {cause}"))
    }

    /// Every backend that was tried has failed.
    pub(crate) fn route_exhausted(attempts: &[Attempt]) -> Self {
        match attempts.iter().find(|attempt| attempt.fault.host_is_full) {
            Some(attempt) => Self::new(
                ErrorKind::OutOfMemory,
                format_args!("backend {}: {}", attempt.backend, attempt.fault),
            ),
            None => Self::no_backend("no backend could prove the job"),
        }
    }

    /// A backend found the key, or its own options, wrong.
    pub fn found_by(attempt: &Attempt) -> Self {
        Self::bad_input(format_args!("{} (found by backend {})", attempt.fault, attempt.backend))
    }

    /// The error of the file that is at fault, if one is.
    pub fn file_error(&self) -> Option<&proofrack_formats::Error> {
        self.cause.as_ref()?.downcast_ref()
    }

    /// The message, and then each backend's reason if those are all that explains it.
    pub fn with_reasons(&self) -> String {
        let attempts = self.attempts.iter().filter(|_| self.kind == ErrorKind::NoBackend);
        attempts.fold(self.message.clone(), |text, it| format!("{text}; {}: {}", it.backend, it.fault))
    }
}

/// The one place that tells a bad file from a host that has no room to read a good one.
impl From<proofrack_formats::Error> for Error {
    fn from(cause: proofrack_formats::Error) -> Self {
        let kind = if cause.is_out_of_resources() { ErrorKind::OutOfMemory } else { ErrorKind::BadInput };
        Self { cause: Some(Box::new(cause.clone())), ..Self::new(kind, cause) }
    }
}

//! Why a circuit has no proof.

use bellperson::SynthesisError;
use proofrack_engine::{self as engine, Attempt, Cause, Failure};
use std::fmt::Display;

/// The result of proving a circuit.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The circuit returned an error of its own.
    Synthesis,
    /// The circuit's values fail one of its constraints.
    UnsatisfiedWitness,
    /// The key was made for another circuit.
    WrongCircuit,
    /// The witness is good, and the key is damaged or for another circuit.
    BadKey,
    /// A file, a name or the config is wrong.
    BadInput,
    /// The host, or its budget in the config, has no room for the job.
    OutOfMemory,
    /// No backend could do the job.
    NoBackend,
    /// The job was cancelled.
    Cancelled,
    /// The job had no proof by its deadline.
    DeadlinePassed,
}

impl ErrorKind {
    /// The nearest kind that scripts see.
    #[doc(hidden)]
    pub fn for_scripts(self) -> engine::ErrorKind {
        match self {
            Self::UnsatisfiedWitness => engine::ErrorKind::UnsatisfiedWitness,
            Self::BadKey | Self::WrongCircuit => engine::ErrorKind::BadKey,
            Self::Synthesis | Self::BadInput => engine::ErrorKind::BadInput,
            Self::OutOfMemory | Self::NoBackend => engine::ErrorKind::NoBackend,
            Self::Cancelled => engine::ErrorKind::Cancelled,
            Self::DeadlinePassed => engine::ErrorKind::DeadlinePassed,
        }
    }
}

/// A failure, with all that is known of it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Its kind.
    pub kind: ErrorKind,
    /// One line for people.
    pub message: String,
    /// The circuit's place in its batch.
    pub index: Option<usize>,
    /// The first constraint that fails.
    pub constraint: Option<usize>,
    /// The backends that were tried.
    pub attempts: Vec<Attempt>,
    /// The circuit's own error.
    pub synthesis: Option<Box<SynthesisError>>,
}

impl Error {
    /// One that has only a message.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { kind, message, index: None, constraint: None, attempts: Vec::new(), synthesis: None }
    }

    /// Whether a proof was made that did not verify, of a witness that is good.
    pub(crate) fn is_unexplained(&self) -> bool {
        let has_no_culprit = |attempt: &Attempt| attempt.fault.cause == Cause::Undetermined;
        self.kind == ErrorKind::BadKey
            || self.kind == ErrorKind::NoBackend && self.attempts.iter().any(has_no_culprit)
    }
}

impl From<SynthesisError> for Error {
    fn from(cause: SynthesisError) -> Self {
        let error = Self::new(ErrorKind::Synthesis, format_args!("the circuit failed: {cause}"));
        Self { synthesis: Some(Box::new(cause)), ..error }
    }
}

impl From<proofrack_formats::Error> for Error {
    fn from(cause: proofrack_formats::Error) -> Self {
        Self::new(
            if cause.is_out_of_resources() { ErrorKind::OutOfMemory } else { ErrorKind::BadInput },
            cause,
        )
    }
}

impl From<engine::Error> for Error {
    fn from(cause: engine::Error) -> Self {
        let kind = match cause.kind() {
            engine::ErrorKind::BadInput => ErrorKind::BadInput,
            engine::ErrorKind::UnsatisfiedWitness => ErrorKind::UnsatisfiedWitness,
            engine::ErrorKind::BadKey | engine::ErrorKind::BadWitnessOrKey => ErrorKind::BadKey,
            engine::ErrorKind::NoBackend => ErrorKind::NoBackend,
            engine::ErrorKind::Cancelled => ErrorKind::Cancelled,
            engine::ErrorKind::DeadlinePassed => ErrorKind::DeadlinePassed,
        };
        match cause.constraint() {
            Some(row) => Self {
                constraint: Some(row),
                ..Self::new(kind, format_args!("the witness fails constraint {row}"))
            },
            None => Self::new(kind, cause),
        }
    }
}

impl From<Failure> for Error {
    fn from(Failure { error, attempts }: Failure) -> Self {
        Self { attempts, ..error.into() }
    }
}

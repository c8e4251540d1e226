//! The library's one error.

use crate::{Attempt, ErrorKind};
use bellperson::SynthesisError;
use std::{fmt, io};

/// Why there is no proof. Its message is for people, and never holds a wire's value.
#[derive(Debug)]
pub struct Error(pub(super) Box<proofrack_engine::Error>);

impl Error {
    pub(super) fn of(cause: impl Into<proofrack_engine::Error>) -> Self {
        Self(Box::new(cause.into()))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Which circuit of a batch failed, counted from 0.
    pub fn index(&self) -> Option<usize> {
        self.0.part
    }

    /// The first constraint that the witness fails, counted from 0 in the order of the calls to `enforce`.
    pub fn constraint(&self) -> Option<usize> {
        self.0.constraint
    }

    /// The backends that were tried, in order, and what each did.
    pub fn attempts(&self) -> &[Attempt] {
        &self.0.attempts
    }

    /// The circuit's own error, for [`ErrorKind::Synthesis`].
    pub fn synthesis_error(&self) -> Option<&SynthesisError> {
        self.0.cause.as_ref()?.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.index() {
            write!(f, "circuit {index} of the batch: ")?;
        }
        f.write_str(&self.0.with_reasons())
    }
}

impl std::error::Error for Error {}

/// Lets `?` go on working in a function that returns bellperson's error. A kind that bellperson lacks becomes
/// an `IoError` that holds this one.
impl From<Error> for SynthesisError {
    fn from(mut error: Error) -> Self {
        match error.0.cause.take().and_then(|cause| cause.downcast().ok()) {
            Some(own) => *own,
            None if error.kind() == ErrorKind::UnsatisfiedWitness => Self::Unsatisfiable,
            None => Self::IoError(io::Error::other(error)),
        }
    }
}

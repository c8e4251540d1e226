//! Why a request was refused, or a job has no proof.

use proofrack_engine::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// The `error` of a reply.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Problem {
    /// What scripts go by.
    pub kind: Kind,
    /// One line for people.
    pub message: String,
    /// The first constraint that the witness fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<usize>,
}

/// The kind of a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Kind {
    /// One that the command line has too.
    Engine(ErrorKind),
    /// One of the service's own.
    Service(Refusal),
}

/// Why the service did not take a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// The token is missing or wrong.
    Unauthorized,
    /// The `Host` or the `Origin` is not the service's.
    Forbidden,
    /// There is no such route, key or job.
    NotFound,
    /// The route does not take the method.
    MethodNotAllowed,
    /// The body stopped coming.
    Timeout,
    /// The idempotency key was used for another job.
    Conflict,
    /// The body is over the limit.
    TooLarge,
    /// There is no room now.
    Busy,
    /// The service is stopping, or cannot be reached.
    Unavailable,
    /// A fault of the service's, or a kind that this version does not know.
    #[serde(other)]
    Internal,
}

impl Kind {
    /// The nearest kind that the command line has.
    pub fn as_error(self) -> ErrorKind {
        match self {
            Self::Engine(kind) => kind,
            Self::Service(Refusal::Busy | Refusal::Unavailable | Refusal::Timeout | Refusal::Internal) => {
                ErrorKind::NoBackend
            }
            Self::Service(_) => ErrorKind::BadInput,
        }
    }
}

impl Refusal {
    pub(crate) fn because(self, message: impl Display) -> Problem {
        Problem { kind: Kind::Service(self), message: message.to_string(), constraint: None }
    }
}

impl Problem {
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self { kind: Kind::Engine(ErrorKind::BadInput), message: message.to_string(), constraint: None }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { kind: Kind::Engine(error.kind()), message: error.to_string(), constraint: error.constraint() }
    }
}

impl From<&proofrack_prover::Error> for Problem {
    fn from(error: &proofrack_prover::Error) -> Self {
        Self {
            kind: Kind::Engine(error.kind.for_scripts()),
            message: error.to_string(),
            constraint: error.constraint,
        }
    }
}

impl From<proofrack_prover::Error> for Problem {
    fn from(error: proofrack_prover::Error) -> Self {
        Self::from(&error)
    }
}

impl From<proofrack_formats::Error> for Problem {
    fn from(error: proofrack_formats::Error) -> Self {
        if error.is_out_of_resources() { Refusal::Busy.because(error) } else { Self::bad_input(error) }
    }
}

//! Why a request was refused, or a job has no proof, as clients are told it.

use proofrack_engine::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};
use std::fmt::Display;
use utoipa::ToSchema;

/// The result of a request.
pub type Result<T, E = ServiceError> = std::result::Result<T, E>;

/// The `error` of a reply.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
#[schema(as = Error)]
pub struct ServiceError {
    /// What scripts go by.
    pub kind: ServiceErrorKind,
    /// One line for people. It may change.
    pub message: String,
    /// The first constraint that the witness fails, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constraint: Option<usize>,
}

/// A job's kinds of error, under the names that the command's JSON has too, and then those of requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "a job's kinds are those of the engine")]
pub enum ServiceErrorKind {
    BadInput,
    UnsatisfiedWitness,
    BadWitnessOrKey,
    BadKey,
    OutOfMemory,
    NoBackend,
    Cancelled,
    DeadlinePassed,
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
    /// The queue has no room now.
    Busy,
    /// The service is stopping, or cannot be reached.
    Unavailable,
    /// A fault of the service's, or a kind that this version does not know.
    #[serde(other)]
    Internal,
}

impl ServiceErrorKind {
    /// Whether the same request may well succeed in a moment.
    pub(crate) fn is_transient(self) -> bool {
        matches!(self, Self::Busy | Self::OutOfMemory)
    }
}

impl ServiceError {
    pub(crate) fn new(kind: ServiceErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), constraint: None }
    }

    pub(crate) fn bad_input(message: impl Display) -> Self {
        Self::new(ServiceErrorKind::BadInput, message)
    }

    pub(crate) fn no_backend(message: impl Display) -> Self {
        Self::new(ServiceErrorKind::NoBackend, message)
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(ServiceErrorKind::Unavailable, message)
    }

    pub(crate) fn no_such_job() -> Self {
        Self::new(ServiceErrorKind::NotFound, "there is no such job, or its result has expired")
    }

    pub(crate) fn conflict() -> Self {
        Self::new(
            ServiceErrorKind::Conflict,
            "the idempotency key was used for a job with another witness or options",
        )
    }

    pub(crate) fn panicked() -> Self {
        Self::new(ServiceErrorKind::Internal, "the service met a fault of its own; its log has the details")
    }
}

impl From<Error> for ServiceError {
    fn from(Error { kind, message, constraint, .. }: Error) -> Self {
        Self { kind: from_value(json!(kind)).unwrap_or(ServiceErrorKind::Internal), message, constraint }
    }
}

impl From<proofrack_formats::Error> for ServiceError {
    fn from(error: proofrack_formats::Error) -> Self {
        Error::from(error).into()
    }
}

/// What a command makes of a service's answer.
impl From<ServiceError> for Error {
    fn from(ServiceError { kind, message, constraint }: ServiceError) -> Self {
        use ServiceErrorKind::{Busy, Internal, Timeout, Unavailable};
        let kind = match kind {
            Busy | Unavailable | Timeout | Internal => ErrorKind::NoBackend,
            other => from_value(json!(other)).unwrap_or(ErrorKind::BadInput),
        };
        Self { constraint, ..Self::new(kind, message) }
    }
}

//! Why one backend did not prove a job. The job itself may go on, with the next backend of its route.

use proofrack_plugin_api::abi;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::io;

/// The kind of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
    /// A cause that only a later version knows, in a job that such a version reported.
    #[serde(other)]
    Unknown,
}

impl Cause {
    /// Whether the worker must be replaced after it.
    pub(crate) fn ends_worker(self) -> bool {
        matches!(self, Self::DeviceLost | Self::Panic | Self::Crash | Self::Timeout)
    }
}

/// A backend's failure.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{message}")]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub cause: Cause,
    /// One line for people.
    pub message: String,
    /// Whether it was the host, and not the backend, that ran out of something.
    #[serde(skip)]
    pub(crate) host_is_full: bool,
    /// Whether nothing failed, and the job is only to queue again.
    #[serde(skip)]
    pub(crate) gave_way: bool,
}

impl Fault {
    pub(crate) fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string(), host_is_full: false, gave_way: false }
    }

    /// Sends a job back to its place in the queue, since another job needs the worker's room for keys.
    pub(crate) fn giving_way() -> Self {
        Self { gave_way: true, ..Self::new(Cause::Failed, "it gave way to another job's key") }
    }

    /// The job was cancelled, or its deadline passed.
    pub(crate) fn given_up() -> Self {
        Self::new(Cause::Failed, "the job was given up")
    }

    /// A system call that failed while the host was starting a backend.
    pub(crate) fn of_start(subject: impl Display, action: &str, cause: &io::Error) -> Self {
        let error = proofrack_formats::Error::io(subject, action, cause);
        match error.is_out_of_resources() {
            true => Self { host_is_full: true, ..Self::new(Cause::OutOfMemory, error) },
            false => Self::new(Cause::Unavailable, error),
        }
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
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Attempt {
    /// Its name in the config.
    pub backend: String,
    /// What went wrong.
    #[serde(flatten)]
    pub fault: Fault,
}

//! The phases of a job, whether the host or a plugin reports them.

use proofrack_plugin_api::now_ns;
use serde::{Deserialize, Serialize};

/// Where a phase ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// In the host. These phases follow one another, and a plugin's lie inside them.
    Host,
    /// In a plugin, in a transfer to or from a device.
    Copy,
    /// In a plugin, in kernels on a device.
    Compute,
    /// In a plugin, on the processors. A lane that only a later version knows is read as this one.
    #[serde(other)]
    Cpu,
}

/// A phase of a job. Times are nanoseconds of `CLOCK_MONOTONIC`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The host's or the plugin's name for it.
    pub name: String,
    /// Where it ran.
    pub lane: Lane,
    /// When it began.
    pub start_ns: u64,
    /// When it ended: never before it began.
    pub end_ns: u64,
}

impl Span {
    /// A phase of the host's that ends now.
    pub fn since(name: &str, start_ns: u64) -> Self {
        Self { name: name.into(), lane: Lane::Host, start_ns, end_ns: now_ns() }
    }
}

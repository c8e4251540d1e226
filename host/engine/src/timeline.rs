//! Where a job's time went.

use proofrack_plugin_api::{self as api, now_ns};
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    /// The host's or the plugin's name for it.
    pub name: String,
    /// Where it ran.
    pub lane: Lane,
    /// When it began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
}

impl Span {
    /// A phase of the host's that ends now.
    pub fn since(name: &str, start_ns: u64) -> Self {
        Self { name: name.into(), lane: Lane::Host, start_ns, end_ns: now_ns() }
    }
}

impl From<proofrack_loader::Span> for Span {
    fn from(span: proofrack_loader::Span) -> Self {
        let lane = match span.lane {
            api::Lane::Copy => Lane::Copy,
            api::Lane::Compute => Lane::Compute,
            _ => Lane::Cpu,
        };
        Self { name: span.name, lane, start_ns: span.start_ns, end_ns: span.end_ns }
    }
}

/// The phases of one job.
#[derive(Default)]
pub(crate) struct Timeline(Vec<Span>);

impl Timeline {
    /// Runs a phase of the host's.
    pub(crate) fn time<T>(&mut self, name: &str, phase: impl FnOnce(&mut Self) -> T) -> T {
        let (position, start_ns) = (self.0.len(), now_ns());
        let result = phase(self);
        self.0.insert(position, Span::since(name, start_ns));
        result
    }

    pub(crate) fn extend(&mut self, mut spans: Vec<Span>) {
        spans.sort_by_key(|span| span.start_ns);
        self.0.extend(spans);
    }

    pub(crate) fn into_spans(self) -> Vec<Span> {
        self.0
    }
}

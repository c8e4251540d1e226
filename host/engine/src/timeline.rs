//! Where a job's time went.

use crate::{Lane, Span};
use proofrack_plugin_api::now_ns;
use serde::{Deserialize, Serialize};

/// A span as users see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Phase {
    /// A name for people.
    pub name: String,
    /// Where it ran.
    pub lane: Lane,
    /// When it began, after the job's arrival.
    pub start_ms: f64,
    /// How long it took.
    pub duration_ms: f64,
}

impl Phase {
    /// For a job that arrived at `origin_ns`.
    pub fn of(span: &Span, origin_ns: u64) -> Self {
        let [start_ms, duration_ms] =
            [span.start_ns.saturating_sub(origin_ns), span.end_ns.saturating_sub(span.start_ns)].map(ms);
        Self { name: span.name.clone(), lane: span.lane, start_ms, duration_ms }
    }
}

/// Milliseconds, to the microsecond.
pub fn ms(nanoseconds: u64) -> f64 {
    (nanoseconds / 1000) as f64 / 1000.0
}

/// The phases of one job.
#[derive(Default)]
pub struct Timeline(Vec<Span>);

impl Timeline {
    /// Runs a phase of the host's.
    pub fn time<T>(&mut self, name: &str, phase: impl FnOnce(&mut Self) -> T) -> T {
        let (position, start_ns) = (self.0.len(), now_ns());
        let result = phase(self);
        self.0.insert(position, Span::since(name, start_ns));
        result
    }

    pub(crate) fn extend(&mut self, mut spans: Vec<Span>) {
        spans.sort_by_key(|span| span.start_ns);
        self.0.extend(spans);
    }

    /// Each of the host's phases, followed by the plugin's that lie inside it.
    pub fn into_spans(self) -> Vec<Span> {
        self.0
    }
}

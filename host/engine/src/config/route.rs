//! An entry of the `routes` list.

use crate::{KeyShape, Priority};
use proofrack_groth16::CurveKind;
use serde::Deserialize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use toml::Spanned;

/// The backends to try for the jobs that meet all of its conditions. One that is left out always holds.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[routes]] table")]
pub(super) struct Route {
    pub(super) backends: Spanned<Vec<Spanned<String>>>,
    pub(super) candidate: Option<Candidate>,
    pub(super) keys: Option<Vec<Spanned<String>>>,
    curves: Option<Vec<CurveKind>>,
    priorities: Option<Vec<Priority>>,
    pub(super) min_constraints: Option<Spanned<usize>>,
    pub(super) max_constraints: Option<usize>,
}

/// A backend on probation, which a share of a route's jobs try first.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `backend` and `share`")]
pub(super) struct Candidate {
    pub(super) backend: Spanned<String>,
    pub(super) share: Spanned<f64>,
    #[serde(skip)]
    jobs: Arc<AtomicU64>,
}

impl Candidate {
    /// Spaces its jobs evenly: it gets each one that takes its due past a whole number.
    pub(super) fn takes_next_job(&self) -> bool {
        let (earlier, due) =
            (self.jobs.fetch_add(1, Ordering::Relaxed), |jobs| jobs as f64 * self.share.get_ref());
        due(earlier + 1).ceil() > due(earlier).ceil()
    }
}

impl Route {
    pub(super) fn matches(&self, key: &KeyShape, priority: Priority) -> bool {
        let is_key = |name: &Spanned<String>| key.name.as_ref() == Some(name.get_ref());
        self.keys.as_ref().is_none_or(|names| names.iter().any(is_key))
            && self.curves.as_ref().is_none_or(|curves| curves.contains(&key.curve))
            && self.priorities.as_ref().is_none_or(|priorities| priorities.contains(&priority))
            && self.min_constraints.as_ref().is_none_or(|least| key.constraints >= *least.get_ref())
            && self.max_constraints.is_none_or(|most| key.constraints <= most)
    }
}

//! An entry of the `routes` list.

use super::{BackendEntry, ConfigFile};
use crate::{KeyShape, Priority, Result};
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
    keys: Option<Vec<Spanned<String>>>,
    curves: Option<Vec<CurveKind>>,
    priorities: Option<Vec<Priority>>,
    min_constraints: Option<Spanned<usize>>,
    max_constraints: Option<usize>,
}

/// A backend on probation, which a share of a route's jobs try first.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `backend` and `share`")]
pub(super) struct Candidate {
    pub(super) backend: Spanned<String>,
    share: Spanned<f64>,
    #[serde(skip)]
    jobs: Arc<AtomicU64>,
}

impl Candidate {
    /// After n jobs it has had ⌈n · share⌉ of them, which spaces them evenly.
    pub(super) fn takes_next_job(&self) -> bool {
        let had_after = |jobs: u64| (jobs as f64 * self.share.get_ref()).ceil();
        let earlier = self.jobs.fetch_add(1, Ordering::Relaxed);
        had_after(earlier + 1) > had_after(earlier)
    }
}

impl Route {
    pub(super) fn check(
        &self,
        file: &ConfigFile,
        backends: &[BackendEntry],
        key_names: &[String],
    ) -> Result<()> {
        if self.backends.get_ref().is_empty() {
            return Err(file.error(&self.backends, "a route needs at least one backend"));
        }
        if let Some(candidate) =
            self.candidate.as_ref().filter(|it| !(0.0..=1.0).contains(it.share.get_ref()))
        {
            return Err(file.error(&candidate.share, "a share is a number from 0 to 1"));
        }
        let names: Vec<_> =
            self.backends.get_ref().iter().chain(self.candidate.iter().map(|it| &it.backend)).collect();
        for (index, name) in names.iter().enumerate() {
            if !backends.iter().any(|backend| backend.name == *name.get_ref()) {
                return Err(file.error(name, format!("no backend is named {:?}", name.get_ref())));
            }
            if names[..index].contains(name) {
                return Err(file.error(name, format!("the route names backend {:?} twice", name.get_ref())));
            }
        }
        if let Some(name) = self.keys.iter().flatten().find(|name| !key_names.contains(name.get_ref())) {
            return Err(file.error(name, format!("no key is named {:?}", name.get_ref())));
        }
        match (&self.min_constraints, self.max_constraints) {
            (Some(least), Some(most)) if *least.get_ref() > most => {
                Err(file.error(least, "min_constraints is more than max_constraints"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn matches(&self, key: &KeyShape, priority: Priority) -> bool {
        let is_key = |name: &Spanned<String>| key.name.as_ref() == Some(name.get_ref());
        self.keys.as_ref().is_none_or(|names| names.iter().any(is_key))
            && self.curves.as_ref().is_none_or(|curves| curves.contains(&key.curve))
            && self.priorities.as_ref().is_none_or(|priorities| priorities.contains(&priority))
            && self.min_constraints.as_ref().is_none_or(|least| key.constraints >= *least.get_ref())
            && self.max_constraints.is_none_or(|most| key.constraints <= most)
    }
}

//! The jobs that have been accepted, until their results expire.

use crate::job::Job;
use crate::{ServiceConfig, millis};
use parking_lot::{Mutex, MutexGuard};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) struct JobStore {
    result_ttl: Duration,
    max_results: usize,
    jobs: Mutex<Jobs>,
}

#[derive(Default)]
struct Jobs {
    open: HashMap<String, Arc<Job>>,
    ended: HashMap<String, Arc<Job>>,
    /// The oldest first.
    endings: VecDeque<(Instant, Arc<Job>)>,
    by_idempotency_key: HashMap<String, Arc<Job>>,
}

impl JobStore {
    pub(crate) fn new(limits: &ServiceConfig) -> Self {
        Self {
            result_ttl: millis(limits.result_ttl_ms),
            max_results: limits.max_results.get() as usize,
            jobs: Mutex::default(),
        }
    }

    /// Locks the jobs, and forgets those that have expired.
    fn jobs(&self) -> MutexGuard<'_, Jobs> {
        let mut jobs = self.jobs.lock();
        while jobs.endings.len() > self.max_results
            || jobs.endings.front().is_some_and(|(at, _)| at.elapsed() > self.result_ttl)
        {
            let Some((_, job)) = jobs.endings.pop_front() else { break };
            jobs.ended.remove(&job.id);
            job.idempotency.as_ref().and_then(|idempotency| jobs.by_idempotency_key.remove(&idempotency.key));
        }
        jobs
    }

    /// Adds a job, unless its idempotency key has one already, which is returned.
    pub(crate) fn insert(&self, job: &Arc<Job>) -> Option<Arc<Job>> {
        let mut jobs = self.jobs();
        if let Some(idempotency) = &job.idempotency {
            if let Some(earlier) = jobs.by_idempotency_key.get(&idempotency.key) {
                return Some(Arc::clone(earlier));
            }
            jobs.by_idempotency_key.insert(idempotency.key.clone(), Arc::clone(job));
        }
        jobs.open.insert(job.id.clone(), Arc::clone(job));
        None
    }

    /// Starts the time for which a job's result is kept.
    pub(crate) fn mark_ended(&self, id: &str) {
        let mut jobs = self.jobs();
        if let Some((id, job)) = jobs.open.remove_entry(id) {
            jobs.endings.push_back((Instant::now(), Arc::clone(&job)));
            jobs.ended.insert(id, job);
        }
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<Job>> {
        let jobs = self.jobs();
        jobs.open.get(id).or_else(|| jobs.ended.get(id)).cloned()
    }

    pub(crate) fn find_by_idempotency_key(&self, key: &str) -> Option<Arc<Job>> {
        self.jobs().by_idempotency_key.get(key).cloned()
    }

    /// Those that came with this `request_id`, whether or not they have ended.
    pub(crate) fn with_request_id(&self, request_id: &str) -> Vec<Arc<Job>> {
        let jobs = self.jobs();
        let all = jobs.open.values().chain(jobs.ended.values());
        all.filter(|job| job.submission.request_id.as_deref() == Some(request_id)).cloned().collect()
    }

    /// The oldest first.
    pub(crate) fn open(&self) -> Vec<Arc<Job>> {
        let mut open: Vec<_> = self.jobs().open.values().cloned().collect();
        open.sort_by_key(|job| job.arrival_ns);
        open
    }

    /// Whether a job has ended within this time, and its client has not been told.
    pub(crate) fn has_uncollected(&self, within: Duration) -> bool {
        let jobs = self.jobs();
        jobs.endings
            .iter()
            .rev()
            .take_while(|(at, _)| at.elapsed() < within)
            .any(|(_, job)| !job.is_collected())
    }

    /// The last to end first.
    pub(crate) fn ended(&self, most: usize) -> Vec<Arc<Job>> {
        self.jobs().endings.iter().rev().take(most).map(|(_, job)| Arc::clone(job)).collect()
    }
}

//! The room that there is for jobs: how many, and how much memory their inputs take.
//!
//! Each kind of PoSt is counted apart from all other jobs, so that only its own kind can leave it no room.

use crate::{InputKind, Result, ServiceConfig, ServiceError, ServiceErrorKind};
use parking_lot::Mutex;
use proofrack_engine::Priority;
use std::sync::Arc;

/// One part in this many of each limit is kept for urgent jobs, so that a backlog cannot shut them out.
const URGENT_PART: u64 = 8;

pub(crate) struct Admission {
    max_jobs: u64,
    max_bytes: u64,
    reserved: Mutex<Reserved>,
}

#[derive(Default)]
struct Reserved {
    /// Indexed by [`account_of`].
    accounts: [Account; ACCOUNTS],
    closed: bool,
}

#[derive(Default)]
struct Account {
    jobs: u64,
    bytes: u64,
}

/// How many times `max_jobs` there can be in all.
pub(crate) const ACCOUNTS: usize = 3;

fn account_of(kind: InputKind) -> usize {
    match kind {
        InputKind::WindowPost => 1,
        InputKind::WinningPost => 2,
        _ => 0,
    }
}

/// Room for one job, from before its input is read until the prover lets go of it.
pub(crate) struct Reservation {
    admission: Arc<Admission>,
    account: usize,
    priority: Priority,
    jobs: u64,
    bytes: u64,
}

fn limit_at(priority: Priority, limit: u64) -> u64 {
    if priority == Priority::Urgent { limit } else { limit - limit / URGENT_PART }
}

fn busy(message: String) -> ServiceError {
    ServiceError::new(ServiceErrorKind::Busy, message)
}

impl Admission {
    pub(crate) fn new(limits: &ServiceConfig) -> Arc<Self> {
        Arc::new(Self {
            max_jobs: limits.max_jobs.get().into(),
            max_bytes: limits.max_queued.0,
            reserved: Mutex::default(),
        })
    }

    pub(crate) fn reserve(self: &Arc<Self>, kind: InputKind, priority: Priority) -> Result<Reservation> {
        let mut reserved = self.reserved.lock();
        if reserved.closed {
            return Err(ServiceError::unavailable("the service is stopping"));
        }
        let account = account_of(kind);
        let jobs = &mut reserved.accounts[account].jobs;
        if *jobs >= limit_at(priority, self.max_jobs) {
            return Err(busy(format!("the queue is full, with {jobs} jobs")));
        }
        *jobs += 1;
        Ok(Reservation { admission: Arc::clone(self), account, priority, jobs: 1, bytes: 0 })
    }

    /// For a body that makes no job, such as a retry's. A service that is full of jobs, or stopping, takes it too.
    pub(crate) fn reserve_bytes_only(self: &Arc<Self>, kind: InputKind) -> Reservation {
        Reservation {
            admission: Arc::clone(self),
            account: account_of(kind),
            priority: Priority::Urgent,
            jobs: 0,
            bytes: 0,
        }
    }

    /// Makes no more reservations.
    pub(crate) fn close(&self) {
        self.reserved.lock().closed = true;
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.reserved.lock().closed
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.reserved.lock().accounts.iter().all(|account| account.jobs == 0)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.reserved.lock().accounts.iter().map(|account| account.bytes).sum()
    }
}

impl Reservation {
    /// Makes it stand for this much memory, if there is room. A job that is alone always has room.
    pub(crate) fn resize(&mut self, bytes: u64) -> Result<()> {
        let reserved = &mut self.admission.reserved.lock().accounts[self.account];
        let others = reserved.bytes - self.bytes;
        if bytes > self.bytes
            && others > 0
            && others + bytes > limit_at(self.priority, self.admission.max_bytes)
        {
            return Err(busy(format!("the queue's witnesses already take {others} bytes")));
        }
        (reserved.bytes, self.bytes) = (others + bytes, bytes);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let reserved = &mut self.admission.reserved.lock().accounts[self.account];
        reserved.jobs -= self.jobs;
        reserved.bytes -= self.bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proofrack_engine::Size;

    #[test]
    fn only_its_own_kind_leaves_a_post_no_room() {
        let limits =
            ServiceConfig { max_jobs: 2.try_into().unwrap(), max_queued: Size(100), ..Default::default() };
        let admission = Admission::new(&limits);
        let fill = |kind| {
            let mut jobs = [(); 2].map(|()| admission.reserve(kind, Priority::Urgent).unwrap());
            jobs.iter_mut().for_each(|job| job.resize(50).unwrap());
            assert!(admission.reserve(kind, Priority::Urgent).is_err() && jobs[0].resize(51).is_err());
            jobs
        };
        let jobs = [InputKind::Commit1, InputKind::WindowPost, InputKind::WinningPost].map(fill);
        assert!(admission.reserve(InputKind::Snap, Priority::Urgent).is_err() && admission.bytes() == 300);
        drop(jobs);
        assert!(admission.is_empty() && admission.bytes() == 0);
    }
}

//! The room that there is for jobs: how many, and how much memory their inputs take.

use crate::{Result, ServiceConfig, ServiceError, ServiceErrorKind};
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
    jobs: u64,
    bytes: u64,
    closed: bool,
}

/// Room for one job, from before its input is read until the prover lets go of it.
pub(crate) struct Reservation {
    admission: Arc<Admission>,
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

    pub(crate) fn reserve(self: &Arc<Self>, priority: Priority) -> Result<Reservation> {
        let mut reserved = self.reserved.lock();
        if reserved.closed {
            return Err(ServiceError::unavailable("the service is stopping"));
        }
        if reserved.jobs >= limit_at(priority, self.max_jobs) {
            return Err(busy(format!("the queue is full, with {} jobs", reserved.jobs)));
        }
        reserved.jobs += 1;
        Ok(Reservation { admission: Arc::clone(self), priority, jobs: 1, bytes: 0 })
    }

    /// A retry makes no job, so a service that is full or stopping answers it too. Only its body needs room.
    pub(crate) fn reserve_for_retry(self: &Arc<Self>) -> Reservation {
        Reservation { admission: Arc::clone(self), priority: Priority::Urgent, jobs: 0, bytes: 0 }
    }

    /// Makes no more reservations.
    pub(crate) fn close(&self) {
        self.reserved.lock().closed = true;
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.reserved.lock().closed
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.reserved.lock().jobs == 0
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.reserved.lock().bytes
    }
}

impl Reservation {
    /// Makes it stand for this much memory, if there is room. A job that is alone always has room.
    pub(crate) fn resize(&mut self, bytes: u64) -> Result<()> {
        let mut reserved = self.admission.reserved.lock();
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
        let mut reserved = self.admission.reserved.lock();
        reserved.jobs -= self.jobs;
        reserved.bytes -= self.bytes;
    }
}

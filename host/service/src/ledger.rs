//! The room that there is for jobs, and the record of those that were accepted.

use crate::job::{Idempotency, Job};
use crate::{JobState, Problem, Refusal, lock, millis};
use proofrack_engine::{Priority, ServiceConfig};
use serde::Serialize;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// One part in this many of each limit is kept for urgent jobs, so that a backlog cannot shut them out.
const URGENT_PART: u64 = 8;

pub(crate) struct Ledger {
    limits: ServiceConfig,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    tickets: u64,
    bytes: u64,
    closed: bool,
    open: HashMap<String, Arc<Job>>,
    ended: HashMap<String, Arc<Job>>,
    /// The oldest first.
    endings: VecDeque<(Instant, Arc<Job>)>,
    by_idempotency_key: HashMap<String, Arc<Job>>,
}

/// Room for one job, from before its witness is read until the engine lets go of it.
pub(crate) struct Ticket {
    ledger: Arc<Ledger>,
    priority: Priority,
    bytes: u64,
}

/// How full the service is.
#[derive(Serialize)]
pub(crate) struct Depth {
    pub(crate) queued: usize,
    pub(crate) running: usize,
    pub(crate) bytes: u64,
    max_jobs: u16,
    max_queued: u64,
}

fn part(limit: u64, priority: Priority) -> u64 {
    if priority == Priority::Urgent { limit } else { limit - limit / URGENT_PART }
}

impl Ticket {
    /// Makes it stand for this much memory, if there is room.
    pub(crate) fn resize(&mut self, bytes: u64) -> Result<(), Problem> {
        let mut book = lock(&self.ledger.book);
        let (others, limit) = (book.bytes - self.bytes, self.ledger.limits.max_queued.0);
        if bytes > self.bytes && others > 0 && others + bytes > part(limit, self.priority) {
            return Err(
                Refusal::Busy.because(format_args!("the queue's witnesses already take {others} bytes"))
            );
        }
        (book.bytes, self.bytes) = (others + bytes, bytes);
        Ok(())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut book = lock(&self.ledger.book);
        book.tickets -= 1;
        book.bytes -= self.bytes;
    }
}

impl Ledger {
    pub(crate) fn new(limits: ServiceConfig) -> Arc<Self> {
        Arc::new(Self { limits, book: Mutex::default() })
    }

    pub(crate) fn ticket(self: &Arc<Self>, priority: Priority) -> Result<Ticket, Problem> {
        let mut book = lock(&self.book);
        if book.closed {
            return Err(Refusal::Unavailable.because("the service is stopping"));
        }
        if book.tickets >= part(self.limits.max_jobs.get().into(), priority) {
            return Err(Refusal::Busy.because(format_args!("the queue is full, with {} jobs", book.tickets)));
        }
        book.tickets += 1;
        Ok(Ticket { ledger: Arc::clone(self), priority, bytes: 0 })
    }

    /// Records a job, unless its idempotency key has one already, which is returned.
    pub(crate) fn enter(&self, job: &Arc<Job>) -> Option<Arc<Job>> {
        let mut book = lock(&self.book);
        if let Some(Idempotency { key, .. }) = &job.idempotency {
            if let Some(earlier) = book.by_idempotency_key.get(key) {
                return Some(Arc::clone(earlier));
            }
            book.by_idempotency_key.insert(key.clone(), Arc::clone(job));
        }
        book.open.insert(job.id.clone(), Arc::clone(job));
        None
    }

    /// Starts the time for which a job's result is kept.
    pub(crate) fn file(&self, id: &str) {
        let mut book = lock(&self.book);
        if let Some((id, job)) = book.open.remove_entry(id) {
            book.endings.push_back((Instant::now(), Arc::clone(&job)));
            book.ended.insert(id, job);
        }
        self.expire(&mut book);
    }

    fn expire(&self, book: &mut Book) {
        let (ttl, most) = (millis(self.limits.result_ttl_ms), self.limits.max_results.get() as usize);
        while book.endings.front().is_some_and(|(at, _)| at.elapsed() > ttl || book.endings.len() > most) {
            let Some((_, job)) = book.endings.pop_front() else { break };
            book.ended.remove(&job.id);
            job.idempotency.as_ref().and_then(|idempotency| book.by_idempotency_key.remove(&idempotency.key));
        }
    }

    fn read<T>(&self, read: impl FnOnce(&Book) -> T) -> T {
        let mut book = lock(&self.book);
        self.expire(&mut book);
        read(&book)
    }

    pub(crate) fn job(&self, id: &str) -> Option<Arc<Job>> {
        self.read(|book| book.open.get(id).or_else(|| book.ended.get(id)).cloned())
    }

    pub(crate) fn job_with_idempotency_key(&self, key: &str) -> Option<Arc<Job>> {
        self.read(|book| book.by_idempotency_key.get(key).cloned())
    }

    /// The oldest first.
    pub(crate) fn open_jobs(&self) -> Vec<Arc<Job>> {
        let mut jobs: Vec<_> = self.read(|book| book.open.values().cloned().collect());
        jobs.sort_by_key(|job| job.arrival_ns);
        jobs
    }

    /// The last to end first.
    pub(crate) fn ended_jobs(&self, most: usize) -> Vec<Arc<Job>> {
        self.read(|book| book.endings.iter().rev().take(most).map(|(_, job)| Arc::clone(job)).collect())
    }

    pub(crate) fn depth(&self) -> Depth {
        let jobs = self.open_jobs();
        let count = |state| jobs.iter().filter(|job| job.report().state == state).count();
        Depth {
            queued: count(JobState::Queued),
            running: count(JobState::Running),
            bytes: self.read(|book| book.bytes),
            max_jobs: self.limits.max_jobs.get(),
            max_queued: self.limits.max_queued.0,
        }
    }

    /// Gives no more tickets.
    pub(crate) fn close(&self) {
        lock(&self.book).closed = true;
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.book).closed
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.read(|book| book.tickets == 0 && book.open.is_empty())
    }
}

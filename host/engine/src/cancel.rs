//! Stopping a job from another thread.

use crate::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Thread;
use std::time::Instant;

/// Cancels the jobs whose [`Wanted`](crate::Wanted) names it.
#[derive(Debug, Default)]
pub struct Cancel {
    cancelled: AtomicBool,
    sleepers: Mutex<Vec<Thread>>,
}

impl Cancel {
    /// A job that waits ends at once, and one that is being proved as soon as its plugin has stopped.
    /// A worker's start and a key's load are finished first, because other jobs need them.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        lock(&self.sleepers).iter().for_each(Thread::unpark);
    }

    /// Whether [`Cancel::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    /// Parks this thread, unless or until it is cancelled.
    pub(crate) fn park(&self, until: Option<Instant>) {
        let thread = std::thread::current();
        lock(&self.sleepers).push(thread.clone());
        if !self.is_cancelled() {
            park(until);
        }
        lock(&self.sleepers).retain(|sleeper| sleeper.id() != thread.id());
    }
}

pub(crate) fn park(until: Option<Instant>) {
    match until {
        Some(end) => std::thread::park_timeout(end.saturating_duration_since(Instant::now())),
        None => std::thread::park(),
    }
}

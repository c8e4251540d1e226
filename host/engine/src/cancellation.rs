//! Stopping a job from another thread.

use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::Thread;
use std::time::Instant;

/// Cancels the jobs whose [`Request`](crate::Request) names it.
#[derive(Debug, Default)]
pub struct Cancellation {
    cancelled: AtomicBool,
    sleepers: Mutex<Vec<Thread>>,
}

impl Cancellation {
    /// A job that waits ends at once, and one that is being proved as soon as its plugin has stopped.
    /// A worker's start and a key's load are finished first, because other jobs need them.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.sleepers.lock().iter().for_each(Thread::unpark);
    }

    /// Whether [`Cancellation::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    /// Parks this thread, unless or until it is cancelled.
    pub(crate) fn park(&self, until: Option<Instant>) {
        let thread = std::thread::current();
        self.sleepers.lock().push(thread.clone());
        match until {
            _ if self.is_cancelled() => {}
            Some(end) => std::thread::park_timeout(end.saturating_duration_since(Instant::now())),
            None => std::thread::park(),
        }
        self.sleepers.lock().retain(|sleeper| sleeper.id() != thread.id());
    }
}

//! The threads and the memory that all jobs share for computing witnesses, and the queue for them.

use crate::SynthesisConfig;
use parking_lot::{Condvar, Mutex};
use proofrack_engine::{Error, Priority, Result};
use proofrack_plugin_api::available_memory;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Circuits expect the stack of a main thread, not Rust's 2 MiB.
const STACK_BYTES: usize = 8 << 20;

/// How often a part that waits checks whether its job has been given up.
pub(crate) const CANCELLATION_POLL: Duration = Duration::from_millis(20);

/// It never waits for rayon's global pool, whose threads may all be among its callers.
pub(crate) struct Synthesis {
    pub(crate) queue: SynthesisQueue,
    pub(crate) pool: ThreadPool,
    /// For keys and recordings, which must not wait for a synthesis to end.
    pub(crate) file_pool: Arc<ThreadPool>,
}

impl Synthesis {
    pub(crate) fn start(config: &SynthesisConfig) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = config.threads.map_or_else(cores, |threads| threads.get().into());
        let bytes = config.memory.map(|size| size.0).or_else(|| Some(available_memory()? / 2));
        let pool = |name: &'static str| {
            let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
            builder.thread_name(move |index| format!("{name}-{index}")).build().map_err(Error::no_threads)
        };
        let queue = SynthesisQueue::new(threads, bytes.unwrap_or(u64::MAX / 2));
        Ok(Self { queue, pool: pool("synthesis")?, file_pool: Arc::new(pool("files")?) })
    }
}

/// Admits parts, most urgent first, while there is a thread for one and memory for its witness.
pub(crate) struct SynthesisQueue {
    pub(crate) threads: usize,
    bytes: u64,
    /// What of those is taken for longer than a job.
    reserved: Arc<AtomicU64>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    held_bytes: u64,
    waiting: BTreeSet<(Reverse<Priority>, u64)>,
    arrivals: u64,
}

/// Memory for a witness, and a thread until it has been computed. To wait for a second permit could deadlock.
pub(crate) struct SynthesisPermit<'a> {
    queue: &'a SynthesisQueue,
    threads: usize,
    bytes: u64,
}

/// A part of the budget that no witness can have.
pub(crate) struct Reservation {
    reserved: Arc<AtomicU64>,
    bytes: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.reserved.fetch_sub(self.bytes, Relaxed);
    }
}

impl SynthesisQueue {
    pub(crate) fn new(threads: usize, bytes: u64) -> Self {
        Self { threads, bytes, reserved: Arc::default(), state: Mutex::default(), changed: Condvar::new() }
    }

    /// The memory that all witnesses may take.
    pub(crate) fn budget(&self) -> u64 {
        self.bytes - self.reserved.load(Relaxed)
    }

    /// Lowers the budget while the result lives, if it has that much.
    pub(crate) fn reserve(&self, bytes: u64) -> Option<Reservation> {
        let add = |reserved: u64| reserved.checked_add(bytes).filter(|&sum| sum <= self.bytes);
        self.reserved.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Reservation { reserved: Arc::clone(&self.reserved), bytes })
    }

    /// Waits until `check` fails or there is room. More than the whole budget is let in alone.
    pub(crate) fn enter(
        &self,
        priority: Priority,
        bytes: u64,
        check: impl Fn() -> Result<()>,
    ) -> Result<SynthesisPermit<'_>> {
        let mut state = self.state.lock();
        state.arrivals += 1;
        let rank = (Reverse(priority), state.arrivals);
        state.waiting.insert(rank);
        let verdict = loop {
            let has_room = state.running < self.threads
                && (state.held_bytes == 0 || state.held_bytes + bytes <= self.budget());
            match check() {
                Ok(()) if !has_room || state.waiting.first() != Some(&rank) => {}
                verdict => break verdict,
            }
            self.changed.wait_for(&mut state, CANCELLATION_POLL);
        };
        state.waiting.remove(&rank);
        self.changed.notify_all();
        verdict?;
        (state.running, state.held_bytes) = (state.running + 1, state.held_bytes + bytes);
        Ok(SynthesisPermit { queue: self, threads: 1, bytes })
    }
}

impl SynthesisPermit<'_> {
    /// Gives the thread back, and from now on stands for this much memory.
    pub(crate) fn release_thread(&mut self, bytes: u64) {
        let mut state = self.queue.state.lock();
        (state.running, state.held_bytes) =
            (state.running - self.threads, state.held_bytes - self.bytes + bytes);
        (self.threads, self.bytes) = (0, bytes);
        self.queue.changed.notify_all();
    }
}

impl Drop for SynthesisPermit<'_> {
    fn drop(&mut self) {
        self.release_thread(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    /// `None` if it would have to wait.
    fn at_once(queue: &SynthesisQueue, bytes: u64) -> Option<SynthesisPermit<'_>> {
        let asked = Cell::new(false);
        let once = || if asked.replace(true) { Err(Error::cancelled()) } else { Ok(()) };
        queue.enter(Priority::Normal, bytes, once).ok()
    }

    #[test]
    fn a_circuit_needs_both_a_thread_and_memory_and_a_large_one_goes_alone() {
        let queue = SynthesisQueue::new(1, 100);
        let mut first = at_once(&queue, 80).unwrap();
        assert!(at_once(&queue, 1).is_none());
        first.release_thread(40);
        assert!(
            at_once(&queue, 61).is_none() && at_once(&queue, 60).is_some() && at_once(&queue, 500).is_none()
        );
        drop(first);
        assert!(at_once(&queue, 500).is_some());
    }

    #[test]
    fn the_most_urgent_goes_first() {
        let (queue, order) = (SynthesisQueue::new(1, 100), Mutex::new(Vec::new()));
        let arrivals = [Priority::Low, Priority::Urgent, Priority::Normal];
        std::thread::scope(|scope| {
            let _first = at_once(&queue, 1);
            for priority in arrivals {
                let (queue, order) = (&queue, &order);
                scope.spawn(move || {
                    queue.enter(priority, 1, || Ok(())).map(|_permit| order.lock().push(priority))
                });
            }
            while queue.state.lock().waiting.len() < arrivals.len() {
                std::thread::yield_now();
            }
        });
        assert_eq!(*order.lock(), [Priority::Urgent, Priority::Normal, Priority::Low]);
    }
}

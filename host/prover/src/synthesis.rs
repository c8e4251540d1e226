//! The threads and the memory that all jobs share for computing witnesses, and the queue for them.
//!
//! Neither a synthesis nor a file's read can be interrupted. So high and urgent jobs each have threads of their own,
//! and may add one witness to a budget that less urgent jobs have filled.

use crate::SynthesisConfig;
use parking_lot::{Condvar, Mutex};
use proofrack_engine::{Error, Priority, Result};
use proofrack_plugin_api::available_memory;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Circuits expect the stack of a main thread, not Rust's 2 MiB.
const STACK_BYTES: usize = 8 << 20;

/// How often a part that waits checks whether its job has been given up.
pub(crate) const CANCELLATION_POLL: Duration = Duration::from_millis(20);

/// The priorities that have threads of their own: urgent, high, and the rest together.
const TIERS: usize = 3;

fn tier_of(priority: Priority) -> usize {
    (priority as usize).saturating_sub(Priority::Normal as usize)
}

/// The queue, and each tier's threads, which start when a job first needs them.
pub(crate) struct SynthesisTiers {
    config: SynthesisConfig,
    queue: OnceLock<Arc<SynthesisQueue>>,
    tiers: [OnceLock<Synthesis>; TIERS],
}

/// What the jobs of one tier use. It never waits for rayon's global pool, whose threads may all be among its callers.
pub(crate) struct Synthesis {
    /// All tiers share it.
    pub(crate) queue: Arc<SynthesisQueue>,
    pub(crate) pool: ThreadPool,
    /// For keys and recordings, which must not wait for a synthesis to end.
    pub(crate) file_pool: Arc<ThreadPool>,
}

impl SynthesisTiers {
    pub(crate) fn new(config: SynthesisConfig) -> Self {
        Self { config, queue: OnceLock::new(), tiers: Default::default() }
    }

    pub(crate) fn at(&self, priority: Priority) -> Result<&Synthesis> {
        let tier = &self.tiers[tier_of(priority)];
        match tier.get() {
            Some(synthesis) => Ok(synthesis),
            None => self.start().map(|new| tier.get_or_init(|| new)),
        }
    }

    fn start(&self) -> Result<Synthesis> {
        let queue = Arc::clone(self.queue.get_or_init(|| {
            let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
            let threads = self.config.threads.map_or_else(cores, |threads| threads.get().into());
            let bytes = self.config.memory.map(|size| size.0).or_else(|| Some(available_memory()? / 2));
            Arc::new(SynthesisQueue::new(threads, bytes.unwrap_or(u64::MAX / 2)))
        }));
        let pool = |name: &'static str| {
            let builder = ThreadPoolBuilder::new().num_threads(queue.threads).stack_size(STACK_BYTES);
            builder.thread_name(move |index| format!("{name}-{index}")).build().map_err(Error::no_threads)
        };
        Ok(Synthesis { pool: pool("synthesis")?, file_pool: Arc::new(pool("files")?), queue })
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
    /// For each tier.
    running: [usize; TIERS],
    held_bytes: [u64; TIERS],
    waiting: BTreeSet<(Reverse<Priority>, u64)>,
    arrivals: u64,
}

/// Memory for a witness, and a thread until it has been computed. To wait for a second permit could deadlock.
pub(crate) struct SynthesisPermit<'a> {
    queue: &'a SynthesisQueue,
    /// What it was admitted at, and so whose threads it is to use.
    pub(crate) priority: Priority,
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

    /// Waits until `check` fails or there is room. A part that the budget has no room for is let in once its own tier
    /// and those above hold nothing. Its `priority` may rise meanwhile.
    pub(crate) fn enter(
        &self,
        priority: impl Fn() -> Priority,
        bytes: u64,
        check: impl Fn() -> Result<()>,
    ) -> Result<SynthesisPermit<'_>> {
        let mut state = self.state.lock();
        state.arrivals += 1;
        let arrival = state.arrivals;
        let verdict = loop {
            let priority = priority();
            let (rank, tier) = ((Reverse(priority), arrival), tier_of(priority));
            let held = |tiers: &[u64]| tiers.iter().sum::<u64>();
            let has_room = state.running[tier..].iter().sum::<usize>() < self.threads
                && (held(&state.held_bytes[tier..]) == 0 || held(&state.held_bytes) + bytes <= self.budget());
            match check() {
                Ok(()) if !has_room || state.waiting.first().is_some_and(|first| *first < rank) => {}
                verdict => break verdict.map(|()| priority),
            }
            state.waiting.insert(rank);
            self.changed.wait_for(&mut state, CANCELLATION_POLL);
            state.waiting.remove(&rank);
        };
        self.changed.notify_all();
        let priority = verdict?;
        state.running[tier_of(priority)] += 1;
        state.held_bytes[tier_of(priority)] += bytes;
        Ok(SynthesisPermit { queue: self, priority, threads: 1, bytes })
    }
}

impl SynthesisPermit<'_> {
    /// Gives the thread back, and from now on stands for this much memory.
    pub(crate) fn release_thread(&mut self, bytes: u64) {
        let (mut state, tier) = (self.queue.state.lock(), tier_of(self.priority));
        state.running[tier] -= self.threads;
        state.held_bytes[tier] = state.held_bytes[tier] - self.bytes + bytes;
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
    fn at_once_for(queue: &SynthesisQueue, priority: Priority, bytes: u64) -> Option<SynthesisPermit<'_>> {
        let asked = Cell::new(false);
        let once = || if asked.replace(true) { Err(Error::cancelled()) } else { Ok(()) };
        queue.enter(|| priority, bytes, once).ok()
    }

    fn at_once(queue: &SynthesisQueue, bytes: u64) -> Option<SynthesisPermit<'_>> {
        at_once_for(queue, Priority::Normal, bytes)
    }

    #[test]
    fn a_high_and_an_urgent_part_each_get_a_thread_and_one_witness_beyond_a_full_budget() {
        let queue = SynthesisQueue::new(1, 100);
        let _low = at_once_for(&queue, Priority::Low, 100).unwrap();
        assert!(at_once(&queue, 1).is_none());
        let mut high = at_once_for(&queue, Priority::High, 50).unwrap();
        let urgent = at_once_for(&queue, Priority::Urgent, 50).unwrap();
        drop(urgent);
        high.release_thread(50);
        assert!(at_once_for(&queue, Priority::High, 1).is_none());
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
            let _first = at_once_for(&queue, Priority::Urgent, 1);
            for priority in arrivals {
                let (queue, order) = (&queue, &order);
                scope.spawn(move || {
                    queue.enter(|| priority, 100, || Ok(())).map(|_permit| order.lock().push(priority))
                });
            }
            while queue.state.lock().waiting.len() < arrivals.len() {
                std::thread::yield_now();
            }
        });
        assert_eq!(*order.lock(), [Priority::Urgent, Priority::Normal, Priority::Low]);
    }
}

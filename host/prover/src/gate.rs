//! Lets circuits in to be run, most urgent first, while there is a thread for one and memory for its witness.

use crate::{Result, lock};
use proofrack_engine::Priority;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

/// How often a circuit that waits looks whether it is still wanted.
const LOOK_UP_EVERY: Duration = Duration::from_millis(20);

pub(crate) struct Gate {
    pub(crate) threads: usize,
    pub(crate) bytes: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    held: u64,
    waiting: BTreeSet<(Reverse<Priority>, u64)>,
    arrivals: u64,
}

/// Memory, and at first a thread. Whoever holds one must not wait for another.
pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    threads: usize,
    bytes: u64,
}

impl Gate {
    pub(crate) fn new(threads: usize, bytes: u64) -> Self {
        Self { threads, bytes, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until `check` fails or there is room. More than the whole budget is let in alone.
    pub(crate) fn enter(
        &self,
        priority: Priority,
        bytes: u64,
        check: impl Fn() -> Result<()>,
    ) -> Result<Pass<'_>> {
        let mut state = lock(&self.state);
        state.arrivals += 1;
        let rank = (Reverse(priority), state.arrivals);
        state.waiting.insert(rank);
        let verdict = loop {
            let has_room =
                state.running < self.threads && (state.held == 0 || state.held + bytes <= self.bytes);
            match check() {
                Ok(()) if !has_room || state.waiting.first() != Some(&rank) => {}
                verdict => break verdict,
            }
            state = self.changed.wait_timeout(state, LOOK_UP_EVERY).unwrap_or_else(PoisonError::into_inner).0;
        };
        state.waiting.remove(&rank);
        self.changed.notify_all();
        verdict?;
        (state.running, state.held) = (state.running + 1, state.held + bytes);
        Ok(Pass { gate: self, threads: 1, bytes })
    }
}

impl Pass<'_> {
    /// Gives the thread back, and from now on stands for this much memory.
    pub(crate) fn keep_only(&mut self, bytes: u64) {
        let mut state = lock(&self.gate.state);
        (state.running, state.held) = (state.running - self.threads, state.held - self.bytes + bytes);
        (self.threads, self.bytes) = (0, bytes);
        self.gate.changed.notify_all();
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.keep_only(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, ErrorKind};
    use std::cell::Cell;

    /// `None` if it would have to wait.
    fn at_once(gate: &Gate, bytes: u64) -> Option<Pass<'_>> {
        let asked = Cell::new(false);
        let once = || if asked.replace(true) { Err(Error::new(ErrorKind::Cancelled, "")) } else { Ok(()) };
        gate.enter(Priority::Normal, bytes, once).ok()
    }

    #[test]
    fn a_circuit_needs_both_a_thread_and_memory_and_a_large_one_goes_alone() {
        let gate = Gate::new(1, 100);
        let mut first = at_once(&gate, 80).unwrap();
        assert!(at_once(&gate, 1).is_none());
        first.keep_only(40);
        assert!(
            at_once(&gate, 61).is_none() && at_once(&gate, 60).is_some() && at_once(&gate, 500).is_none()
        );
        drop(first);
        assert!(at_once(&gate, 500).is_some());
    }

    #[test]
    fn the_most_urgent_goes_first() {
        let (gate, order) = (Gate::new(1, 100), Mutex::new(Vec::new()));
        let arrivals = [Priority::Low, Priority::Urgent, Priority::Normal];
        std::thread::scope(|scope| {
            let _first = at_once(&gate, 1);
            for priority in arrivals {
                let (gate, order) = (&gate, &order);
                scope.spawn(move || {
                    gate.enter(priority, 1, || Ok(())).map(|_pass| lock(order).push(priority))
                });
            }
            while lock(&gate.state).waiting.len() < arrivals.len() {
                std::thread::yield_now();
            }
        });
        assert_eq!(*lock(&order), [Priority::Urgent, Priority::Normal, Priority::Low]);
    }
}

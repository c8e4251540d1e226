//! The proofs that a worker is making, and how much of its timeout each has used.
//!
//! A proof is not hung while it is paused: by its plugin, for a more urgent proof, or together with the whole host, as
//! in a frozen container. Such time does not count.

use crate::Priority;
use parking_lot::Mutex;
use std::time::Duration;

/// Beside a larger proof or a key's load, a proof may be held up, and its time counts this many times slower. It still
/// counts, since the other call may be the one that hangs.
const SLOWDOWN: u32 = 10;

/// A proof's priority and timeout.
type Rank = (Priority, Duration);

#[derive(Default)]
pub(super) struct RunningProofs(Mutex<Vec<Rank>>);

/// Counts one proof's time while it lives.
pub(super) struct ProofClock<'a> {
    proofs: &'a RunningProofs,
    rank: Rank,
    left: Duration,
}

impl RunningProofs {
    pub(super) fn start(&self, priority: Priority, timeout: Duration) -> ProofClock<'_> {
        self.0.lock().push((priority, timeout));
        ProofClock { proofs: self, rank: (priority, timeout), left: timeout }
    }
}

impl ProofClock<'_> {
    pub(super) fn left(&self) -> Duration {
        self.left
    }

    /// Counts a wait that was meant to take this long. One that took longer was cut into by a pause of the host.
    pub(super) fn count(&mut self, wait: Duration, is_loading_a_key: bool) {
        let highest = self.proofs.0.lock().iter().copied().max().unwrap_or(self.rank);
        if highest.0 == self.rank.0 {
            let slowdown = if highest > self.rank || is_loading_a_key { SLOWDOWN } else { 1 };
            self.left = self.left.saturating_sub(wait / slowdown);
        }
    }
}

impl Drop for ProofClock<'_> {
    fn drop(&mut self) {
        let mut ranks = self.proofs.0.lock();
        ranks.iter().position(|rank| *rank == self.rank).map(|index| ranks.swap_remove(index));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proofs_time_stands_still_beside_a_more_urgent_one_and_runs_slowly_beside_a_larger() {
        let (proofs, seconds) = (RunningProofs::default(), Duration::from_secs);
        let mut clock = proofs.start(Priority::Normal, seconds(60));
        let left_beside = |(priority, timeout)| {
            let _other = proofs.start(priority, seconds(timeout));
            clock.count(seconds(10), false);
            clock.left().as_secs()
        };
        let others =
            [(Priority::High, 1), (Priority::Normal, 61), (Priority::Normal, 60), (Priority::Low, 1000)];
        assert_eq!(others.map(left_beside), [60, 59, 49, 39]);
    }
}

//! The proofs that a worker is making, and how much of its timeout each has used.
//!
//! A proof is not hung while it is paused: by its plugin, for a proof that is more urgent or larger or for a key that
//! is loading, or together with the whole host, as in a frozen container. Such time does not count.

use crate::Priority;
use parking_lot::Mutex;
use std::time::Duration;

/// A proof may wait for one that ranks higher. The highest never waits, so a worker that hangs is always found.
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
    pub(super) fn count(&mut self, wait: Duration) {
        if self.proofs.0.lock().iter().all(|other| *other <= self.rank) {
            self.left = self.left.saturating_sub(wait);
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
    fn a_proofs_time_stands_still_beside_one_that_is_more_urgent_or_larger() {
        let (proofs, seconds) = (RunningProofs::default(), Duration::from_secs);
        let mut clock = proofs.start(Priority::Normal, seconds(60));
        let left_beside = |(priority, timeout)| {
            let _other = proofs.start(priority, seconds(timeout));
            clock.count(seconds(10));
            clock.left().as_secs()
        };
        let others =
            [(Priority::High, 1), (Priority::Normal, 61), (Priority::Normal, 60), (Priority::Low, 1000)];
        assert_eq!(others.map(left_beside), [60, 60, 50, 40]);
    }
}

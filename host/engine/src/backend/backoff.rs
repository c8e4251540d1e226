//! Exponential backoff for a worker that keeps failing. Users see it as the state `resting`.

use crate::{Cause, Fault};
use std::time::{Duration, Instant};

/// The failed jobs in a row that start a backoff. One failed start does.
const FAILURES_BEFORE_BACKOFF: u32 = 3;

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Backoff {
    failed_jobs: u32,
    failed_starts: u32,
    /// The fault that jobs get in place of the worker, and until when.
    latest: Option<(Fault, Instant)>,
}

fn delay(earlier_delays: u32) -> Duration {
    FIRST_DELAY.saturating_mul(2u32.saturating_pow(earlier_delays)).min(LONGEST_DELAY)
}

impl Backoff {
    pub(super) fn current(&self, now: Instant) -> Option<&(Fault, Instant)> {
        self.latest.as_ref().filter(|(_, until)| now < *until)
    }

    /// Why the last start failed, if it did.
    pub(super) fn start_problem(&self) -> Option<&Fault> {
        self.latest.as_ref().filter(|_| self.failed_starts > 0).map(|(fault, _)| fault)
    }

    pub(super) fn started(&mut self) {
        self.failed_starts = 0;
    }

    pub(super) fn failed_to_start(&mut self, fault: &Fault, now: Instant) {
        self.latest = Some((fault.clone(), now + delay(self.failed_starts)));
        self.failed_starts = self.failed_starts.saturating_add(1);
    }

    pub(super) fn proved(&mut self) {
        self.failed_jobs = 0;
    }

    /// Jobs that were already running when a backoff began do not make it longer.
    pub(super) fn failed(&mut self, fault: &Fault, now: Instant) {
        if self.current(now).is_some() {
            return;
        }
        self.failed_jobs = self.failed_jobs.saturating_add(1);
        if let Some(earlier_delays) = self.failed_jobs.checked_sub(FAILURES_BEFORE_BACKOFF) {
            let message =
                format!("it is resting after {} failures in a row; the last: {fault}", self.failed_jobs);
            self.latest = Some((Fault::new(Cause::Resting, message), now + delay(earlier_delays)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(backoff: &mut Backoff, failures: usize) -> Vec<u64> {
        let mut now = backoff.latest.as_ref().map_or_else(Instant::now, |(_, until)| *until);
        let fail = |_| {
            backoff.failed(&Fault::new(Cause::Crash, "gone"), now);
            let pause = backoff.current(now).map_or(Duration::ZERO, |(_, until)| *until - now);
            now += pause;
            pause.as_secs()
        };
        (0..failures).map(fail).collect()
    }

    #[test]
    fn delays_begin_with_the_third_failure_double_up_to_a_minute_and_a_proof_resets_them() {
        let mut backoff = Backoff::default();
        assert_eq!(delays(&mut backoff, 10), [0, 0, 1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(delays(&mut backoff, 100).last(), Some(&60));
        backoff.proved();
        assert_eq!(delays(&mut backoff, 3), [0, 0, 1]);
    }
}

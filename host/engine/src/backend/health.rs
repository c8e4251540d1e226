//! When a worker that keeps failing is rested, and for how long.

use crate::{Cause, Fault};
use std::time::{Duration, Instant};

/// The failed jobs in a row that earn a rest. One failed start does.
const FAILURES_BEFORE_REST: u32 = 3;

const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Health {
    failed_jobs: u32,
    failed_starts: u32,
    /// What jobs are told, and until when.
    rest: Option<(Fault, Instant)>,
}

fn backoff(earlier_rests: u32) -> Duration {
    FIRST_REST.saturating_mul(2u32.saturating_pow(earlier_rests)).min(LONGEST_REST)
}

impl Health {
    pub(super) fn rest(&self, now: Instant) -> Option<&(Fault, Instant)> {
        self.rest.as_ref().filter(|(_, until)| now < *until)
    }

    /// Why the last start failed, if it did.
    pub(super) fn start_problem(&self) -> Option<&Fault> {
        self.rest.as_ref().filter(|_| self.failed_starts > 0).map(|(fault, _)| fault)
    }

    pub(super) fn started(&mut self) {
        self.failed_starts = 0;
    }

    pub(super) fn failed_to_start(&mut self, fault: &Fault, now: Instant) {
        self.rest = Some((fault.clone(), now + backoff(self.failed_starts)));
        self.failed_starts = self.failed_starts.saturating_add(1);
    }

    pub(super) fn proved(&mut self) {
        self.failed_jobs = 0;
    }

    /// Jobs that were already running when a rest began do not make it longer.
    pub(super) fn failed(&mut self, fault: &Fault, now: Instant) {
        if self.rest(now).is_some() {
            return;
        }
        self.failed_jobs = self.failed_jobs.saturating_add(1);
        if let Some(earlier_rests) = self.failed_jobs.checked_sub(FAILURES_BEFORE_REST) {
            let message =
                format!("it is resting after {} failures in a row; the last: {fault}", self.failed_jobs);
            self.rest = Some((Fault::new(Cause::Resting, message), now + backoff(earlier_rests)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rests(health: &mut Health, failures: usize) -> Vec<u64> {
        let mut now = health.rest.as_ref().map_or_else(Instant::now, |(_, until)| *until);
        let fail = |_| {
            health.failed(&Fault::new(Cause::Crash, "gone"), now);
            let rest = health.rest(now).map_or(Duration::ZERO, |(_, until)| *until - now);
            now += rest;
            rest.as_secs()
        };
        (0..failures).map(fail).collect()
    }

    #[test]
    fn rests_begin_with_the_third_failure_double_up_to_a_minute_and_a_proof_resets_them() {
        let mut health = Health::default();
        assert_eq!(rests(&mut health, 10), [0, 0, 1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(rests(&mut health, 100).last(), Some(&60));
        health.proved();
        assert_eq!(rests(&mut health, 3), [0, 0, 1]);
    }
}

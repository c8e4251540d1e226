//! A job's report, as the protocol has it.

use super::schema::JobResult;
use super::schema::job_result::Outcome;
use crate::{JobReport, JobState, ServiceErrorKind};
use proofrack_engine::{Lane, Phase};

pub(super) fn of(report: &JobReport) -> JobResult {
    let is_late = report.error.as_ref().is_some_and(|error| error.kind == ServiceErrorKind::DeadlinePassed);
    let outcome = match report.state {
        JobState::Done => Outcome::Completed,
        JobState::Cancelled => Outcome::Cancelled,
        JobState::Failed if !is_late => Outcome::Failed,
        JobState::Failed | JobState::Queued | JobState::Running => Outcome::Timeout,
    };
    let still_open = || report.stage.as_ref().map(|stage| format!("the job goes on, and is {stage}"));
    let ms_in = |names: &[&str]| covered_ms(&report.phases, |name| names.contains(&name));
    let working_ms = covered_ms(&report.phases, |name| !name.starts_with("wait for "));
    JobResult {
        job_id: report.id.clone(),
        status: outcome.into(),
        proof: report.proof_bytes().unwrap_or_default().into(),
        error_message: report.why_it_failed().or_else(still_open).unwrap_or_default(),
        queue_wait_ms: covered_ms(&report.phases, |_| true).saturating_sub(working_ms),
        srs_load_ms: ms_in(&["read circuit", "load key"]),
        synthesis_ms: ms_in(&["record", "synthesize"]),
        gpu_compute_ms: ms_in(&["prove"]),
        total_ms: report.total_ms.or(report.elapsed_ms).unwrap_or_default().round() as u64,
    }
}

/// The time that lies in any of the host's phases with such a name. Partitions overlap, so it is less than their sum.
fn covered_ms(phases: &[Phase], counts: impl Fn(&str) -> bool) -> u64 {
    let mut chosen =
        Vec::from_iter(phases.iter().filter(|phase| phase.lane == Lane::Host && counts(&phase.name)));
    chosen.sort_by(|one, other| one.start_ms.total_cmp(&other.start_ms));
    let (mut covered, mut reached) = (0.0, 0.0_f64);
    for phase in chosen {
        let end = reached.max(phase.start_ms + phase.duration_ms);
        covered += end - reached.max(phase.start_ms);
        reached = end;
    }
    covered.round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_that_partitions_share_counts_once_and_waiting_counts_only_while_none_works() {
        let phase = |(name, start_ms, end_ms): (&str, f64, f64)| Phase {
            name: name.into(),
            lane: Lane::Host,
            start_ms,
            duration_ms: end_ms - start_ms,
        };
        let first = [("synthesize", 0.0, 10.0), ("wait for worker", 10.0, 30.0), ("prove", 30.0, 50.0)];
        let second = [("synthesize", 2.0, 8.0), ("wait for worker", 8.0, 45.0), ("prove", 45.0, 70.0)];
        let phases = first.into_iter().chain(second).map(phase).collect();
        let result = of(&JobReport { phases, ..JobReport::default() });
        assert_eq!([result.synthesis_ms, result.queue_wait_ms, result.gpu_compute_ms], [10, 20, 40]);
    }
}

//! The rules for a job's tries: whose fault a failure is, and when the job is given up.

use super::record::Record;
use crate::{JobReport, JobState, ServiceError, ServiceErrorKind, Try};
use proofrack_engine::Cause;
use proofrack_prover::KeyFiles;

/// How one node's try ended.
pub(super) enum Outcome {
    /// With a proof, or with an error that every node would give. This ends the job.
    Ended(JobReport),
    /// No proof verified, and one node cannot tell a bad witness from a damaged copy of the key. The job ends so
    /// only once a second node agrees.
    Unconfirmed(JobReport),
    /// With a failure that the job may have caused, such as a backend's crash. It counts against `max_tries`.
    Failed(String),
    /// With trouble of the node's own, such as a key file that it cannot read. It costs the job nothing.
    NodeTrouble(String),
}

impl Outcome {
    /// Judges the report of a job that ran on this node, with the key in these files.
    pub(super) fn of(report: JobReport, key: &KeyFiles) -> Self {
        use ServiceErrorKind::{
            BadInput, BadWitnessOrKey, Cancelled, DeadlinePassed, Internal, NoBackend, TooLarge,
            UnsatisfiedWitness,
        };
        let Some(error) = &report.error else { return Self::Ended(report) };
        let reasons =
            report.attempts.iter().map(|attempt| format!(" ({}: {})", attempt.backend, attempt.fault));
        let problem = error.to_string() + &reasons.collect::<String>();
        // The error of a file begins with its name. With an attempt, a backend found the key or its options wrong.
        let blames_the_key =
            key.paths().any(|path| error.message.starts_with(&format!("{}:", path.display())));
        let never_ran = |cause| matches!(cause, Cause::Unavailable | Cause::Resting | Cause::BadInput);
        match error.kind {
            UnsatisfiedWitness | TooLarge | Cancelled | DeadlinePassed => Self::Ended(report),
            _ if blames_the_key => Self::NodeTrouble(problem),
            BadInput if report.attempts.is_empty() => Self::Ended(report),
            BadWitnessOrKey => Self::Unconfirmed(report),
            NoBackend if !report.attempts.iter().all(|it| never_ran(it.fault.cause)) => Self::Failed(problem),
            Internal => Self::Failed(problem),
            _ => Self::NodeTrouble(problem),
        }
    }
}

/// One node's try at a job.
pub(super) struct Claim<'a> {
    pub(super) node: &'a str,
    /// Random, and so different for each try.
    pub(super) id: String,
    pub(super) max_tries: usize,
}

impl Record {
    fn counted_tries(&self) -> usize {
        self.report.tries.len().saturating_sub(self.troubled_nodes.len())
    }

    pub(super) fn was_handed_back_by(&self, node: &str) -> bool {
        self.report.tries.iter().any(|it| it.node == node && it.problem.is_some())
    }

    /// Each try's node, and why it did not end the job.
    pub(super) fn describe_tries(&self) -> String {
        let reason = |it: &Try| {
            format!("node {}: {}", it.node, it.problem.as_deref().unwrap_or("it died or went silent"))
        };
        self.report.tries.iter().map(reason).collect::<Vec<_>>().join("; ")
    }

    fn give_up(&mut self) {
        let error = self.unconfirmed_error.take().unwrap_or_else(|| {
            let (count, reasons) = (self.report.tries.len(), self.describe_tries());
            ServiceError::no_backend(format!("the job was given up after {count} tries: {reasons}"))
        });
        self.report.fail(error);
    }
}

impl Claim<'_> {
    /// Whether this would be the last try of a job with which a node has died.
    pub(super) fn is_last_try_after_a_death(&self, record: &Record) -> bool {
        record.counted_tries() + 1 == self.max_tries
            && record.report.tries.iter().any(|it| it.problem.is_none())
    }

    /// Puts the try on record, before anything that could kill the node.
    pub(super) fn begin(&self, record: &mut Record) {
        // A change whose reply was lost is made again.
        if record.claim.as_ref() == Some(&self.id) {
            return;
        }
        if record.counted_tries() >= self.max_tries {
            return record.give_up();
        }
        // Only a node's latest try with trouble of its own is kept, or the record could grow without bound.
        if record.troubled_nodes.remove(self.node)
            && let Some(index) = record.report.tries.iter().rposition(|it| it.node == self.node)
        {
            record.report.tries.remove(index);
        }
        record.report.tries.push(Try { node: self.node.into(), problem: None });
        (record.claim, record.report.state) = (Some(self.id.clone()), JobState::Running);
    }

    /// Puts the try's outcome on record.
    pub(super) fn conclude(&self, record: &mut Record, outcome: &Outcome) {
        let is_open_here = |it: &Try| it.node == self.node && it.problem.is_none();
        if let Outcome::Ended(report) = outcome {
            return self.end(record, report);
        }
        // Without an open try, this change has been made already, and its reply was lost.
        let Some(index) = record.report.tries.iter().rposition(is_open_here) else { return };
        // Otherwise its lease has run out, and another node has the job.
        let is_latest = index + 1 == record.report.tries.len();
        let has_tries_left = record.counted_tries() < self.max_tries;
        let problem = match outcome {
            Outcome::Unconfirmed(report) if record.unconfirmed_error.is_none() && has_tries_left => {
                record.unconfirmed_error.clone_from(&report.error);
                "its proof did not verify: the witness is bad, or this node's key is damaged"
            }
            Outcome::Ended(report) | Outcome::Unconfirmed(report) => return self.end(record, report),
            Outcome::Failed(problem) => problem,
            Outcome::NodeTrouble(problem) => {
                record.troubled_nodes.insert(self.node.into());
                problem
            }
        };
        let open_tries = record.report.tries.iter_mut().filter(|it| is_open_here(it));
        open_tries.for_each(|it| it.problem = Some(problem.into()));
        if is_latest && record.counted_tries() >= self.max_tries {
            record.give_up();
        } else if is_latest {
            record.report.state = JobState::Queued;
        }
    }

    /// Makes this node's report the job's, but for what only the farm knows.
    fn end(&self, record: &mut Record, local: &JobReport) {
        let JobReport { key, submitted_at_ms, tries, .. } = record.report.clone();
        record.report =
            JobReport { key, submitted_at_ms, tries, node: Some(self.node.into()), ..local.clone() };
        record.unconfirmed_error = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Submission, new_id};
    use serde_json::{from_value, json};

    fn outcome(kind: &str, message: &str, causes: &[&str]) -> Outcome {
        let mut report = JobReport::queued("1".into(), &Submission::default());
        let attempt =
            |cause| from_value(json!({ "backend": "gpu", "cause": cause, "message": "no" })).unwrap();
        report.attempts = causes.iter().map(attempt).collect();
        report.fail(from_value(json!({ "kind": kind, "message": message })).unwrap());
        Outcome::of(report, &KeyFiles { key: "k.zkey".into(), ..KeyFiles::default() })
    }

    /// Makes each change twice, as when its reply is lost. Like `Farm::change`, it leaves an ended job alone.
    fn try_on(record: &mut Record, node: &str, outcome: &Outcome) {
        let claim = Claim { node, id: new_id(), max_tries: 3 };
        (0..2).for_each(|_| claim.begin(record));
        claim.conclude(record, outcome);
        if !record.has_ended() {
            claim.conclude(record, outcome);
        }
    }

    fn new_record() -> Record {
        Record::new("1".into(), &Submission::default(), "ab".into())
    }

    #[test]
    fn a_nodes_own_trouble_never_ends_a_job_or_makes_its_record_grow() {
        let mut record = new_record();
        for trouble in [
            outcome("out_of_memory", "the host is full", &[]),
            outcome("bad_key", "k.zkey: this key is damaged", &["undetermined", "undetermined"]),
            outcome("bad_input", "k.zkey: the file was cut short while in use", &[]),
            outcome("bad_input", "point 3 of A is not on the curve", &["bad_input"]),
            outcome("no_backend", "no backend could prove the job", &["unavailable", "resting"]),
            outcome("no_backend", "k.zkey: it was overwritten", &[]),
            outcome("unavailable", "the service stopped before the job ended", &[]),
        ] {
            ["a", "b", "c", "d"].into_iter().for_each(|node| try_on(&mut record, node, &trouble));
            assert_eq!((record.report.state, record.report.tries.len()), (JobState::Queued, 4));
        }
        try_on(&mut record, "a", &outcome("bad_input", "the request: it has 3 wires, and k.zkey has 4", &[]));
        assert_eq!(record.report.state, JobState::Failed);
    }

    #[test]
    fn a_job_that_crashes_backends_is_given_up_after_max_tries() {
        let mut record = new_record();
        try_on(&mut record, "b", &outcome("out_of_memory", "the host is full", &[]));
        for expected in [JobState::Queued, JobState::Queued, JobState::Failed] {
            try_on(&mut record, "a", &outcome("no_backend", "no backend could prove the job", &["crash"]));
            assert_eq!(record.report.state, expected);
        }
    }

    #[test]
    fn a_proof_that_does_not_verify_ends_the_job_only_the_second_time() {
        let mut record = new_record();
        for (node, expected) in [("a", JobState::Queued), ("b", JobState::Failed)] {
            try_on(
                &mut record,
                node,
                &outcome("bad_witness_or_key", "it does not verify", &["undetermined"]),
            );
            assert_eq!(record.report.state, expected);
        }
        assert_eq!(record.report.error.unwrap().kind, ServiceErrorKind::BadWitnessOrKey);
    }
}

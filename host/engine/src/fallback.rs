//! Takes a job along its route, until one backend's proof verifies.

use crate::backend::{Backend, PermitRequest, WorkerSupervisor};
use crate::blame::Evidence;
use crate::job::Job;
use crate::prepared::may_be_the_forms_fault;
use crate::timeline::Timeline;
use crate::worker::WantedKey;
use crate::{Cause, Error, Event, Fault, Key, Priority, Proved, Result};
use proofrack_groth16::curve::PointError;
use proofrack_groth16::{Proof, ProofError};
use proofrack_plugin_api::Scalar;
use rayon::ThreadPool;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

/// How often a job goes to a backend whose worker dies under it, or does not restart. The limit is there
/// because the job may be what kills it. Waiting out a backoff that other jobs caused is no try.
const MAX_TRIES: u32 = 3;

/// A backend that a job is yet to try.
#[derive(Clone, Copy)]
struct RouteStep<'a> {
    backend: &'a Backend,
    is_candidate: bool,
    /// Whether the job has been to this backend before.
    is_retry: bool,
    tries: u32,
    worker_died: bool,
    timed_out: bool,
}

impl<'a> RouteStep<'a> {
    fn first(backend: &'a Backend, is_candidate: bool) -> Self {
        Self { backend, is_candidate, is_retry: false, tries: 0, worker_died: false, timed_out: false }
    }

    /// The step that brings a job back after this one has failed, if the backend may well do better then.
    fn retry(self, cause: Cause) -> Option<Self> {
        // A job that hangs a second worker is most likely the cause, and each hang costs other jobs a long wait.
        let died = cause.ends_worker() && !(cause == Cause::Timeout && self.timed_out);
        let timed_out = self.timed_out || cause == Cause::Timeout;
        let may_restart = self.backend.can_start() || self.backend.backoff_end().is_some();
        let tries = self.tries + u32::from(!self.only_waited(cause));
        (!self.is_candidate && (cause == Cause::Resting || died && may_restart) && tries < MAX_TRIES)
            .then_some(Self {
                tries,
                is_retry: true,
                worker_died: self.worker_died || died,
                timed_out,
                ..self
            })
    }

    /// Whether the backend was backing off after failed jobs, rather than after a failed start.
    fn only_waited(self, cause: Cause) -> bool {
        cause == Cause::Resting && self.backend.can_start()
    }
}

/// The backends that a job has left to try, and what the earlier ones did.
pub(crate) struct FallbackPlan<'a> {
    job: Job<'a>,
    steps: VecDeque<RouteStep<'a>>,
    evidence: Evidence,
    timeline: Timeline,
    /// Workers whose bad proofs the witness or the key may explain. Each is charged its fault if neither does.
    suspects: Vec<(Arc<WorkerSupervisor>, Fault)>,
    /// How a backend failed with the prepared form of the key. From then on the job uses the plain one.
    prepared_failure: Option<(&'a str, Fault)>,
}

impl<'a> FallbackPlan<'a> {
    pub(crate) fn new(job: Job<'a>, candidate: Option<&'a Backend>, route: Vec<&'a Backend>) -> Self {
        let candidate = candidate.map(|backend| RouteStep::first(backend, true));
        let steps =
            candidate.into_iter().chain(route.into_iter().map(|it| RouteStep::first(it, false))).collect();
        Self {
            job,
            steps,
            evidence: Evidence::default(),
            timeline: Timeline::default(),
            suspects: Vec::new(),
            prepared_failure: None,
        }
    }

    pub(crate) fn run(mut self, blinding_pool: &ThreadPool) -> Result<Proved> {
        // The host's own copy: nothing that a plugin does can change what the proof is checked against.
        let public_inputs = self.job.public_inputs();
        let outcome = self.prove(&public_inputs, blinding_pool);
        let attempts = self.evidence.attempts;
        match outcome {
            Ok((backend, proof, prepared)) => {
                self.job.request.emit(Event::Proved);
                let spans = self.timeline.into_spans();
                Ok(Proved { proof, public_inputs, backend: backend.into(), prepared, attempts, spans })
            }
            Err(error) => Err(Error { attempts, ..error }),
        }
    }

    /// Returns the first proof that verifies, with its backend's name, and whether that had the prepared key.
    fn prove(&mut self, public_inputs: &[Scalar], pool: &ThreadPool) -> Result<(&'a str, Proof, bool)> {
        let (job, arrival) = (self.job, Some(Instant::now()));
        while let Some(step) = self.steps.pop_front() {
            let backend = step.backend;
            if let Some(end) = step.is_retry.then(|| backend.backoff_end()).flatten() {
                self.timeline.time("wait for rest", |_| job.request.sleep_until(end));
            }
            job.request.check()?;
            let prepared = self.prepared_form(step);
            let job = Job { key: prepared.as_deref().unwrap_or(job.key), ..job };
            // A candidate is not trusted enough to put a prepared file in doubt.
            let may_blame_file = prepared.is_some() && !step.is_candidate;
            let permit = PermitRequest {
                priority: job.request.priority,
                arrival,
                key: Some(WantedKey::of(job.key)),
                worker: None,
                // After a death, a job starts only on an idle worker, and only more urgent jobs join it. If it was the
                // cause, it now kills no others, and if another was, that one cannot kill it again.
                exclusive: step.worker_died,
                may_fall_back: !step.is_retry && !self.steps.is_empty(),
            };
            let blinder = || job.key.verifier().blinder(public_inputs);
            // The key's pool may be reading another key's circuit.
            let is_hurried = job.request.priority > Priority::Normal;
            let blinder = || if is_hurried { pool.install(blinder) } else { job.key.on_its_pool(blinder) };
            let (unblinded, blinder, worker) = match backend.prove(job, permit, &mut self.timeline, blinder) {
                Ok(answer) => answer,
                Err(fault) => {
                    job.request.check()?;
                    match may_blame_file && may_be_the_forms_fault(&fault) {
                        true => self.retry_plain(step, fault),
                        false => self.failed(step, fault)?,
                    }
                    continue;
                }
            };
            match self.timeline.time("blind and verify", |_| blinder(&unblinded, pool)) {
                Ok(proof) => {
                    worker.proved();
                    self.judge_prepared_file(job.key, backend.name());
                    // Two backends may have read different bytes from a file that has changed.
                    if !self.suspects.is_empty() && !job.key.is_overwritten() {
                        self.evidence.verified(backend.name());
                        self.suspects.iter().for_each(|(suspect, fault)| suspect.failed(fault));
                    }
                    return Ok((backend.name(), proof, prepared.is_some()));
                }
                Err(_) if may_blame_file && !stops_at_invalid_proof(job) => {
                    self.timeline.time("diagnose", |_| self.evidence.check_witness(job))?;
                    self.retry_plain(step, Fault::new(Cause::WrongProof, "its proof did not verify"));
                }
                Err(ProofError::Malformed(point, cause)) => {
                    let fault =
                        Fault::new(Cause::MalformedProof, format!("point {point} of its proof {cause}"));
                    match cause {
                        PointError::OutsideSubgroup => self.suspects.push((worker, fault.clone())),
                        PointError::OffCurve | PointError::Infinity => worker.failed(&fault),
                    }
                    self.failed(step, fault)?;
                }
                Err(ProofError::Invalid) => {
                    self.suspects.push((worker, Fault::new(Cause::WrongProof, "its proof did not verify")));
                    self.timeline
                        .time("diagnose", |_| self.evidence.invalid(job, backend.name(), unblinded))?;
                    if stops_at_invalid_proof(job) && !step.is_candidate {
                        break;
                    }
                }
            }
        }
        // A proof's point outside its subgroup may come from the key. That check is slow, so it comes last.
        for (worker, fault) in self.suspects.iter().filter(|(_, fault)| fault.cause == Cause::MalformedProof)
        {
            job.key.check_subgroups(job.request)?;
            worker.failed(fault);
        }
        Err(self.evidence.exhausted())
    }

    /// The prepared form of the key, if this step is to use it. A candidate gets only one that has proved, and a job's
    /// last try on a worker that keeps dying gets none.
    fn prepared_form(&self, step: RouteStep<'_>) -> Option<Arc<Key>> {
        let is_last_try = step.tries + 1 == MAX_TRIES || step.timed_out;
        let form = step
            .backend
            .prepared_form(self.job.key)
            .filter(|_| self.prepared_failure.is_none() && !is_last_try)?;
        (!step.is_candidate || form.prepared_file.as_ref().is_some_and(|file| file.has_proved()))
            .then_some(form)
    }

    fn retry_plain(&mut self, step: RouteStep<'a>, fault: Fault) {
        log::debug!("backend {}, with the prepared key: {fault}", step.backend.name());
        self.prepared_failure = Some((step.backend.name(), fault));
        self.steps.push_front(step);
    }

    /// Notes what a proof that verified, with this form of the key, shows of the prepared file.
    fn judge_prepared_file(&self, form: &Key, backend: &str) {
        match (&form.prepared_file, &self.prepared_failure) {
            (Some(file), _) => file.note_proof(),
            // A backend that fails with both forms says nothing of the file.
            (None, Some((failed, fault))) if *failed == backend => form.pass_over_prepared(backend, fault),
            (None, _) => {}
        }
    }

    /// Notes a failure, and puts a backend that may recover at the end of the route.
    fn failed(&mut self, step: RouteStep<'a>, mut fault: Fault) -> Result<()> {
        self.steps.extend(step.retry(fault.cause));
        // A job may wait out any number of backoffs, and one attempt says so.
        if step.is_retry && step.only_waited(fault.cause) {
            return Ok(());
        }
        // A candidate is not trusted enough to end a job.
        if step.is_candidate && fault.cause == Cause::BadInput {
            fault.cause = Cause::Failed;
        }
        self.evidence.failed(self.job.request, step.backend.name(), fault)
    }
}

/// Whether an invalid proof is put down to the witness unchecked. A prepared file must first have shown that it works.
fn stops_at_invalid_proof(job: Job<'_>) -> bool {
    let is_trusted = job.key.prepared_file.as_ref().is_none_or(|file| file.has_proved());
    job.request.stop_at_invalid_proof && job.key.r1cs.is_none() && is_trusted
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often a job goes to a backend that always fails in one way, up to ten times.
    fn visits(cause: Cause, is_candidate: bool) -> usize {
        let backend = Backend::unstarted(1);
        std::iter::successors(Some(RouteStep::first(&backend, is_candidate)), |step| step.retry(cause))
            .take(10)
            .count()
    }

    #[test]
    fn a_job_returns_only_to_a_backend_that_died_or_backs_off_and_never_to_a_candidate() {
        assert_eq!([Cause::Crash, Cause::Panic, Cause::DeviceLost].map(|cause| visits(cause, false)), [3; 3]);
        assert_eq!(
            [Cause::Failed, Cause::OutOfMemory, Cause::Unsupported].map(|cause| visits(cause, false)),
            [1; 3]
        );
        assert_eq!(
            [visits(Cause::Resting, false), visits(Cause::Crash, true), visits(Cause::Timeout, false)],
            [10, 1, 2]
        );
    }

    #[test]
    fn a_job_that_saw_a_worker_die_stays_marked_through_a_backoff() {
        let backend = Backend::unstarted(1);
        let waited = RouteStep::first(&backend, false).retry(Cause::Resting).unwrap();
        let died = waited.retry(Cause::Crash).and_then(|step| step.retry(Cause::Resting)).unwrap();
        assert_eq!([waited.worker_died, died.worker_died], [false, true]);
    }
}

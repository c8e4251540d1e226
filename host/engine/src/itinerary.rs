//! The way of a job: along its route until one backend's proof verifies.

use crate::backend::{Backend, Seat, Wish};
use crate::blame::Evidence;
use crate::job::Job;
use crate::timeline::Timeline;
use crate::{Cause, Error, Failure, Fault, Proved};
use proofrack_groth16::Proof;
use proofrack_groth16::ProofError;
use proofrack_groth16::curve::PointError;
use proofrack_plugin_api::{Scalar, now_ns};
use rayon::ThreadPool;
use std::collections::VecDeque;
use std::sync::Arc;

/// How often a job goes to a backend whose worker dies under it, or does not restart. It may be the job
/// that kills it. Waiting out a rest that other jobs earned is no try.
const TRIES: u32 = 3;

/// A backend that a job is yet to try.
struct Leg<'a> {
    backend: &'a Backend,
    is_candidate: bool,
    tries: u32,
    is_return: bool,
    saw_a_death: bool,
}

pub(crate) struct Itinerary<'a> {
    job: Job<'a>,
    legs: VecDeque<Leg<'a>>,
    evidence: Evidence,
    timeline: Timeline,
    /// The seats whose proofs a bad witness or key may explain, with their faults if neither does.
    suspects: Vec<(Arc<Seat>, Fault)>,
}

impl<'a> Itinerary<'a> {
    pub(crate) fn new(job: Job<'a>, candidate: Option<&'a Backend>, route: Vec<&'a Backend>) -> Self {
        let leg = |is_candidate| {
            move |backend| Leg { backend, is_candidate, tries: 0, is_return: false, saw_a_death: false }
        };
        let legs = candidate.map(leg(true)).into_iter().chain(route.into_iter().map(leg(false))).collect();
        Self { job, legs, evidence: Evidence::default(), timeline: Timeline::default(), suspects: Vec::new() }
    }

    pub(crate) fn follow(mut self, blinding_pool: &ThreadPool) -> Result<Proved, Failure> {
        // The host's own copy: nothing that a plugin does can change what the proof is checked against.
        let public_inputs = self.job.public_inputs();
        let outcome = self.prove(&public_inputs, blinding_pool);
        let (attempts, spans) = (self.evidence.into_attempts(), self.timeline.into_spans());
        match outcome {
            Ok((backend, proof)) => {
                Ok(Proved { proof, public_inputs, backend: backend.into(), attempts, spans })
            }
            Err(error) => Err(Failure { error, attempts }),
        }
    }

    fn prove(&mut self, public_inputs: &[Scalar], pool: &ThreadPool) -> Result<(&'a str, Proof), Error> {
        let (job, arrival_ns) = (self.job, now_ns());
        while let Some(leg) = self.legs.pop_front() {
            job.wanted.on_attempts.inspect(|tell| tell(self.evidence.attempts()));
            let (backend, name) = (leg.backend, leg.backend.name());
            if let Some(end) = leg.is_return.then(|| backend.rest_ends()).flatten() {
                self.timeline.time("wait for rest", |_| job.wanted.sleep_until(end));
            }
            job.wanted.check()?;
            let wish = Wish {
                priority: job.options.priority,
                arrival_ns,
                key: Some(*job.key.id),
                seat: None,
                // If it is the killer it takes no other job with it again, and if not, it dies no more.
                alone: leg.saw_a_death,
                may_fall_back: !leg.is_return && !self.legs.is_empty(),
            };
            let blinder = || job.key.on_its_pool(|| job.key.verifier().blinder(public_inputs));
            let (unblinded, blinder, seat) = match backend.prove(job, wish, &mut self.timeline, blinder) {
                Ok(answer) => answer,
                Err(fault) => {
                    job.wanted.check()?;
                    self.failed(leg, fault)?;
                    continue;
                }
            };
            match self.timeline.time("blind and verify", |_| blinder(&unblinded, pool)) {
                Ok(proof) => {
                    self.evidence.verified(name);
                    seat.proved();
                    self.suspects.iter().for_each(|(suspect, fault)| suspect.failed(fault));
                    return Ok((name, proof));
                }
                Err(ProofError::Malformed(point, cause)) => {
                    let fault =
                        Fault::new(Cause::MalformedProof, format!("point {point} of its proof {cause}"));
                    match cause {
                        PointError::OutsideSubgroup => self.suspects.push((seat, fault.clone())),
                        PointError::OffCurve | PointError::Infinity => seat.failed(&fault),
                    }
                    self.failed(leg, fault)?;
                }
                Err(ProofError::Invalid) => {
                    self.suspects.push((seat, Fault::new(Cause::WrongProof, "its proof did not verify")));
                    self.timeline.time("diagnose", |_| self.evidence.invalid(job, name, unblinded))?;
                }
            }
        }
        self.judge_stray_points()?;
        Err(self.evidence.exhausted())
    }

    /// A proof's point outside its subgroup may be the key's. That check is slow, so fallback never waits for it.
    fn judge_stray_points(&mut self) -> Result<(), Error> {
        let job = self.job;
        for (seat, fault) in self.suspects.iter().filter(|(_, fault)| fault.cause == Cause::MalformedProof) {
            job.key.check_subgroups(job.wanted)?;
            seat.failed(fault);
        }
        Ok(())
    }

    /// A backend that may well do better next time goes to the end of the route.
    fn failed(&mut self, leg: Leg<'a>, mut fault: Fault) -> Result<(), Error> {
        let (backend, is_resting) = (leg.backend, fault.cause == Cause::Resting);
        let died = matches!(fault.cause, Cause::Crash | Cause::Panic | Cause::DeviceLost);
        let only_waited = is_resting && backend.can_start();
        let tries = leg.tries + u32::from(!only_waited);
        let may_recover = is_resting || died && (backend.can_start() || backend.rest_ends().is_some());
        // A job may wait out any number of rests, and one attempt says so.
        let is_news = !(only_waited && leg.is_return);
        if leg.is_candidate {
            // A candidate's word is not enough to end a job.
            if fault.cause == Cause::BadInput {
                fault.cause = Cause::Failed;
            }
        } else if may_recover && tries < TRIES {
            self.legs.push_back(Leg { tries, is_return: true, saw_a_death: leg.saw_a_death || died, ..leg });
        }
        if is_news { self.evidence.failed(backend.name(), fault) } else { Ok(()) }
    }
}

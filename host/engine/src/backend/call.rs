//! A call on a worker, for a job that has waited its turn: where the queue meets the worker's transport.

use super::WorkerSupervisor;
use super::batch::BatchMember;
use super::queue::Permit;
use super::timeout::KeySize;
use crate::job::Job;
use crate::timeline::Timeline;
use crate::worker::{Eviction, FixedBaseMemory, Slot, Worker};
use crate::{Cause, Event, Fault, Key, Priority};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{FixedBase, Proof as Unblinded};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

/// A permit from the queue, and the socket of the worker that it is for.
pub(crate) struct WorkerCall {
    /// It is freed before the permit, whose return starts the next job.
    pub(crate) slot: Slot,
    permit: Permit,
}

impl WorkerCall {
    pub(super) fn new(worker: Arc<Worker>, permit: Permit) -> Result<Self, Fault> {
        Ok(Self { slot: Slot::take(worker)?, permit })
    }

    pub(super) fn supervisor(&self) -> &Arc<WorkerSupervisor> {
        self.permit.worker()
    }

    /// Loads the best form of a key that the plugin takes, unless the worker has it, and returns its bytes.
    pub(super) fn preload(&self, key: &Key, priority: Priority, eviction: Eviction) -> Result<u64, Fault> {
        let (backend, takes_prepared) =
            (&self.supervisor().version.entry.name, self.slot.takes_prepared_keys());
        key.load_best_form(backend, takes_prepared, |form| self.slot.preload(form, priority, eviction))
    }

    /// Has the plugin prove a job, after loading its key if need be, and runs `meanwhile` while it proves.
    /// Where the plugin takes batches, jobs that wait with the same key join the call.
    pub(crate) fn prove<T>(
        &self,
        job: Job<'_>,
        eviction: Eviction,
        timeline: &mut Timeline,
        meanwhile: impl FnOnce() -> T,
    ) -> Result<(Unblinded, T), Fault> {
        let Job { key, witness, request } = job;
        let version = &self.supervisor().version;
        let backend = version.entry.name.as_str();
        let on_progress = |percent| request.emit(Event::LoadingKey(backend, percent));
        let lease = self.slot.lease(key, request.priority, eviction, timeline, &on_progress)?;
        request.check().map_err(|reason| Fault::new(Cause::Failed, reason))?;
        request.emit(Event::Proving(backend));

        let members = self.permit.take_batch(lease.batch_size - 1);
        let others = members.iter().map(|member| (member.witness.sizes, member.witness.memory.as_fd()));
        let witnesses = [(witness.sizes(), witness.memory().as_fd())].into_iter().chain(others).collect();
        let is_cancelled = |member: &BatchMember| member.cancellation.is_cancelled();
        let all_gave_up = || request.check().is_err() && members.iter().all(is_cancelled);
        let should_stop = request.can_end_early().then_some(&all_gave_up as &dyn Fn() -> bool);
        let (size, start) = (KeySize::of(key), Instant::now());
        let timeout = version.entry.prove_timeout.unwrap_or_else(|| version.recent_times.timeout(size));
        let count = 1 + members.len() as u32;
        let timeout = timeout.saturating_mul(count);
        timeline.time("prove", |timeline| {
            let outcome = self.slot.prove(key, request.priority, timeout, witnesses, should_stop, meanwhile);
            match &outcome {
                Ok(_) => version.recent_times.note(size, start.elapsed() / count),
                Err(fault) if fault.cause == Cause::Timeout && !all_gave_up() => {
                    version.recent_times.note_timeout(size)
                }
                Err(_) => {}
            }
            let (mut proofs, spans, done_meanwhile) = outcome
                .inspect_err(|fault| members.iter().for_each(|member| member.deliver(Err(fault.clone()))))?;
            for (member, proof) in members.iter().zip(proofs.drain(1..)) {
                member.deliver(Ok((proof, spans.clone())));
            }
            timeline.extend(spans);
            Ok((proofs.remove(0), done_meanwhile))
        })
    }
}

/// A backend's fixed-base multiplication. It holds one of the worker's calls while it lives.
pub struct Multiplier {
    call: WorkerCall,
    memory: FixedBaseMemory,
}

impl Multiplier {
    /// Fails as unsupported for a plugin that lacks the extension or the curve, which an empty task finds out.
    pub(super) fn new(call: WorkerCall, curve: CurveKind) -> Result<Self, Fault> {
        let mut multiplier = Self { call, memory: FixedBaseMemory::new()? };
        let base = &vec![0; curve.g1_limbs()];
        multiplier.multiply(FixedBase {
            curve: curve.id(),
            in_g2: false,
            base,
            scalars: &[],
            out: &mut [],
        })?;
        Ok(multiplier)
    }

    /// Writes the multiples, copying on the current rayon pool. They are not checked.
    pub fn multiply(&mut self, task: FixedBase<'_>) -> Result<(), Fault> {
        self.memory.multiply(&self.call.slot, task)
    }
}

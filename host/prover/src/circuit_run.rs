//! Computes one part's witness, and has the engine prove it.
//!
//! A circuit has no identity, so neither the known matrices nor a fast witness is certain to be its own.
//! A proof that verifies settles that. Otherwise the circuit is recorded, before anything is blamed.

use crate::job::Job;
use crate::recordings::{RecordedMatrices, fresh_recording_error};
use crate::synthesis::{Synthesis, SynthesisPermit};
use crate::{Compute, Key, RecordableCircuit};
use parking_lot::MutexGuard;
use proofrack_engine::{
    self as engine, Cause, Error, ErrorKind, Event, Priority, Proved, Request, Result, Timeline,
};
use proofrack_formats::{Recording, Witness};
use proofrack_plugin_api::{PackedWitness, available_memory};
use sha2::{Digest, Sha256};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub(crate) struct CircuitRun<'a> {
    job: &'a Job<'a>,
    key: &'a Key,
    synthesis: &'a Synthesis,
    request: Request<'a>,
    timeline: Timeline,
}

/// Why the fast way gave no proof.
enum RetryReason {
    /// The matrices could not be read.
    DamagedCache,
    /// The circuit failed, or made a witness of another size.
    NoWitness,
    /// The proof did not verify, with the matrices and the witness that have these digests.
    InvalidProof { matrices: [u8; 32], witness: [u8; 32], error: Error },
}

impl<'a> CircuitRun<'a> {
    pub(crate) fn new(job: &'a Job<'a>, synthesis: &'a Synthesis, part: usize) -> Self {
        Self {
            job,
            key: job.key,
            synthesis,
            request: Request { part, ..job.request },
            timeline: Timeline::default(),
        }
    }

    /// For a witness that has only one way, and a key whose files hold its circuit.
    pub(crate) fn compute(mut self, compute: Compute<'_>) -> Result<Proved> {
        let mut permit = self.enter_to_synthesize()?;
        let (pool, request) = (&self.synthesis.pool, self.request);
        let packed = self.timeline.time("synthesize", |_| pool.install(|| compute(request)))?;
        let witness = self.seal(packed)?;
        permit.release_thread(bytes_of(&witness));
        let (job, key) = (self.job, self.key);
        let load = || job.prover.load_at(key, job.request.priority);
        self.prove(&load()?, &witness, load)
    }

    pub(crate) fn run(mut self, mut circuit: Box<dyn RecordableCircuit + '_>) -> Result<Proved> {
        let mut first = self.key.wait_for_matrices(self.request.priority, || self.job.check())?;
        // A standard circuit has a quicker way to its matrices than a run with values.
        if let Some(standard) = self.job.prover.standard_circuit_of(self.key)
            && let Some(_first) = first.take_if(|_| circuit.has_fast_witness())
        {
            let (prover, key) = (self.job.prover, self.key);
            let permit = self.enter_to_record(true)?;
            let synthesis = prover.synthesis.at(permit.priority)?;
            self.timeline.time("record", |_| key.record_standard(standard, synthesis))?;
        }
        let may_be_fast =
            first.is_none() && circuit.has_fast_witness() && self.key.recordings.trusts_fast_witnesses();
        let Some(known) = self.key.known_recording().filter(|_| may_be_fast) else {
            return self.record(circuit, None, first);
        };
        match self.try_fast(&mut *circuit, &known)? {
            Ok(proved) => {
                self.key.note_fast_witness(true);
                Ok(proved)
            }
            // One part records the circuit again, and the others wait for it.
            Err(RetryReason::DamagedCache) => self.run(circuit),
            Err(reason) => self.record(circuit, Some(reason), None),
        }
    }

    /// The outer error ends the job.
    fn try_fast(
        &mut self,
        circuit: &mut dyn RecordableCircuit,
        known: &Arc<RecordedMatrices>,
    ) -> Result<Result<Proved, RetryReason>> {
        let Self { key, synthesis, .. } = *self;
        let mut permit = self.enter_to_synthesize()?;
        let compute = || catch_unwind(AssertUnwindSafe(|| circuit.fast_witness()));
        let witness = match self.timeline.time("synthesize", |_| synthesis.pool.install(compute)) {
            Ok(Ok(Some(witness))) if witness.sizes().wires == key.file.wires() => witness,
            Ok(Err(error)) => return Err(error),
            _ => return Ok(Err(RetryReason::NoWitness)),
        };
        key.recordings.synthesis_bytes(bytes_of(&witness));
        permit.release_thread(bytes_of(&witness));
        let Some(loaded) = key.load_known(known, &synthesis.file_pool)? else {
            return Ok(Err(RetryReason::DamagedCache));
        };
        let error = match self.prove_recorded(known, &loaded, &witness) {
            Ok(proved) => return Ok(Ok(proved)),
            Err(error) => error,
        };
        // Matrix C is first read to diagnose a proof. An error in any other file, such as the key's, is final.
        let in_recording =
            error.file_error().filter(|it| it.file() == known.file_name && !it.is_out_of_resources());
        if let Some(cause) = in_recording.filter(|_| known.is_cached()) {
            key.recordings.discard(known, cause);
            return Ok(Err(RetryReason::DamagedCache));
        }
        if error.kind != ErrorKind::UnsatisfiedWitness && !is_unexplained(&error) {
            return Err(error);
        }
        Ok(Err(RetryReason::InvalidProof {
            matrices: known.provenance.fingerprint,
            witness: digest(&witness),
            error,
        }))
    }

    /// The slow way. `first` is released as soon as other parts can use the matrices.
    fn record(
        mut self,
        circuit: Box<dyn RecordableCircuit + '_>,
        reason: Option<RetryReason>,
        first: Option<MutexGuard<'_, ()>>,
    ) -> Result<Proved> {
        self.check_budget(0)?;
        let mut permit = self.enter_to_record(first.is_some())?;
        let (key, synthesis) = (self.key, self.job.prover.synthesis.at(permit.priority)?);
        check_memory_to_record(key)?;
        let (circuit, packed) =
            self.timeline.time("record", |_| synthesis.pool.install(|| circuit.record()))?;
        key.check_sizes(circuit.view())?;
        let witness = self.seal(packed)?;
        self.check_budget(bytes_of(&witness))?;
        let recording = synthesis.file_pool.install(|| Recording::of(circuit.view()));
        let fingerprint = recording.fingerprint();
        let fast_witness_was_wrong = match reason {
            Some(RetryReason::InvalidProof { matrices, witness: fast, error }) if matrices == fingerprint => {
                if fast == digest(&witness) {
                    // The same matrices and witness would fail in the same way.
                    return Err(error);
                }
                true
            }
            reason => matches!(reason, Some(RetryReason::NoWitness)),
        };

        let known = match key.known_recording() {
            Some(known) => key.load_known(&known, &synthesis.file_pool)?.map(|_| known),
            None => None,
        };
        let recorded = match known.as_ref().filter(|known| known.provenance.fingerprint == fingerprint) {
            Some(same) => Arc::clone(same),
            None => key.draft(&recording, bytes_of(&witness), synthesis)?,
        };
        drop(circuit);
        let loaded = self
            .timeline
            .time("read circuit", |_| recorded.load(key, &synthesis.file_pool))
            .map_err(fresh_recording_error)?;
        if known.is_none() {
            key.recordings.set_known(&recorded);
        }
        drop(first);
        permit.release_thread(bytes_of(&witness));

        let has_proved_others = || known.is_some_and(|it| it.is_cached() && !Arc::ptr_eq(&it, &recorded));
        match self.prove_recorded(&recorded, &loaded, &witness) {
            Ok(proved) if fast_witness_was_wrong => {
                key.note_fast_witness(false);
                Ok(proved)
            }
            Err(error) if is_unexplained(&error) && has_proved_others() => {
                let evidence = "the sizes agree, but the constraints are not those that it has proved";
                Err(Error { attempts: error.attempts, ..key.wrong_circuit(evidence) })
            }
            outcome => outcome,
        }
    }

    /// The memory that making a witness takes, now that one of `seen` bytes is known.
    fn check_budget(&self, seen: u64) -> Result<u64> {
        let (needed, budget) = (self.key.recordings.synthesis_bytes(seen), self.synthesis.queue.budget());
        if needed <= budget {
            return Ok(needed);
        }
        let message = format!(
            "a witness of this circuit needs {needed} bytes, and `memory` in [synthesis] allows {budget}"
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }

    fn enter_to_synthesize(&mut self) -> Result<SynthesisPermit<'a>> {
        let priority = self.request.priority;
        self.enter(|| priority, self.check_budget(0)?, Event::Synthesizing)
    }

    /// The first recording is as urgent as any job that waits for it.
    fn enter_to_record(&mut self, is_first: bool) -> Result<SynthesisPermit<'a>> {
        let (key, own) = (self.key, self.request.priority);
        let priority = || if is_first { key.recordings.awaited_at() } else { own };
        self.enter(priority, key.recording_bytes(), Event::Recording)
    }

    fn enter(
        &mut self,
        priority: impl Fn() -> Priority,
        bytes: u64,
        event: Event<'_>,
    ) -> Result<SynthesisPermit<'a>> {
        let Self { job, synthesis, request, .. } = *self;
        let enter = |_: &mut _| synthesis.queue.enter(priority, bytes, || job.check());
        self.timeline.time("wait for synthesis", enter).inspect(|_| request.emit(event))
    }

    /// Moves a witness into the shared memory that workers read.
    fn seal(&self, packed: PackedWitness) -> Result<Witness> {
        let witness = Witness::wiped_copy_of("the witness", self.key.file.curve(), packed.view())?;
        self.key.recordings.synthesis_bytes(bytes_of(&witness));
        Ok(witness)
    }

    fn prove_recorded(
        &mut self,
        recorded: &Arc<RecordedMatrices>,
        loaded: &Arc<engine::Key>,
        witness: &Witness,
    ) -> Result<Proved> {
        let reload = || Ok(recorded.load(self.key, &self.synthesis.file_pool)?);
        let outcome = self.prove(loaded, witness, reload).inspect(|_| self.key.recordings.keep(recorded));
        // The user knows the circuit, and not the file that it was recorded in.
        outcome.map_err(|error| match error.constraint {
            Some(row) => Error { message: format!("the witness fails constraint {row}"), ..error },
            None => error,
        })
    }

    fn prove(
        &mut self,
        loaded: &Arc<engine::Key>,
        witness: &Witness,
        reload: impl FnOnce() -> Result<Arc<engine::Key>>,
    ) -> Result<Proved> {
        self.job.check()?;
        let mut proved = self.job.prove(loaded, witness, self.request.part, reload)?;
        proved.spans.splice(..0, std::mem::take(&mut self.timeline).into_spans());
        Ok(proved)
    }
}

pub(crate) fn check_memory_to_record(key: &Key) -> Result<()> {
    let needed = key.recording_bytes();
    let Some(left) = available_memory().filter(|&left| left < needed) else { return Ok(()) };
    let [needed, left] = [needed, left].map(bytesize::ByteSize);
    let message = format!("recording this circuit needs about {needed}, and the host has {left} left");
    Err(Error::new(ErrorKind::OutOfMemory, message))
}

/// Whether a witness that satisfies the matrices gave a proof that did not verify, and no backend is to blame.
fn is_unexplained(error: &Error) -> bool {
    let has_no_culprit = error.attempts.iter().any(|attempt| attempt.fault.cause == Cause::Undetermined);
    error.kind == ErrorKind::BadKey || error.kind == ErrorKind::NoBackend && has_no_culprit
}

fn digest(witness: &Witness) -> [u8; 32] {
    Sha256::digest(witness.memory().bytes()).into()
}

fn bytes_of(witness: &Witness) -> u64 {
    witness.memory().bytes().len() as u64
}

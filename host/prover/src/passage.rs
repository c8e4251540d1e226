//! The way of one circuit.
//!
//! A circuit has no identity, so neither the known matrices nor a quick witness is certain to be its own.
//! A proof that verifies settles that. Otherwise the circuit is recorded, before anything is blamed.

use crate::circuit::Task;
use crate::gate::Pass;
use crate::key::{Recorded, mismatch};
use crate::pipeline::Batch;
use crate::{Error, ErrorKind, Result, Step};
use proofrack_engine::{self as engine, Failure, JobOptions, Proved, Span};
use proofrack_formats::{Recording, Witness};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{PackedWitness, available_memory, now_ns};
use sha2::{Digest, Sha256};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, MutexGuard, TryLockError};
use std::time::Duration;

/// How often a circuit looks whether the one that is being recorded is done.
const LOOK_UP_EVERY: Duration = Duration::from_millis(2);

pub(crate) struct Passage<'a> {
    batch: &'a Batch<'a>,
    index: usize,
    spans: Vec<Span>,
}

/// Why the quick way gave no proof.
enum Doubt {
    /// The matrices could not be read.
    Damage,
    /// The circuit failed, or made a witness of another size.
    NoWitness,
    /// The proof did not verify.
    Invalid { matrices: [u8; 32], witness: [u8; 32], error: Error },
}

fn digest(witness: &Witness) -> [u8; 32] {
    Sha256::digest(witness.memory().bytes()).into()
}

impl<'a> Passage<'a> {
    pub(crate) fn new(batch: &'a Batch<'a>, index: usize) -> Self {
        Self { batch, index, spans: Vec::new() }
    }

    pub(crate) fn follow(mut self, mut circuit: Box<dyn Task + '_>) -> Result<Proved> {
        let (key, first, mut doubt) = (self.batch.key, self.be_first()?, None);
        let is_quick = first.is_none() && circuit.can_run_twice() && !key.tells_variables_apart();
        if let Some(known) = key.known().filter(|_| is_quick) {
            match self.quickly(&mut *circuit, &known)? {
                Ok(proved) => {
                    key.note_quick_witness(true);
                    return Ok(proved);
                }
                // One circuit of a batch makes up for a damaged cache, and the others start over.
                Err(Doubt::Damage) => return self.follow(circuit),
                Err(reason) => doubt = Some(reason),
            }
        }
        self.thoroughly(circuit, doubt, first)
    }

    /// Waits until matrices are known, or else it is this circuit's turn to record them.
    fn be_first(&self) -> Result<Option<MutexGuard<'a, ()>>> {
        let key = self.batch.key;
        while key.known().is_none() {
            let turn = match key.first_recording.try_lock() {
                Ok(turn) => turn,
                Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => {
                    self.batch.check()?;
                    std::thread::sleep(LOOK_UP_EVERY);
                    continue;
                }
            };
            return Ok(key.known().is_none().then_some(turn));
        }
        Ok(None)
    }

    fn quickly(
        &mut self,
        circuit: &mut dyn Task,
        known: &Arc<Recorded>,
    ) -> Result<std::result::Result<Proved, Doubt>> {
        let Batch { key, pipeline, .. } = self.batch;
        let mut pass = self.enter(self.check_budget(0)?, Step::Synthesizing)?;
        let run = || catch_unwind(AssertUnwindSafe(|| circuit.witness()));
        let witness = match self.time("synthesize", || pipeline.synthesis.install(run)) {
            Ok(Some(Ok(packed))) if packed.view().wires() == key.wires() => seal(packed)?,
            _ => return Ok(Err(Doubt::NoWitness)),
        };
        key.synthesis_bytes(bytes_of(&witness));
        pass.keep_only(bytes_of(&witness));
        let Some(read) = self.batch.read(known)? else { return Ok(Err(Doubt::Damage)) };
        let error = match self.prove(known, &read, &witness)? {
            Ok(proved) => return Ok(Ok(proved)),
            Err(Failure { error: engine::Error::File(cause), .. }) if known.is_proven() => {
                key.discard(known, &cause);
                return Ok(Err(Doubt::Damage));
            }
            Err(failure) => Error::from(failure),
        };
        if error.kind != ErrorKind::UnsatisfiedWitness && !error.is_unexplained() {
            return Err(error);
        }
        Ok(Err(Doubt::Invalid { matrices: known.provenance.fingerprint, witness: digest(&witness), error }))
    }

    fn thoroughly(
        mut self,
        circuit: Box<dyn Task + '_>,
        doubt: Option<Doubt>,
        first: Option<MutexGuard<'_, ()>>,
    ) -> Result<Proved> {
        let Batch { key, pipeline, .. } = self.batch;
        let bytes = self.check_budget(0).map(|_| key.recording_bytes())?;
        let mut pass = self.enter(bytes, Step::Recording)?;
        if let Some(left) = available_memory().filter(|&left| left < bytes) {
            let message = format!(
                "recording this circuit needs about {} MiB, and the host has {} left",
                bytes >> 20,
                left >> 20
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        let (circuit, packed) = self.time("record", || pipeline.synthesis.install(|| circuit.record()))?;
        key.check_sizes(circuit.view())?;
        let witness = seal(packed)?;
        self.check_budget(bytes_of(&witness))?;
        let recording = pipeline.files.install(|| Recording::of(circuit.view()));
        let fingerprint = recording.fingerprint();
        let suspects_witness = match doubt {
            Some(Doubt::Invalid { matrices, witness: earlier, error }) if matrices == fingerprint => {
                if earlier == digest(&witness) {
                    return Err(error);
                }
                true
            }
            doubt => matches!(doubt, Some(Doubt::NoWitness)),
        };

        let known = key
            .known()
            .map(|known| Ok::<_, Error>(self.batch.read(&known)?.map(|_| known)))
            .transpose()?
            .flatten();
        let recorded = match known.as_ref().filter(|known| known.provenance.fingerprint == fingerprint) {
            Some(same) => Arc::clone(same),
            None => key.draft(&recording, bytes_of(&witness), &pipeline.files)?,
        };
        drop(circuit);
        let read = self.time("read circuit", || key.read(&recorded, &pipeline.files)).map_err(mismatch)?;
        self.batch.rack.adopt(&read);
        if known.is_none() {
            key.settle_on(&recorded);
        }
        drop(first);
        pass.keep_only(bytes_of(&witness));

        match self.prove(&recorded, &read, &witness)?.map_err(Error::from) {
            Ok(proved) => {
                if suspects_witness {
                    key.note_quick_witness(false);
                }
                Ok(proved)
            }
            Err(error)
                if error.is_unexplained()
                    && known.is_some_and(|it| it.is_proven() && !Arc::ptr_eq(&it, &recorded)) =>
            {
                let evidence = "the sizes agree, but the constraints are not those that it has proved";
                Err(Error { attempts: error.attempts, ..key.is_not_its_circuit(evidence) })
            }
            Err(error) => Err(error),
        }
    }

    /// The memory that making a witness takes, now that one of `seen` bytes is known.
    fn check_budget(&self, seen: u64) -> Result<u64> {
        let (needed, budget) = (self.batch.key.synthesis_bytes(seen), self.batch.pipeline.gate.bytes);
        if needed <= budget {
            return Ok(needed);
        }
        let message = format!(
            "a witness of this circuit needs {needed} bytes, and `memory` in [synthesis] allows {budget}"
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    }

    fn enter(&mut self, bytes: u64, step: Step<'_>) -> Result<Pass<'a>> {
        let batch = self.batch;
        let enter = || batch.pipeline.gate.enter(batch.options.priority, bytes, || batch.check());
        self.time("wait for synthesis", enter).inspect(|_| batch.report(self.index, step))
    }

    /// The outer error is that the proof is no longer wanted.
    fn prove(
        &mut self,
        recorded: &Arc<Recorded>,
        read: &engine::Key,
        witness: &Witness,
    ) -> Result<std::result::Result<Proved, Failure>> {
        let (batch, index) = (self.batch, self.index);
        batch.check()?;
        let report = |backend: &str, stage| batch.report(index, Step::Backend(backend, stage));
        let options = JobOptions { progress: Some(&report), ..batch.job_options() };
        Ok(batch.rack.engine().prove_while(read, witness, options, batch.options.wanted).map(|mut proved| {
            batch.key.keep(recorded);
            batch.report(index, Step::Proved);
            proved.spans.splice(..0, self.spans.drain(..));
            proved
        }))
    }

    fn time<T>(&mut self, name: &str, phase: impl FnOnce() -> T) -> T {
        let (start_ns, result) = (now_ns(), phase());
        self.spans.push(Span::since(name, start_ns));
        result
    }
}

fn seal(packed: PackedWitness) -> Result<Witness> {
    Witness::wiped_copy_of("the witness", CurveKind::Bls12_381, packed.view())
        .map_err(|cause| Error::new(ErrorKind::OutOfMemory, format_args!("no room for the witness: {cause}")))
}

fn bytes_of(witness: &Witness) -> u64 {
    witness.memory().bytes().len() as u64
}

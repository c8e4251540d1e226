//! One call of [`Prover::prove`]: it runs the source's parts side by side, and ends them at the first failure.

use crate::circuit_run::CircuitRun;
use crate::key::Matrices;
use crate::synthesis::Synthesis;
use crate::{Key, Part, Prover};
use parking_lot::Mutex;
use proofrack_engine::{
    self as engine, Cancellation, Cause, Engine, Error, ErrorKind, Proved, Request, Result, Span,
};
use proofrack_formats::Witness;
use proofrack_plugin_api::now_ns;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::SystemTime;

/// The parts that are under way beyond one for each synthesis thread: enough to fill a backend's batch.
const WAITING_FOR_PROOFS: usize = 16;

pub(crate) struct Job<'a> {
    pub(crate) prover: &'a Prover,
    pub(crate) key: &'a Key,
    pub(crate) request: Request<'a>,
    /// The engine that the request was checked against.
    admitted_by: &'a Arc<Engine>,
    first_failure: Mutex<Option<PartFailure>>,
}

enum PartFailure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        prover: &'a Prover,
        admitted_by: &'a Arc<Engine>,
        key: &'a Key,
        request: Request<'a>,
    ) -> Self {
        let request = Request { stop_at_invalid_proof: key.files.stop_at_invalid_proof, ..request };
        Self { prover, key, request, admitted_by, first_failure: Mutex::default() }
    }

    /// After a failure it starts no more parts, and returns once those under way have ended.
    pub(crate) fn run(&self, parts: &mut dyn Iterator<Item = Part<'_>>) -> Result<Vec<Proved>> {
        let (parts_have_ended, start) = (Cancellation::default(), SystemTime::now());
        let mut proofs = thread::scope(|scope| {
            // Without this thread, the first proof loads the key.
            let prefetcher = thread::Builder::new().name("key".into());
            let mut prefetch =
                Some(|| drop(prefetcher.spawn_scoped(scope, || self.prefetch_key(&parts_have_ended))));
            let proofs = self.run_parts(&mut parts.inspect(|part| {
                prefetch.take_if(|_| matches!(part, Part::Circuit(_))).into_iter().for_each(|start| start());
            }));
            parts_have_ended.cancel();
            proofs
        });
        match self.first_failure.lock().take() {
            Some(PartFailure::Error(error)) => return Err(self.key.account_for_overwrite(error, start)),
            Some(PartFailure::Panic(payload)) => resume_unwind(payload),
            None => proofs.sort_by_key(|(index, _)| *index),
        }
        Ok(proofs.into_iter().map(|(_, proved)| proved.expect("no part failed")).collect())
    }

    /// Returns each part's number and proof, in the order that they ended.
    fn run_parts(&self, parts: &mut dyn Iterator<Item = Part<'_>>) -> Vec<(usize, Option<Proved>)> {
        let (sender, ended) = mpsc::channel();
        let mut proofs = Vec::new();
        let started = thread::scope(|scope| {
            for (index, part) in std::iter::from_fn(|| self.is_alive().then(|| parts.next())?).enumerate() {
                let is_ready = matches!(part, Part::Ready(_));
                let sender = sender.clone();
                let run = move || drop(sender.send((index, self.run_part(index, part))));
                if is_ready {
                    run();
                    continue;
                }
                let most = self.synthesis()?.queue.threads + WAITING_FOR_PROOFS;
                thread::Builder::new()
                    .name("part".into())
                    .spawn_scoped(scope, run)
                    .map_err(Error::no_threads)?;
                if index + 1 >= most {
                    proofs.extend(ended.recv());
                }
            }
            Ok(())
        });
        started.unwrap_or_else(|error| self.fail(PartFailure::Error(error)));
        proofs.extend(ended.try_iter());
        proofs
    }

    fn run_part(&self, index: usize, part: Part<'_>) -> Option<Proved> {
        let prove = || match part {
            Part::Ready(witness) => self.prove_ready(index, witness),
            Part::Computed(compute) => CircuitRun::new(self, self.synthesis()?, index).compute(compute),
            Part::Circuit(circuit) => CircuitRun::new(self, self.synthesis()?, index).run(circuit),
        };
        match catch_unwind(AssertUnwindSafe(prove)) {
            Ok(Ok(proved)) => return Some(proved),
            Ok(Err(error)) => self.fail(PartFailure::Error(Error { part: Some(index), ..error })),
            Err(payload) => self.fail(PartFailure::Panic(payload)),
        }
        None
    }

    fn prove_ready(&self, part: usize, witness: &Witness) -> Result<Proved> {
        let start_ns = now_ns();
        let in_memory = self.key.stored.as_ref().and_then(|matrices| matrices.loaded());
        let (loaded, reading) = match in_memory {
            Some(loaded) => (loaded, None),
            None => (
                self.prover.load_at(self.key, self.request.priority)?,
                Some(Span::since("read circuit", start_ns)),
            ),
        };
        let mut proved =
            self.prove(&loaded, witness, part, || self.prover.load_at(self.key, self.request.priority))?;
        proved.spans.splice(..0, reading);
        Ok(proved)
    }

    /// Has the engine prove a witness. If an attempt fails after the key was written over with itself, backends may have
    /// read it half written: so it is evicted, and a witness with no proof is tried once more, with what `reload` gives.
    pub(crate) fn prove(
        &self,
        loaded: &Arc<engine::Key>,
        witness: &Witness,
        part: usize,
        reload: impl FnOnce() -> Result<Arc<engine::Key>>,
    ) -> Result<Proved> {
        let prove = |loaded: &engine::Key| {
            self.engine_for(loaded).prove(loaded, witness, Request { part, ..self.request })
        };
        let outcome = prove(loaded);
        let has_failure = outcome
            .as_ref()
            .map_or(true, |proved| proved.attempts.iter().any(|it| it.fault.cause == Cause::Undetermined));
        if !(has_failure && loaded.is_overwritten() && self.check().is_ok() && self.key.files_still_match()) {
            return outcome;
        }
        if self.key.each_loaded(Matrices::loaded).iter().any(|it| Arc::ptr_eq(it, loaded)) {
            self.prover.evict(self.key);
        }
        outcome.or_else(|_| prove(&*reload()?))
    }

    /// The current engine, unless a reload has taken the job's route or backend from it.
    fn engine_for(&self, key: &engine::Key) -> Arc<Engine> {
        let current = self.prover.engine();
        let serves =
            Arc::ptr_eq(&current, self.admitted_by) || current.check_route(key.shape(), self.request).is_ok();
        if serves { current } else { Arc::clone(self.admitted_by) }
    }

    /// Brings cached matrices and their key to a backend while the first witnesses are computed, or else finds
    /// out early that none can take them.
    fn prefetch_key(&self, cancellation: &Cancellation) {
        let Some(known) = self.key.known_recording().filter(|known| known.matrices.loaded().is_none()) else {
            return;
        };
        let loaded = self.synthesis().and_then(|it| self.key.load_known(&known, &it.file_pool));
        let Ok(Some(loaded)) = loaded else { return };
        let request = Request { cancellation: Some(cancellation), deadline: None, ..self.request };
        let will_recur =
            |cause| matches!(cause, Cause::OutOfMemory | Cause::Unsupported | Cause::Unavailable);
        if let Err(error) = self.engine_for(&loaded).prefetch_key(&loaded, request)
            && error.attempts.iter().all(|attempt| will_recur(attempt.fault.cause))
        {
            self.fail(PartFailure::Error(error));
        }
    }

    fn synthesis(&self) -> Result<&'a Synthesis> {
        self.prover.synthesis.at(self.request.priority)
    }

    fn fail(&self, failure: PartFailure) {
        self.first_failure.lock().get_or_insert(failure);
    }

    fn is_alive(&self) -> bool {
        self.first_failure.lock().is_none()
    }

    /// Fails once no more work is to be started.
    pub(crate) fn check(&self) -> Result<()> {
        self.request.check()?;
        if self.is_alive() { Ok(()) } else { Err(Error::new(ErrorKind::Cancelled, "another part failed")) }
    }
}

//! Batches of circuits, and the threads and memory that all of them share.

use crate::circuit::Task;
use crate::gate::Gate;
use crate::key::Recorded;
use crate::passage::Passage;
use crate::{Error, ErrorKind, Key, Provable, Result, cache, lock};
use bellperson::groth16::Parameters;
use blstrs::Bls12;
use proofrack_engine::{
    self as engine, Cancel, Cause, JobOptions, KeyFiles, Priority, Proved, Rack, Stage, SynthesisConfig,
    Wanted,
};
use proofrack_formats::{ProvingKey, R1csView, Recording, Source};
use proofrack_plugin_api::{Scalar, available_memory};
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::fs::{MemfdFlags, memfd_create};
use std::any::Any;
use std::fs::File;
use std::io::{self, BufWriter};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

/// Circuits expect the stack of a main thread, not Rust's 2 MiB.
const STACK_BYTES: usize = 8 << 20;

/// The circuits of a batch that are under way beyond one for each thread: enough to fill a backend's batch.
const WAITING_FOR_PROOFS: usize = 16;

/// What is being done for a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// It is being run for its constraints and its values.
    Recording,
    /// It is being run for its values.
    Synthesizing,
    /// The backend of this name has its witness.
    Backend(&'a str, Stage),
    /// Its proof has verified.
    Proved,
}

/// Called on a circuit's own thread, with its place in the batch.
pub type OnStep<'a> = &'a (dyn Fn(usize, Step<'_>) + Sync);

/// How a batch is to be run.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// How urgent it is.
    pub priority: Priority,
    /// The one backend to use.
    pub backend: Option<&'a str>,
    /// What can end it early. A circuit that is being run is run to its end.
    pub wanted: Wanted<'a>,
    /// Who is told how it is going.
    pub on_step: Option<OnStep<'a>>,
}

/// Runs circuits and has a rack prove them. It never waits for rayon's global pool, whose threads may all
/// be among its callers.
pub struct Pipeline {
    pub(crate) gate: Gate,
    pub(crate) synthesis: ThreadPool,
    /// Reading a key must not wait for a synthesis to end.
    pub(crate) files: Arc<ThreadPool>,
    cache: Option<PathBuf>,
}

fn no_threads(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::OutOfMemory, format_args!("cannot start threads: {cause}"))
}

impl Pipeline {
    /// Starts its threads.
    pub fn new(config: &SynthesisConfig) -> Result<Self> {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        let threads = config.threads.map_or_else(cores, |threads| threads.get().into());
        let bytes = config.memory.map(|size| size.0).or_else(|| Some(available_memory()? / 2));
        let pool = |name: &'static str| {
            let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
            builder.thread_name(move |index| format!("{name}-{index}")).build().map_err(no_threads)
        };
        Ok(Self {
            gate: Gate::new(threads, bytes.unwrap_or(u64::MAX / 2)),
            synthesis: pool("synthesis")?,
            files: Arc::new(pool("files")?),
            cache: config.cache.clone().or_else(cache::default_folder),
        })
    }

    /// Opens a key's file. `expected_proofs` is as for [`engine::OpenKey::read`].
    pub fn open_key(&self, files: &KeyFiles, expected_proofs: Option<NonZero<u64>>) -> Result<Key> {
        let file = self.files.install(|| files.open_without_circuit())?;
        Key::new(files.name.clone(), file, self.cache.as_deref(), expected_proofs)
    }

    /// Copies a key into a file in memory, which workers can read like any other.
    pub fn key_of_parameters(&self, parameters: &Parameters<Bls12>) -> Result<Key> {
        let copy = || {
            let mut out = BufWriter::new(File::from(memfd_create("proofrack-key", MemfdFlags::CLOEXEC)?));
            parameters.write(&mut out)?;
            out.into_inner().map_err(io::Error::from)
        };
        let no_room =
            |cause| Error::new(ErrorKind::OutOfMemory, format_args!("no room for the key: {cause}"));
        let source = Source::new("the parameters".into(), copy().map_err(no_room)?)?;
        Key::new(None, self.files.install(|| ProvingKey::open(source))?, self.cache.as_deref(), None)
    }

    /// Caches matrices for a key without proving anything. Witnesses are budgeted as having up to `wide_wires`
    /// that are neither 0 nor 1.
    pub fn remember(&self, key: &Key, circuit: R1csView<'_>, wide_wires: usize) -> Result<()> {
        key.check_sizes(circuit)?;
        let witness_bytes = (2 * circuit.wires.div_ceil(8) + size_of::<Scalar>() * wide_wires) as u64;
        let recording = self.files.install(|| Recording::of(circuit));
        key.draft(&recording, witness_bytes, &self.files).map(|recorded| key.keep(&recorded))
    }

    /// The engine's key, if whole matrices are known for it.
    pub fn engine_key(&self, key: &Key) -> Option<Arc<engine::Key>> {
        key.read(&*key.known()?, &self.files).ok()
    }

    /// The proofs of some circuits, in their order. It takes a circuit from the iterator only shortly before
    /// there is room for it. After a failure it starts no more, and returns once those under way have ended.
    pub fn prove<'c, C: Provable + 'c>(
        &self,
        rack: &Rack,
        key: &Key,
        circuits: impl IntoIterator<Item = C>,
        options: Options<'_>,
    ) -> Result<Vec<Proved>> {
        let mut circuits = circuits.into_iter().map(C::into_proofrack_task);
        Batch { pipeline: self, rack, key, options, end: Mutex::default() }.run(&mut circuits)
    }
}

/// One call of [`Pipeline::prove`].
pub(crate) struct Batch<'a> {
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) rack: &'a Rack,
    pub(crate) key: &'a Key,
    pub(crate) options: Options<'a>,
    /// The first failure.
    end: Mutex<Option<End>>,
}

enum End {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

impl Batch<'_> {
    fn run<'c>(self, circuits: &mut dyn Iterator<Item = Box<dyn Task + 'c>>) -> Result<Vec<Proved>> {
        self.options.backend.map_or(Ok(()), |name| self.rack.engine().check_backend(name))?;
        let over = Cancel::default();
        let mut proofs = thread::scope(|scope| {
            // Without this thread, the first proof loads the key.
            let loader = thread::Builder::new().name("key".into());
            let mut loader = Some(|| drop(loader.spawn_scoped(scope, || self.load_key(&over))));
            let proofs = self.lead_all(&mut circuits.inspect(|_| loader.take().map_or((), |start| start())));
            over.cancel();
            proofs
        });
        match lock(&self.end).take() {
            Some(End::Error(error)) => return Err(error),
            Some(End::Panic(payload)) => resume_unwind(payload),
            None => proofs.sort_by_key(|(index, _)| *index),
        }
        Ok(proofs.into_iter().map(|(_, proved)| proved.expect("no circuit failed")).collect())
    }

    /// Gives each circuit a thread, and returns what those made in the order that they ended.
    fn lead_all<'c>(
        &self,
        circuits: &mut dyn Iterator<Item = Box<dyn Task + 'c>>,
    ) -> Vec<(usize, Option<Proved>)> {
        let (most, (sender, ended)) = (self.pipeline.gate.threads + WAITING_FOR_PROOFS, mpsc::channel());
        let mut proofs = Vec::new();
        thread::scope(|scope| {
            for (index, circuit) in
                std::iter::from_fn(|| self.is_alive().then(|| circuits.next())?).enumerate()
            {
                let sender = sender.clone();
                let lead = move || drop(sender.send((index, self.lead(index, circuit))));
                if let Err(cause) = thread::Builder::new().name("circuit".into()).spawn_scoped(scope, lead) {
                    return self.fail(End::Error(no_threads(cause)));
                }
                if index + 1 >= most {
                    proofs.extend(ended.recv());
                }
            }
        });
        proofs.extend(ended.try_iter());
        proofs
    }

    fn lead(&self, index: usize, circuit: Box<dyn Task + '_>) -> Option<Proved> {
        match catch_unwind(AssertUnwindSafe(|| Passage::new(self, index).follow(circuit))) {
            Ok(Ok(proved)) => return Some(proved),
            Ok(Err(error)) => self.fail(End::Error(Error { index: Some(index), ..error })),
            Err(payload) => self.fail(End::Panic(payload)),
        }
        None
    }

    /// Brings cached matrices and their key to a backend while the first witnesses are made, or else finds
    /// out early that none can take them.
    fn load_key(&self, over: &Cancel) {
        let Some(known) = self.key.known().filter(|known| !known.is_read()) else { return };
        let Ok(Some(read)) = self.read(&known) else { return };
        let will_recur =
            |cause| matches!(cause, Cause::OutOfMemory | Cause::Unsupported | Cause::Unavailable);
        match self.rack.engine().prepare(
            &read,
            self.job_options(),
            Wanted { cancel: Some(over), ..Wanted::default() },
        ) {
            Err(failure) if failure.attempts.iter().all(|attempt| will_recur(attempt.fault.cause)) => {
                self.fail(End::Error(failure.into()));
            }
            _ => {}
        }
    }

    /// The engine's key for the known matrices, or `None` once they have been discarded as damaged.
    pub(crate) fn read(&self, known: &Arc<Recorded>) -> Result<Option<Arc<engine::Key>>> {
        match self.key.read(known, &self.pipeline.files) {
            Ok(read) => {
                self.rack.adopt(&read);
                Ok(Some(read))
            }
            Err(cause) => {
                self.key.discard(known, &cause);
                if cause.is_out_of_resources() { Err(cause.into()) } else { Ok(None) }
            }
        }
    }

    fn fail(&self, end: End) {
        lock(&self.end).get_or_insert(end);
    }

    fn is_alive(&self) -> bool {
        lock(&self.end).is_none()
    }

    /// Fails once no more work is to be started.
    pub(crate) fn check(&self) -> Result<()> {
        self.options.wanted.check()?;
        if self.is_alive() { Ok(()) } else { Err(Error::new(ErrorKind::Cancelled, "another circuit failed")) }
    }

    pub(crate) fn job_options(&self) -> JobOptions<'_> {
        JobOptions { priority: self.options.priority, backend: self.options.backend, progress: None }
    }

    pub(crate) fn report(&self, index: usize, step: Step<'_>) {
        self.options.on_step.inspect(|tell| tell(index, step));
    }
}

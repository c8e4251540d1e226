//! A proving key, and what has been recorded of its circuit.

use crate::{Error, ErrorKind, Result, cache, lock};
use proofrack_engine::{self as engine, OpenKey, key_digest};
use proofrack_formats::{self as formats, Provenance, ProvingKey, R1cs, R1csView, Recording, Source};
use proofrack_groth16::CurveKind;
use rayon::ThreadPool;
use std::fmt::Display;
use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// What recording takes for each row of the domain, going by circuits of hashes.
const RECORDING_BYTES_PER_ROW: u64 = 96;

/// One surprise may be a circuit's passing fault.
const SURPRISES_TO_BELIEVE: u32 = 2;

/// A key for circuits in Rust. Backends keep it loaded while it lives and they have room.
pub struct Key {
    name: Option<String>,
    file: ProvingKey,
    digest: [u8; 32],
    cache: Option<PathBuf>,
    expected_proofs: Option<NonZero<u64>>,
    known: Mutex<Known>,
    /// Held by the circuit that is recorded when none is known, so that the others need not be.
    pub(crate) first_recording: Mutex<()>,
    /// The proofs in a row whose quick witness was wrong, and whose recorded one was right.
    surprises: AtomicU32,
    /// Circuits that all find the known matrices wrong share one draft, and so one copy in each backend.
    last_draft: Mutex<Weak<Recorded>>,
    largest_witness: AtomicU64,
}

#[derive(Default)]
struct Known {
    recorded: Option<Arc<Recorded>>,
    cache_is_damaged: bool,
}

/// Matrices whose sizes fit the key.
pub(crate) struct Recorded {
    pub(crate) provenance: Provenance,
    bytes: u64,
    unread: Mutex<Option<OpenKey>>,
    read: OnceLock<formats::Result<Arc<engine::Key>>>,
    /// The file, until a proof has verified with it and it goes into the cache.
    draft: Mutex<Option<File>>,
}

impl Recorded {
    pub(crate) fn is_read(&self) -> bool {
        self.read.get().is_some()
    }

    /// Whether a proof has verified with it, in any process.
    pub(crate) fn is_proven(&self) -> bool {
        lock(&self.draft).is_none()
    }
}

impl Key {
    pub(crate) fn new(
        name: Option<String>,
        file: ProvingKey,
        folder: Option<&Path>,
        expected_proofs: Option<NonZero<u64>>,
    ) -> Result<Self> {
        if file.curve() != CurveKind::Bls12_381 {
            let cause = format!("this key is for {}, and bellperson circuits are on BLS12-381", file.curve());
            return Err(file.source().error(cause).into());
        }
        let digest = key_digest(&file, 0);
        let cache = folder.map(|folder| folder.join(cache::file_name(&digest)));
        let (known, first_recording, surprises, last_draft, largest_witness) = Default::default();
        Ok(Self {
            name,
            file,
            digest,
            cache,
            expected_proofs,
            known,
            first_recording,
            surprises,
            last_draft,
            largest_witness,
        })
    }

    /// Its file's name.
    pub fn file_name(&self) -> &str {
        self.file.source().name()
    }

    pub(crate) fn wires(&self) -> usize {
        self.file.wires()
    }

    /// Whether the circuit gets its witness wrong when its variables are all the same.
    pub(crate) fn tells_variables_apart(&self) -> bool {
        self.surprises.load(Relaxed) >= SURPRISES_TO_BELIEVE
    }

    /// Notes whether a quick witness was the circuit's own.
    pub(crate) fn note_quick_witness(&self, was_right: bool) {
        if was_right {
            self.surprises.store(0, Relaxed);
        } else if self.surprises.fetch_add(1, Relaxed) + 1 == SURPRISES_TO_BELIEVE {
            let name = self.file_name();
            log::warn!(
                "{name}: its circuit tells variables apart, so each proof will build every constraint"
            );
        }
    }

    /// Notes a witness's size, and returns the most that making one is expected to take: it is copied once.
    pub(crate) fn synthesis_bytes(&self, seen: u64) -> u64 {
        2 * self.largest_witness.fetch_max(seen, Relaxed).max(seen).next_power_of_two()
    }

    /// What recording its circuit is expected to take.
    pub(crate) fn recording_bytes(&self) -> u64 {
        let guess = RECORDING_BYTES_PER_ROW << self.file.log_domain();
        self.synthesis_bytes(0) + self.known().map_or(guess, |recorded| recorded.bytes / 4 * 5)
    }

    pub(crate) fn is_not_its_circuit(&self, evidence: impl Display) -> Error {
        let message = format!("{}: this key was made for another circuit: {evidence}", self.file_name());
        Error::new(ErrorKind::WrongCircuit, message)
    }

    /// The matrices that it was last proved with, or else those in the cache. They may yet turn out damaged.
    pub(crate) fn known(&self) -> Option<Arc<Recorded>> {
        let mut known = lock(&self.known);
        if let (None, false, Some(path)) = (&known.recorded, known.cache_is_damaged, &self.cache)
            && path.exists()
        {
            let cached = Source::open(path).and_then(|source| self.open(source, None));
            known.recorded = cached.inspect_err(report_damage).ok();
            known.cache_is_damaged = known.recorded.is_none();
        }
        known.recorded.clone()
    }

    fn open(&self, source: Source, draft: Option<File>) -> formats::Result<Arc<Recorded>> {
        let bytes = source.bytes();
        let (r1cs, provenance) = R1cs::open_recording(source, &self.digest)?;
        let file = self.file.try_clone()?;
        let unread = Mutex::new(Some(OpenKey::new(self.name.clone(), file, Some(r1cs))?));
        self.synthesis_bytes(provenance.witness_bytes);
        Ok(Arc::new(Recorded { provenance, bytes, unread, read: OnceLock::new(), draft: Mutex::new(draft) }))
    }

    /// Fails for a circuit of other sizes.
    pub(crate) fn check_sizes(&self, circuit: R1csView<'_>) -> Result<()> {
        let (file, domain) = (&self.file, (circuit.constraints + circuit.inputs).next_power_of_two());
        let sizes = [
            ("public inputs", file.inputs() - 1, circuit.inputs - 1),
            ("private wires", file.wires() - file.inputs(), circuit.wires - circuit.inputs),
            ("rows in its domain", 1 << file.log_domain(), domain),
        ];
        match sizes.into_iter().find(|(_, ours, theirs)| ours != theirs) {
            Some((what, ours, theirs)) => {
                Err(self.is_not_its_circuit(format_args!("it has {ours} {what}, and this circuit {theirs}")))
            }
            None => Ok(()),
        }
    }

    /// Writes matrices as a draft, unless the last draft has them.
    pub(crate) fn draft(
        &self,
        recording: &Recording<'_>,
        witness_bytes: u64,
        pool: &ThreadPool,
    ) -> Result<Arc<Recorded>> {
        let mut last = lock(&self.last_draft);
        let is_same = |last: &Arc<Recorded>| last.provenance.fingerprint == recording.fingerprint();
        if let Some(same) = last.upgrade().filter(is_same) {
            return Ok(same);
        }
        pool.install(|| self.write(recording, witness_bytes)).inspect(|draft| *last = Arc::downgrade(draft))
    }

    fn write(&self, recording: &Recording<'_>, witness_bytes: u64) -> Result<Arc<Recorded>> {
        let no_room =
            |cause| Error::new(ErrorKind::OutOfMemory, format_args!("no room for the circuit: {cause}"));
        let write = |file: &File| recording.write(file, &self.digest, witness_bytes);
        let file = cache::draft(self.cache.as_deref(), write).map_err(no_room)?;
        let source = Source::new("the recorded circuit".into(), file.try_clone().map_err(no_room)?)?;
        self.open(source, Some(file)).map_err(mismatch)
    }

    /// The engine's key for some matrices, which the first call reads.
    pub(crate) fn read(
        &self,
        recorded: &Recorded,
        pool: &Arc<ThreadPool>,
    ) -> formats::Result<Arc<engine::Key>> {
        let read = || {
            let unread = lock(&recorded.unread).take().expect("it is read once");
            unread.read_on(pool, self.expected_proofs).map(Arc::new)
        };
        recorded.read.get_or_init(read).clone()
    }

    /// Makes these the known matrices.
    pub(crate) fn settle_on(&self, recorded: &Arc<Recorded>) {
        lock(&self.known).recorded = Some(Arc::clone(recorded));
    }

    /// Makes these the known matrices, for other processes too.
    pub(crate) fn keep(&self, recorded: &Arc<Recorded>) {
        let Some(draft) = lock(&recorded.draft).take() else { return };
        self.settle_on(recorded);
        if let Some(path) = &self.cache
            && let Err(cause) = cache::keep(&draft, path)
        {
            log::warn!("{}: cannot be written, so each process records the circuit: {cause}", path.display());
        }
    }

    /// Forgets matrices that could not be read. A want of memory says nothing against the cache.
    pub(crate) fn discard(&self, recorded: &Arc<Recorded>, cause: &formats::Error) {
        *lock(&self.last_draft) = Weak::new();
        let mut known = lock(&self.known);
        if known.recorded.take_if(|held| Arc::ptr_eq(held, recorded)).is_some()
            && !cause.is_out_of_resources()
        {
            report_damage(cause);
            known.cache_is_damaged = true;
        }
    }
}

fn report_damage(cause: &formats::Error) {
    log::warn!("{cause}; the circuit will be recorded again");
}

/// What is wrong with matrices that have just been written is that they are not the key's.
pub(crate) fn mismatch(cause: formats::Error) -> Error {
    match cause.is_out_of_resources() {
        true => cause.into(),
        false => Error::new(ErrorKind::WrongCircuit, cause),
    }
}

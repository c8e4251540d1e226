//! The matrices that have been recorded for a key, in this process or in the cache.
//!
//! A recording starts as a draft. It goes into the cache once a proof has verified with it, or at once if it is a
//! standard circuit's.

use crate::key::Matrices;
use crate::synthesis::{Reservation, Synthesis};
use crate::{Key, cache};
use bytesize::ByteSize;
use parking_lot::{Mutex, MutexGuard};
use proofrack_engine::{self as engine, Error, ErrorKind, Priority, Result};
use proofrack_formats::{self as formats, Provenance, R1cs, R1csView, Recording, Source};
use rayon::ThreadPool;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

/// What recording takes for each row of the domain, going by circuits of hashes.
const RECORDING_BYTES_PER_ROW: u64 = 96;

/// After this many wrong fast witnesses in a row, a key's circuits are always recorded. One may be an accident.
const MAX_WRONG_FAST_WITNESSES: u32 = 2;

/// How often a part checks whether the one that records the circuit has got as far as its matrices.
const FIRST_RECORDING_POLL: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Recordings {
    key_digest: [u8; 32],
    cache_file: Option<PathBuf>,
    known: Mutex<CurrentMatrices>,
    /// Held by the part that records the circuit when none is known, so that the others need not.
    first_recording: Mutex<()>,
    /// The most urgent job that has wanted that lock. The holder queues for a thread at this priority.
    awaited_at: Mutex<Option<Priority>>,
    /// Parts that all find the known matrices wrong share one draft, and so one copy in each backend.
    last_draft: Mutex<Weak<RecordedMatrices>>,
    wrong_fast_witnesses: AtomicU32,
    /// Set once the user has been told that a standard circuit's fast witness was wrong.
    fallback_warning: OnceLock<()>,
    largest_witness_bytes: AtomicU64,
}

#[derive(Default)]
struct CurrentMatrices {
    recorded: Option<Arc<RecordedMatrices>>,
    cache_is_damaged: bool,
}

/// One recording, whose sizes fit the key.
pub(crate) struct RecordedMatrices {
    pub(crate) matrices: Matrices,
    pub(crate) provenance: Provenance,
    /// What errors call its file.
    pub(crate) file_name: String,
    file_bytes: u64,
    /// Why it cannot be read, so that the parts which wait for it do not each try.
    damage: OnceLock<formats::Error>,
    /// The file, until it goes into the cache.
    draft: Mutex<Option<File>>,
    /// Its share of the budget, if the file is in memory.
    memory: Option<Reservation>,
}

impl RecordedMatrices {
    /// Whether it has left the state of a draft, in any process.
    pub(crate) fn is_cached(&self) -> bool {
        self.draft.lock().is_none()
    }

    pub(crate) fn load(&self, key: &Key, pool: &Arc<ThreadPool>) -> formats::Result<Arc<engine::Key>> {
        let remember = |cause: &formats::Error| {
            drop((!cause.is_out_of_resources()).then(|| self.damage.set(cause.clone())))
        };
        self.damage
            .get()
            .cloned()
            .map_or_else(|| self.matrices.load(key, Some(pool)).inspect_err(remember), Err)
    }
}

impl Recordings {
    pub(crate) fn new(key_digest: [u8; 32], cache: Option<&Path>) -> Self {
        let cache_file = cache.map(|folder| folder.join(cache::file_name(&key_digest)));
        Self { key_digest, cache_file, ..Self::default() }
    }

    /// Those that are in memory.
    pub(crate) fn alive(&self) -> Vec<Arc<RecordedMatrices>> {
        let known = self.known.lock().recorded.clone();
        // A draft that is being written is not loaded anywhere yet.
        known.into_iter().chain(self.last_draft.try_lock().and_then(|draft| draft.upgrade())).collect()
    }

    /// The priority of the first recording.
    pub(crate) fn awaited_at(&self) -> Priority {
        self.awaited_at.lock().unwrap_or_default()
    }

    pub(crate) fn trusts_fast_witnesses(&self) -> bool {
        self.wrong_fast_witnesses.load(Relaxed) < MAX_WRONG_FAST_WITNESSES
    }

    /// Notes a witness's size, and returns the most that making one is expected to take: it may be copied once.
    pub(crate) fn synthesis_bytes(&self, seen: u64) -> u64 {
        2 * self.largest_witness_bytes.fetch_max(seen, Relaxed).max(seen).next_power_of_two()
    }

    /// Makes these the known matrices, in this process.
    pub(crate) fn set_known(&self, recorded: &Arc<RecordedMatrices>) {
        self.known.lock().recorded = Some(Arc::clone(recorded));
    }

    /// Makes a draft the known matrices, for other processes too.
    pub(crate) fn keep(&self, recorded: &Arc<RecordedMatrices>) {
        let Some(draft) = recorded.draft.lock().take() else { return };
        self.set_known(recorded);
        // A draft in memory has been reported. A file system that lacks files with no name still takes a copy of it.
        if let Some(path) = &self.cache_file
            && let Err(cause) = cache::keep(&draft, path)
            && recorded.memory.is_none()
        {
            log::warn!("{}: cannot be written, so each process records the circuit: {cause}", path.display());
        }
    }

    /// Forgets matrices that are damaged.
    pub(crate) fn discard(&self, recorded: &Arc<RecordedMatrices>, cause: &formats::Error) {
        *self.last_draft.lock() = Weak::new();
        let mut known = self.known.lock();
        if known.recorded.take_if(|held| Arc::ptr_eq(held, recorded)).is_some() {
            known.note_damage(cause);
        }
    }
}

impl CurrentMatrices {
    fn note_damage(&mut self, cause: &formats::Error) {
        log::warn!("{cause}; the circuit will be recorded again");
        self.cache_is_damaged = true;
    }
}

impl Key {
    /// Notes whether a fast witness was the one that its circuit gives when it is recorded.
    pub(crate) fn note_fast_witness(&self, was_right: bool) {
        let wrong = &self.recordings.wrong_fast_witnesses;
        if was_right {
            wrong.store(0, Relaxed);
            return;
        }
        let name = self.file.source().name();
        // A user's circuit may simply have changed. A standard circuit's fast witness is proofrack's own work.
        if let Some(standard) = &self.files.standard_name {
            self.recordings.fallback_warning.get_or_init(|| {
                log::warn!(
                    "{standard}: a native witness did not prove, so the circuit computed it, which is far slower. \
                     This is a bug in proofrack: please report it"
                );
            });
        }
        if wrong.fetch_add(1, Relaxed) + 1 == MAX_WRONG_FAST_WITNESSES {
            log::warn!(
                "{name}: its circuit's fast witnesses are wrong, so each proof will build every constraint"
            );
        }
    }

    /// Waits until matrices are known, or else returns the lock that makes the caller the one to record them.
    pub(crate) fn wait_for_matrices(
        &self,
        priority: Priority,
        check: impl Fn() -> Result<()>,
    ) -> Result<Option<MutexGuard<'_, ()>>> {
        while self.known_recording().is_none() {
            let mut awaited_at = self.recordings.awaited_at.lock();
            *awaited_at = Some(priority).max(*awaited_at);
            drop(awaited_at);
            match self.recordings.first_recording.try_lock_for(FIRST_RECORDING_POLL) {
                Some(guard) => return Ok(self.known_recording().is_none().then_some(guard)),
                None => check()?,
            }
        }
        Ok(None)
    }

    /// What recording its circuit is expected to take.
    pub(crate) fn recording_bytes(&self) -> u64 {
        let guess = RECORDING_BYTES_PER_ROW << self.file.log_domain();
        self.recordings.synthesis_bytes(0) + self.known_recording().map_or(guess, |it| it.file_bytes / 4 * 5)
    }

    pub(crate) fn wrong_circuit(&self, evidence: impl Display) -> Error {
        let name = self.file.source().name();
        Error::new(
            ErrorKind::WrongCircuit,
            format_args!("{name}: this key was made for another circuit: {evidence}"),
        )
    }

    /// The matrices that it was last proved with, or else those in the cache. They may yet turn out damaged.
    pub(crate) fn known_recording(&self) -> Option<Arc<RecordedMatrices>> {
        let mut known = self.recordings.known.lock();
        if let (None, false, Some(path)) =
            (&known.recorded, known.cache_is_damaged, &self.recordings.cache_file)
            && path.exists()
        {
            match Source::open(path).and_then(|source| self.open_recording(source, None)) {
                Ok(recorded) => known.recorded = Some(Arc::new(recorded)),
                Err(cause) if cause.is_out_of_resources() => {}
                Err(cause) => known.note_damage(&cause),
            }
        }
        known.recorded.clone()
    }

    /// The engine's key for the known matrices, or `None` once they have been discarded as damaged.
    pub(crate) fn load_known(
        &self,
        known: &Arc<RecordedMatrices>,
        pool: &Arc<ThreadPool>,
    ) -> Result<Option<Arc<engine::Key>>> {
        match known.load(self, pool) {
            Err(cause) if !cause.is_out_of_resources() => {
                self.recordings.discard(known, &cause);
                Ok(None)
            }
            loaded => Ok(Some(loaded?)),
        }
    }

    fn open_recording(&self, source: Source, draft: Option<File>) -> formats::Result<RecordedMatrices> {
        let (file_name, file_bytes) = (source.name().into(), source.bytes());
        let (r1cs, provenance) = R1cs::open_recording(source, &self.recordings.key_digest)?;
        let matrices = Matrices::new(self.files.name.clone(), &self.file, self.prepared.clone(), Some(r1cs))?;
        self.recordings.synthesis_bytes(provenance.witness_bytes);
        Ok(RecordedMatrices {
            matrices,
            provenance,
            file_name,
            file_bytes,
            damage: OnceLock::new(),
            draft: Mutex::new(draft),
            memory: None,
        })
    }

    /// Fails for a circuit of other sizes.
    pub(crate) fn check_sizes(&self, circuit: R1csView<'_>) -> Result<()> {
        let file = &self.file;
        let sizes = [
            ("public inputs", file.inputs() - 1, circuit.inputs - 1),
            ("private wires", file.wires() - file.inputs(), circuit.wires - circuit.inputs),
            (
                "rows in its domain",
                1 << file.log_domain(),
                (circuit.constraints + circuit.inputs).next_power_of_two(),
            ),
        ];
        match sizes.into_iter().find(|(_, ours, theirs)| ours != theirs) {
            Some((what, ours, theirs)) => {
                Err(self.wrong_circuit(format_args!("it has {ours} {what}, and this circuit {theirs}")))
            }
            None => Ok(()),
        }
    }

    /// Writes matrices as a draft, unless the last draft has them.
    pub(crate) fn draft(
        &self,
        recording: &Recording<'_>,
        witness_bytes: u64,
        synthesis: &Synthesis,
    ) -> Result<Arc<RecordedMatrices>> {
        let Recordings { last_draft, key_digest, cache_file, .. } = &self.recordings;
        let mut last = last_draft.lock();
        if let Some(same) =
            last.upgrade().filter(|last| last.provenance.fingerprint == recording.fingerprint())
        {
            return Ok(same);
        }
        let name = "the recorded circuit";
        let no_room = |cause| formats::Error::no_room(self.file.source().name(), name, cause);
        let pool = &synthesis.file_pool;
        let fill =
            |file: File| pool.install(|| recording.write(&file, key_digest, witness_bytes)).map(|()| file);
        let (file, memory) = match cache::draft_on_disk(cache_file.as_deref()).and_then(fill) {
            Ok(file) => (file, None),
            Err(cause) => {
                let memory = self.reserve_for_draft(recording.bytes(), &cause, synthesis)?;
                (cache::draft_in_memory().and_then(fill).map_err(no_room)?, Some(memory))
            }
        };
        let source = Source::new(name.into(), file.try_clone().map_err(no_room)?)?;
        let draft =
            pool.install(|| self.open_recording(source, Some(file))).map_err(fresh_recording_error)?;
        let draft = Arc::new(RecordedMatrices { memory, ..draft });
        *last = Arc::downgrade(&draft);
        Ok(draft)
    }

    /// Takes room in the budget for a recording that the cache cannot hold, and says so.
    fn reserve_for_draft(&self, bytes: u64, cause: &io::Error, synthesis: &Synthesis) -> Result<Reservation> {
        let folder =
            self.recordings.cache_file.as_deref().and_then(Path::parent).unwrap_or("~/.cache".as_ref());
        let problem = format!("{}: the cache of circuits cannot be written ({cause})", folder.display());
        let (size, cure) = (ByteSize(bytes), "Mend the folder, or set `cache` in [synthesis]");
        let Some(reservation) = synthesis.queue.reserve(bytes) else {
            let message = format!(
                "{problem}, and `memory` in [synthesis] has no room for the circuit's {size}. {cure}"
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        };
        log::warn!("{problem}, so the circuit's {size} stay in memory. {cure}");
        Ok(reservation)
    }
}

/// Matrices that have just been written are not damaged. If they cannot be read, they are not the key's.
pub(crate) fn fresh_recording_error(cause: formats::Error) -> Error {
    if cause.is_out_of_resources() { cause.into() } else { Error::new(ErrorKind::WrongCircuit, cause) }
}

//! A proving key whose files are open, and the matrices that go with it.

use crate::KeyFiles;
use crate::circom::LazyCalculator;
use crate::key_files::Stamps;
use crate::recordings::Recordings;
use parking_lot::Mutex;
use proofrack_engine::{self as engine, KeyShape, OpenKey, PreparedFile, Result};
use proofrack_formats::{self as formats, ProvingKey, R1cs, Source};
use proofrack_groth16::VerifyingKey;
use rayon::ThreadPool;
use sha2::{Digest, Sha256};
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

/// A key that jobs can name. Backends keep it loaded while it lives and they have room.
///
/// It holds its files open, so one that is replaced by renaming changes nothing for it.
pub struct Key {
    pub(crate) files: KeyFiles,
    pub(crate) stamps: Stamps,
    /// Those that its files had when a job last found them overwritten with something else.
    pub(crate) unusable_stamps: Mutex<Option<Stamps>>,
    pub(crate) file: Arc<ProvingKey>,
    pub(crate) prepared: Option<Arc<PreparedFile>>,
    /// As for [`OpenKey::read`].
    pub(crate) expected_proofs: Option<NonZero<u64>>,
    /// The matrices in its zkey or its `.r1cs`.
    pub(crate) stored: Option<Matrices>,
    /// Those of the circuits that have been run with it.
    pub(crate) recordings: Recordings,
    pub(crate) calculator: LazyCalculator,
    digest: [u8; 32],
}

/// A circuit that fits a key. It is read when a job first needs it, and again after an eviction.
pub(crate) struct Matrices {
    pub(crate) open: OpenKey,
    /// Held during a read, which may be long, so that `loaded` is only ever locked for a moment.
    reading: Mutex<()>,
    loaded: Mutex<Option<Arc<engine::Key>>>,
}

impl Matrices {
    pub(crate) fn new(
        name: Option<String>,
        file: &Arc<ProvingKey>,
        prepared: Option<Arc<PreparedFile>>,
        r1cs: Option<R1cs>,
    ) -> formats::Result<Self> {
        let open = OpenKey::new(name, Arc::clone(file), r1cs.map(Arc::new))?.with_prepared(prepared);
        Ok(Self { open, reading: Mutex::default(), loaded: Mutex::default() })
    }

    pub(crate) fn loaded(&self) -> Option<Arc<engine::Key>> {
        self.loaded.lock().clone()
    }

    /// Reads them if need be, on `pool` or else on the current one.
    pub(crate) fn load(
        &self,
        key: &Key,
        pool: Option<&Arc<ThreadPool>>,
    ) -> formats::Result<Arc<engine::Key>> {
        let _reading = self.reading.lock();
        let loaded = match (self.loaded(), pool) {
            (Some(loaded), _) => return Ok(loaded),
            (None, Some(pool)) => self.open.read_on(pool, key.expected_proofs)?,
            (None, None) => self.open.read(key.expected_proofs)?,
        };
        Ok(Arc::clone(self.loaded.lock().insert(loaded)))
    }

    pub(crate) fn unload(&self) -> Option<Arc<engine::Key>> {
        self.loaded.lock().take()
    }
}

impl Key {
    /// Reads the files' headers, and checks that they agree. Recordings go into the folder `cache`.
    pub(crate) fn open(
        files: KeyFiles,
        cache: Option<&Path>,
        expected_proofs: Option<NonZero<u64>>,
    ) -> Result<Self> {
        let stamps = files.stamps();
        let file = files.open_proving_key()?;
        Ok(Self { stamps, expected_proofs, ..Self::new(files, file, cache)? })
    }

    pub(crate) fn new(files: KeyFiles, file: ProvingKey, cache: Option<&Path>) -> Result<Self> {
        let file = Arc::new(file);
        let r1cs = files.r1cs.as_deref().map(|path| R1cs::open(Source::open(path)?)).transpose()?;
        let has_circuit = r1cs.is_some() || file.constraints().is_some();
        let prepared = files.open_prepared(&file);
        let stored = has_circuit
            .then(|| Matrices::new(files.name.clone(), &file, prepared.clone(), r1cs))
            .transpose()?;
        Ok(Self {
            digest: digest(&file, stored.as_ref().map_or(0, |it| it.open.shape().constraints)),
            recordings: Recordings::new(digest(&file, 0), cache),
            calculator: LazyCalculator::new(cache),
            stamps: Stamps::default(),
            unusable_stamps: Mutex::default(),
            expected_proofs: None,
            files,
            file,
            prepared,
            stored,
        })
    }

    /// The name that routes match, or an empty one for a key that only has a path.
    pub fn name(&self) -> &str {
        self.files.name.as_deref().unwrap_or_default()
    }

    /// The files that it was opened from.
    pub fn files(&self) -> &KeyFiles {
        &self.files
    }

    /// Its own file.
    pub fn file(&self) -> &ProvingKey {
        &self.file
    }

    /// What a farm knows it by. It is the same on every machine and under any file name, and differs between
    /// ceremonies and contributions. It does not cover the queries' points.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// Its circuit's constraints, unless that is yet to be recorded.
    pub fn constraints(&self) -> Option<usize> {
        let of = |matrices: &Matrices| matrices.open.shape().constraints;
        self.stored.as_ref().map(of).or_else(|| self.known_recording().map(|it| of(&it.matrices)))
    }

    /// What routes know of it. A circuit that is yet to be recorded counts as filling its domain.
    pub fn shape(&self) -> KeyShape {
        let constraints = self.constraints().unwrap_or(1 << self.file.log_domain());
        KeyShape { name: self.files.name.clone(), curve: self.file.curve(), constraints }
    }

    /// Whether its circuit is in the host's memory.
    pub fn is_loaded(&self) -> bool {
        !self.each_loaded(Matrices::loaded).is_empty()
    }

    /// What `take` gives for each of its sets of matrices.
    pub(crate) fn each_loaded(
        &self,
        take: fn(&Matrices) -> Option<Arc<engine::Key>>,
    ) -> Vec<Arc<engine::Key>> {
        let recorded = self.recordings.alive();
        self.stored.iter().chain(recorded.iter().map(|it| &it.matrices)).filter_map(take).collect()
    }
}

/// SHA-256 of a key's verifying key and sizes. Farms and the cache of circuits store it, so its bytes must not
/// change. `constraints` is 0 where the circuit is not known beforehand, as it never is to the cache.
fn digest(file: &ProvingKey, constraints: usize) -> [u8; 32] {
    let VerifyingKey { curve, alpha_g1, beta_g2, gamma_g2, delta_g2, ic } = file.verifying_key();
    let form = [curve.id(), file.quotient_form(), file.log_domain()].map(u64::from);
    let sizes = [constraints, file.wires(), file.inputs()].map(|size| size as u64);
    let points = [alpha_g1, beta_g2, gamma_g2, delta_g2].into_iter().chain(ic).flatten();
    let words = form.iter().chain(&sizes).chain(points);
    let start = Sha256::new_with_prefix("proofrack key 1");
    words.fold(start, |hash, word| hash.chain_update(word.to_le_bytes())).finalize().into()
}

//! A proving key with its circuit, as the host holds it.

use crate::Wanted;
use proofrack_formats::{Circuit, Error, ProvingKey, R1cs, Result, Source, Witness};
use proofrack_groth16::Verifier;
use proofrack_groth16::{CurveKind, VerifyingKey};
use rayon::ThreadPool;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::num::NonZero;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

/// The files of a key: an entry of the config's `keys` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `key` and `r1cs`")]
pub struct KeyFiles {
    /// The name that routes match, for a key in the config.
    #[serde(skip)]
    pub name: Option<String>,
    /// The zkey or the parameter file.
    pub key: PathBuf,
    /// The circuit, which a parameter file does not hold. Beside a zkey, it lets an error name the
    /// constraint that a witness fails.
    pub r1cs: Option<PathBuf>,
    /// The verifying key that the deployed verifier uses. A key with another one is refused.
    pub verifying_key: Option<PathBuf>,
}

/// The inode, length and time of change of some files.
#[derive(PartialEq, Eq)]
pub struct Stamps(Vec<Option<(u64, u64, i64, i64)>>);

impl KeyFiles {
    /// Reads the files' headers, and checks that they agree. This takes no time to speak of.
    pub fn open(&self) -> Result<OpenKey> {
        let file = self.open_without_circuit()?;
        let r1cs = self.r1cs.as_deref().map(|path| R1cs::open(Source::open(path)?)).transpose()?;
        OpenKey::new(self.name.clone(), file, r1cs)
    }

    /// Opens the key's own file, and holds it to its pin.
    pub fn open_without_circuit(&self) -> Result<ProvingKey> {
        let file = ProvingKey::open(Source::open(&self.key)?)?;
        self.check_pin(file.verifying_key()).map(|()| file)
    }

    /// What changes when any of its files does.
    pub fn stamps(&self) -> Stamps {
        let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        Stamps(self.paths().map(|path| path.metadata().ok().map(stamp)).collect())
    }

    /// Each file that it names.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.key].into_iter().chain(&self.r1cs).chain(&self.verifying_key)
    }

    /// Reads only the verifying key.
    pub fn read_verifying_key(&self) -> Result<VerifyingKey> {
        let key = read_verifying_key(&self.key)?;
        self.check_pin(&key)?;
        Ok(key)
    }

    fn check_pin(&self, found: &VerifyingKey) -> Result<()> {
        if found.is_forgeable() {
            let key = self.key.display();
            log::warn!("{key}: gamma equals delta, so anyone can forge proofs: the key has had no phase 2");
        }
        match &self.verifying_key {
            Some(pin) if read_verifying_key(pin)? != *found => {
                let cause = format!("its verifying key is not the pinned one, {}", pin.display());
                Err(Error::new(self.key.display(), cause))
            }
            _ => Ok(()),
        }
    }
}

fn read_verifying_key(path: &Path) -> Result<VerifyingKey> {
    proofrack_formats::read_verifying_key(&Source::open(path)?)
}

/// What routes know of a key.
#[derive(Clone, Debug)]
pub struct KeyShape {
    /// Its name in the config.
    pub name: Option<String>,
    /// Its curve.
    pub curve: CurveKind,
    /// Its circuit's constraints.
    pub constraints: usize,
}

/// A key whose headers have been read: enough to choose its backend, and start it while the rest is read.
pub struct OpenKey {
    shape: KeyShape,
    file: ProvingKey,
    r1cs: Option<R1cs>,
}

impl OpenKey {
    /// Checks that a key and a circuit agree. Routes match `name`.
    pub fn new(name: Option<String>, file: ProvingKey, r1cs: Option<R1cs>) -> Result<Self> {
        file.check_circuit(r1cs.as_ref())?;
        let constraints = r1cs.as_ref().map(R1cs::constraints).or(file.constraints()).unwrap_or_default();
        Ok(Self { shape: KeyShape { name, curve: file.curve(), constraints }, file, r1cs })
    }

    /// What routes know of it.
    pub fn shape(&self) -> &KeyShape {
        &self.shape
    }

    /// As [`Key::digest`].
    pub fn digest(&self) -> [u8; 32] {
        key_digest(&self.file, self.shape.constraints)
    }

    /// As [`OpenKey::read`], on a pool that its jobs then use in place of the current one, while that pool lives.
    pub fn read_on(self, pool: &Arc<ThreadPool>, expected_proofs: Option<NonZero<u64>>) -> Result<Key> {
        Ok(Key { pool: Arc::downgrade(pool), ..pool.install(|| self.read(expected_proofs))? })
    }

    /// Reads the circuit, on the current rayon pool. `expected_proofs` tells backends whether
    /// precomputation will pay; `None` is an open-ended number.
    pub fn read(self, expected_proofs: Option<NonZero<u64>>) -> Result<Key> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let Self { shape, file, r1cs } = self;
        let circuit = file.read_circuit(r1cs.as_ref())?;
        let verifier = Verifier::new(file.verifying_key());
        let id = Arc::new(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let (pool, subgroups) = Default::default();
        Ok(Key { id, shape, file, r1cs, circuit, verifier, expected_proofs, pool, subgroups })
    }
}

/// A key that jobs can use. Once it is dropped, a worker frees its copy before it loads another key.
pub struct Key {
    /// Workers hold this weakly, to see when the key is gone.
    pub(crate) id: Arc<u64>,
    pub(crate) file: ProvingKey,
    pub(crate) r1cs: Option<R1cs>,
    pub(crate) circuit: Circuit,
    pub(crate) expected_proofs: Option<NonZero<u64>>,
    shape: KeyShape,
    verifier: Verifier,
    pool: Weak<ThreadPool>,
    /// What a whole check of its points found.
    subgroups: OnceLock<Result<()>>,
}

impl Key {
    /// What routes know of it.
    pub fn shape(&self) -> &KeyShape {
        &self.shape
    }

    /// SHA-256 of its verifying key and its sizes. It is the same on every machine and under any file
    /// name, and differs between ceremonies and contributions. It does not cover the queries' points.
    pub fn digest(&self) -> [u8; 32] {
        key_digest(&self.file, self.shape.constraints)
    }

    /// Its verifier.
    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// log₂ of its domain.
    pub fn log_domain(&self) -> u32 {
        self.file.log_domain()
    }

    /// The public wires, with the constant 1.
    pub fn inputs(&self) -> usize {
        self.circuit.sizes().inputs
    }

    /// All wires.
    pub fn wires(&self) -> usize {
        self.circuit.sizes().wires
    }

    /// Runs `work` on the pool that it was read on, or else on the current one.
    pub(crate) fn on_its_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.pool.upgrade() {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Fails on a point outside its subgroup. The first call costs more than a proof.
    pub(crate) fn check_subgroups(&self, wanted: Wanted<'_>) -> std::result::Result<(), crate::Error> {
        if let Some(known) = self.subgroups.get() {
            return Ok(known.clone()?);
        }
        let found = self.on_its_pool(|| self.file.check_points_while(&|| wanted.check().is_ok()));
        wanted.check()?;
        Ok(self.subgroups.get_or_init(|| found).clone()?)
    }

    pub(crate) fn check_fit(&self, witness: &Witness) -> Result<()> {
        let sizes = witness.sizes();
        let circuit = self.r1cs.as_ref().map_or(self.file.source(), R1cs::source).name();
        let cause = if sizes.curve != self.shape.curve {
            format!("it was made for {}, and {circuit} for {}", sizes.curve, self.shape.curve)
        } else if sizes.wires != self.wires() {
            format!("it has {} wires, and {circuit} has {}", sizes.wires, self.wires())
        } else {
            return Ok(());
        };
        Err(Error::new(witness.name(), cause))
    }
}

/// As [`Key::digest`]. Where the circuit is not known, `constraints` is 0.
pub fn key_digest(file: &ProvingKey, constraints: usize) -> [u8; 32] {
    let VerifyingKey { curve, alpha_g1, beta_g2, gamma_g2, delta_g2, ic } = file.verifying_key();
    let form = [curve.id(), file.quotient_form(), file.log_domain()].map(u64::from);
    let sizes = [constraints, file.wires(), file.inputs()].map(|size| size as u64);
    let points = [alpha_g1, beta_g2, gamma_g2, delta_g2].into_iter().chain(ic).flatten();
    let words = form.iter().chain(&sizes).chain(points);
    let start = Sha256::new_with_prefix("proofrack key 1");
    words.fold(start, |hash, word| hash.chain_update(word.to_le_bytes())).finalize().into()
}

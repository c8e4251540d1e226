//! A proving key with its circuit, as the host holds it.

use crate::Request;
use crate::prepared::PreparedFile;
use parking_lot::Mutex;
use proofrack_formats::{Circuit, Error, ProvingKey, R1cs, Result, Revision, Witness};
use proofrack_groth16::{CurveKind, Verifier};
use rayon::ThreadPool;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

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
    file: Arc<ProvingKey>,
    r1cs: Option<Arc<R1cs>>,
    prepared: Option<Arc<PreparedFile>>,
}

impl OpenKey {
    /// Checks that a key and a circuit agree. Routes match `name`.
    pub fn new(name: Option<String>, file: Arc<ProvingKey>, r1cs: Option<Arc<R1cs>>) -> Result<Self> {
        file.check_circuit(r1cs.as_deref())?;
        let constraints = r1cs.as_deref().map(R1cs::constraints).or(file.constraints()).unwrap_or_default();
        Ok(Self { shape: KeyShape { name, curve: file.curve(), constraints }, file, r1cs, prepared: None })
    }

    /// Gives backends this file's points, if they take the prepared form.
    pub fn with_prepared(self, prepared: Option<Arc<PreparedFile>>) -> Self {
        Self { prepared, ..self }
    }

    /// What routes know of it.
    pub fn shape(&self) -> &KeyShape {
        &self.shape
    }

    /// Whether its file or its circuit's has been written to since it was opened.
    pub fn is_overwritten(&self) -> bool {
        self.file.source().is_overwritten()
            || self.r1cs.as_ref().is_some_and(|it| it.source().is_overwritten())
    }

    /// As [`OpenKey::read`], on a pool that its jobs then use in place of the current one, while that pool lives.
    pub fn read_on(&self, pool: &Arc<ThreadPool>, expected_proofs: Option<NonZero<u64>>) -> Result<Arc<Key>> {
        pool.install(|| self.read_for(Arc::downgrade(pool), expected_proofs))
    }

    /// Reads the circuit, on the current rayon pool. `expected_proofs` tells backends whether
    /// precomputation will pay; `None` is an open-ended number.
    pub fn read(&self, expected_proofs: Option<NonZero<u64>>) -> Result<Arc<Key>> {
        self.read_for(Weak::new(), expected_proofs)
    }

    fn read_for(&self, pool: Weak<ThreadPool>, expected_proofs: Option<NonZero<u64>>) -> Result<Arc<Key>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let read_at = revisions(&self.file, self.r1cs.as_deref());
        let circuit = Arc::new(self.file.read_circuit(self.r1cs.as_deref())?);
        let verifier = Arc::new(Verifier::new(self.file.verifying_key()));
        let form = |prepared_file, prepared_form| {
            Arc::new_cyclic(|this| Key {
                id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
                this: Weak::clone(this),
                read_at,
                was_overwritten: AtomicBool::new(false),
                circuit: Arc::clone(&circuit),
                verifier: Arc::clone(&verifier),
                shape: self.shape.clone(),
                file: Arc::clone(&self.file),
                r1cs: self.r1cs.clone(),
                expected_proofs,
                pool: pool.clone(),
                subgroups: OnceLock::new(),
                prepared_file,
                prepared_form: Mutex::new(prepared_form),
            })
        };
        Ok(form(None, self.prepared.clone().map(|file| form(Some(file), None))))
    }
}

/// A key that jobs can use. Once it is dropped, a worker frees its copy before it loads another key.
pub struct Key {
    pub(crate) id: u64,
    /// Each worker's record of its keys holds this, to see when the key is gone, and to load it again.
    pub(crate) this: Weak<Key>,
    pub(crate) file: Arc<ProvingKey>,
    pub(crate) r1cs: Option<Arc<R1cs>>,
    pub(crate) circuit: Arc<Circuit>,
    /// Where H and L come from, if this is another key's prepared form.
    pub(crate) prepared_file: Option<Arc<PreparedFile>>,
    /// To queues and workers that form is a key of its own, so a worker can hold either form, or both.
    pub(crate) prepared_form: Mutex<Option<Arc<Key>>>,
    pub(crate) expected_proofs: Option<NonZero<u64>>,
    read_at: [Option<Revision>; 2],
    was_overwritten: AtomicBool,
    shape: KeyShape,
    verifier: Arc<Verifier>,
    pool: Weak<ThreadPool>,
    /// What a whole check of its points found.
    subgroups: OnceLock<Result<()>>,
}

impl Key {
    /// What routes know of it.
    pub fn shape(&self) -> &KeyShape {
        &self.shape
    }

    /// Its verifier.
    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// Matrices A and B.
    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    /// The file of its circuit, which a zkey may lack.
    pub fn r1cs(&self) -> Option<&R1cs> {
        self.r1cs.as_deref()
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

    /// Its size with no precomputation: H, and a point for each wire in A, L and B, whose points are twice as large.
    pub(crate) fn point_bytes(&self) -> u64 {
        ((1 << self.log_domain()) + 4 * self.wires() as u64) * 8 * self.shape.curve.g1_limbs() as u64
    }

    /// Whether its files have been written to since it was read. Workers may then hold some of each version.
    pub fn is_overwritten(&self) -> bool {
        // A file that is put back with its old date does not undo what a worker read in between.
        let differs = revisions(&self.file, self.r1cs.as_deref()) != self.read_at;
        self.was_overwritten.fetch_or(differs, Ordering::Relaxed) || differs
    }

    /// Runs `work` on the pool that it was read on, or else on the current one.
    pub(crate) fn on_its_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.pool.upgrade() {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Fails on a point outside its subgroup. The first call costs more than a proof.
    pub(crate) fn check_subgroups(&self, request: Request<'_>) -> crate::Result<()> {
        if let Some(known) = self.subgroups.get() {
            return Ok(known.clone()?);
        }
        let found = self.on_its_pool(|| self.file.check_points_while(&|| request.check().is_ok()));
        request.check()?;
        Ok(self.subgroups.get_or_init(|| found).clone()?)
    }

    pub(crate) fn check_fit(&self, witness: &Witness) -> Result<()> {
        let sizes = witness.sizes();
        let circuit = self.r1cs.as_deref().map_or(self.file.source(), R1cs::source).name();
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

fn revisions(file: &ProvingKey, r1cs: Option<&R1cs>) -> [Option<Revision>; 2] {
    [file.source().revision(), r1cs.and_then(|r1cs| r1cs.source().revision())]
}

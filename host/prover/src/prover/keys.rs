//! How a prover opens, loads and evicts keys.

use super::Prover;
use crate::circuit_run::check_memory_to_record;
use crate::key::Matrices;
use crate::recordings::fresh_recording_error;
use crate::registry::NamedKeys;
use crate::synthesis::Synthesis;
use crate::{Key, KeyFiles, StandardCircuit};
use bellperson::groth16::Parameters;
use blstrs::Bls12;
use proofrack_engine::{self as engine, Error, Priority, Request, Result};
use proofrack_formats::{self as formats, ProvingKey, R1csView, Recording, Source};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::Scalar;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{self, BufWriter};
use std::num::NonZero;
use std::sync::Arc;

impl Prover {
    /// Opens a key for witnesses. Only its headers are read now. `expected_proofs` tells backends whether
    /// precomputation will pay; `None` is an open-ended number.
    pub fn open_key(&self, files: KeyFiles, expected_proofs: Option<NonZero<u64>>) -> Result<Arc<Key>> {
        let files = self.config().mark_standard_keys(&[files]).remove(0);
        self.config().check_is_official(self.keys.open(files, expected_proofs)?)
    }

    /// Opens a key for bellperson circuits, which bring their own matrices.
    pub fn open_key_for_circuits(&self, files: KeyFiles) -> Result<Arc<Key>> {
        let files = self.config().mark_standard_keys(&[files]).remove(0);
        self.config().check_is_official(self.open_any_key_for_circuits(files)?)
    }

    /// As [`Prover::open_key_for_circuits`], but it takes a test key too, as `setup` must.
    pub fn open_any_key_for_circuits(&self, files: KeyFiles) -> Result<Arc<Key>> {
        let files = KeyFiles { r1cs: None, ..files };
        let key =
            self.synthesis()?.file_pool.install(|| Key::open(files, self.keys.cache.as_deref(), None))?;
        if key.file.curve() != CurveKind::Bls12_381 {
            let cause =
                format!("this key is for {}, and bellperson circuits are on BLS12-381", key.file.curve());
            return Err(key.file.source().error(cause).into());
        }
        Ok(self.keys.register(key))
    }

    /// Copies a key into a file in memory, which workers can read like any other.
    pub fn key_of_parameters(&self, parameters: &Parameters<Bls12>) -> Result<Arc<Key>> {
        let copy = || {
            let mut out = BufWriter::new(File::from(memfd_create("proofrack-key", MemfdFlags::CLOEXEC)?));
            parameters.write(&mut out)?;
            out.into_inner().map_err(io::Error::from)
        };
        let name = "the parameters";
        let source = Source::new(
            name.into(),
            copy().map_err(|cause| formats::Error::no_room(name, "a copy", cause))?,
        )?;
        let file = self.synthesis()?.file_pool.install(|| ProvingKey::open(source))?;
        Ok(self.keys.register(Key::new(KeyFiles::default(), file, self.keys.cache.as_deref())?))
    }

    /// The keys that are open under a name: the config's in its order, and then the standard ones.
    pub fn named_keys(&self) -> NamedKeys {
        self.keys.named.lock().clone()
    }

    /// The key of this name, or `None` if there is no such name.
    pub fn named_key(&self, name: &str) -> Result<Option<Arc<Key>>> {
        match self.keys.find(name) {
            Some(key) => Ok(Some(key)),
            None => self
                .config()
                .standard_circuit(name)
                .map(|circuit| self.standard_key(circuit, None))
                .transpose(),
        }
    }

    /// A standard circuit's key, which is opened and named if it has not been. `expected_proofs` counts only then.
    pub fn standard_key(
        &self,
        circuit: &dyn StandardCircuit,
        expected_proofs: Option<NonZero<u64>>,
    ) -> Result<Arc<Key>> {
        if let Some(key) = self.keys.find(&circuit.key_name()) {
            return Ok(key);
        }
        let files = self.config().standard_key_files(circuit)?;
        if !files.key.exists() {
            return Err(formats::Error::new(files.key.display(), circuit.missing_key_advice()).into());
        }
        let key = self.keys.open(files, expected_proofs)?;
        self.keys.add(circuit.key_name(), || self.config().check_is_official(key))
    }

    /// Reads a key's circuit into the host's memory, unless it is there. A standard circuit that is not in the
    /// cache is recorded first.
    pub fn load(&self, key: &Key) -> Result<Arc<engine::Key>> {
        self.load_at(key, Priority::Normal)
    }

    /// As [`Prover::load`], on threads that no less urgent job has.
    pub(crate) fn load_at(&self, key: &Key, priority: Priority) -> Result<Arc<engine::Key>> {
        if let Some(stored) = &key.stored {
            let has_own_threads = priority > Priority::Normal && stored.loaded().is_none();
            let synthesis = has_own_threads.then(|| self.synthesis.at(priority)).transpose()?;
            return Ok(stored.load(key, synthesis.map(|it| &it.file_pool))?);
        }
        let synthesis = self.synthesis.at(priority)?;
        let _first = loop {
            if let Some(first) = key.wait_for_matrices(priority, || Ok(()))? {
                break first;
            }
            if let Some(known) = key.known_recording()
                && let Some(loaded) = key.load_known(&known, &synthesis.file_pool)?
            {
                return Ok(loaded);
            }
        };
        let standard = self.standard_circuit_of(key);
        let standard = standard
            .ok_or_else(|| Error::bad_input("the key's circuit is not known until it has proved one"))?;
        let permit =
            synthesis.queue.enter(|| key.recordings.awaited_at(), key.recording_bytes(), || Ok(()))?;
        key.record_standard(standard, self.synthesis.at(permit.priority)?)
    }

    pub(crate) fn standard_circuit_of(&self, key: &Key) -> Option<&'static dyn StandardCircuit> {
        self.config().standard_circuit(key.files.standard_name.as_deref()?)
    }

    /// Puts a standard circuit's matrices into the cache, without a proof.
    pub fn cache_circuit(
        &self,
        key: &Key,
        standard: &dyn StandardCircuit,
        circuit: R1csView<'_>,
    ) -> Result<()> {
        key.cache_circuit(standard, circuit, self.synthesis()?)
    }

    /// Loads a key in the host, and then as [`Engine::preload`](engine::Engine::preload) does.
    pub fn preload(&self, key: &Key, request: Request<'_>) -> Result<()> {
        self.engine().preload(&*self.load_at(key, request.priority)?, request).map(drop)
    }

    /// Frees a key in the workers and in the host. Its next job loads it again.
    pub fn evict(&self, key: &Key) {
        key.each_loaded(Matrices::unload).iter().for_each(|loaded| self.engine().evict(loaded));
    }
}

impl Key {
    /// Records, caches and loads a standard circuit. The caller holds the lock on its first recording, and a permit.
    pub(crate) fn record_standard(
        &self,
        standard: &dyn StandardCircuit,
        synthesis: &Synthesis,
    ) -> Result<Arc<engine::Key>> {
        check_memory_to_record(self)?;
        self.cache_circuit(standard, synthesis.pool.install(|| standard.record())?.view(), synthesis)?;
        let known = self.known_recording().expect("it has just been kept");
        known.load(self, &synthesis.file_pool).map_err(fresh_recording_error)
    }

    fn cache_circuit(
        &self,
        standard: &dyn StandardCircuit,
        circuit: R1csView<'_>,
        synthesis: &Synthesis,
    ) -> Result<()> {
        self.check_sizes(circuit)?;
        let witness_bytes =
            2 * circuit.wires.div_ceil(8) + size_of::<Scalar>() * standard.wide_wires(circuit.wires);
        let recording = synthesis.file_pool.install(|| Recording::of(circuit));
        let draft = self.draft(&recording, witness_bytes as u64, synthesis)?;
        self.recordings.keep(&draft);
        Ok(())
    }
}

//! Keys and witnesses for a program that has the prover as a library.
//!
//! Such a caller may be on a thread of rayon's global pool, with all the others there waiting for proofs too. So
//! nothing here needs that pool, or takes a lock on a thread that could steal the next call while it waits.

use super::Prover;
use crate::{Key, KeyFiles, WitnessSource};
use proofrack_engine::{Error, Proved, Request, Result};
use proofrack_formats::{self as formats, ProvingKey, Sealed, Source, Witness, WitnessFile, WitnessShape};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

impl Prover {
    /// As [`Prover::open_key`], for any number of proofs.
    pub fn open_resident_key(&self, files: KeyFiles) -> Result<Arc<Key>> {
        self.synthesis()?.file_pool.install(|| self.open_key(files, None))
    }

    /// Loads the calculator of a key that no other thread has yet, and so cannot be waiting for.
    pub fn load_calculator(&self, key: &Key) -> Result<()> {
        self.synthesis()?.file_pool.install(|| key.calculator().map(drop))
    }

    /// Opens a zkey that is in memory. Errors call it `name`.
    pub fn key_of_zkey(&self, name: &str, zkey: &Sealed) -> Result<Arc<Key>> {
        let file = zkey.share().try_clone().map_err(|cause| formats::Error::io(name, "", &cause))?;
        let source = Source::new(name.into(), file)?;
        let file = self.synthesis()?.file_pool.install(|| ProvingKey::open(source))?;
        file.check_circuit(None)?;
        file.verifying_key().forgeable().inspect(|reason| log::warn!("{name}: {reason}"));
        Ok(self.keys.register(Key::new(KeyFiles::default(), file, self.keys.cache.as_deref())?))
    }

    /// Checks and packs the bytes of a witness file, in either form.
    pub fn read_witness(&self, bytes: &[u8], shape: WitnessShape) -> Result<Witness> {
        // SAFETY: the source goes into the file, which is dropped before this function returns.
        let source = unsafe { Source::borrowing("the witness", bytes) };
        Ok(self.synthesis()?.file_pool.install(|| WitnessFile::open(source, Some(shape))?.read())?)
    }

    /// As [`Prover::prove`], for a source of one part whose key's files hold its circuit.
    pub fn prove_one(&self, mut source: impl WitnessSource + Send, request: Request<'_>) -> Result<Proved> {
        let prove = move || {
            let key = source.key();
            if let Some(stored) = &key.stored {
                stored.load(key, Some(&self.synthesis()?.file_pool))?;
            }
            Ok(self.prove(&mut source, request).map_err(|error| Error { part: None, ..error })?.remove(0))
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("job".into()).spawn_scoped(scope, prove);
            thread.map_err(Error::no_threads)?.join().unwrap_or_else(|payload| resume_unwind(payload))
        })
    }
}

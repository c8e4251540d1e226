//! The one record of the keys that are open.

use crate::key::Matrices;
use crate::{Config, Key, KeyFiles};
use parking_lot::Mutex;
use proofrack_engine::{self as engine, Result};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

/// Keys with the names that jobs ask for them by. A standard circuit's key that the config calls something else is
/// there under both names.
pub type NamedKeys = Arc<[(String, Arc<Key>)]>;

pub(crate) struct KeyRegistry {
    /// The folder of recorded circuits.
    pub(crate) cache: Option<PathBuf>,
    /// Every key, whoever owns it.
    alive: Mutex<Vec<Weak<Key>>>,
    /// Those that the registry owns.
    pub(crate) named: Mutex<NamedKeys>,
}

impl KeyRegistry {
    pub(crate) fn new(cache: Option<PathBuf>) -> Self {
        Self { cache, alive: Mutex::default(), named: Mutex::default() }
    }

    pub(crate) fn register(&self, key: Key) -> Arc<Key> {
        let key = Arc::new(key);
        let mut alive = self.alive.lock();
        alive.retain(|key| key.strong_count() > 0);
        alive.push(Arc::downgrade(&key));
        key
    }

    /// Opens a key whose circuit is in its files, or is a standard one.
    pub(crate) fn open(&self, files: KeyFiles, expected_proofs: Option<NonZero<u64>>) -> Result<Arc<Key>> {
        let key = Key::open(files, self.cache.as_deref(), expected_proofs)?;
        if key.stored.is_none() && key.files.standard_name.is_none() {
            key.file.check_circuit(None)?;
        }
        Ok(self.register(key))
    }

    pub(crate) fn find(&self, name: &str) -> Option<Arc<Key>> {
        self.named.lock().iter().find(|(known, _)| known == name).map(|(_, key)| Arc::clone(key))
    }

    /// Gives a key a name, unless another has just got it. Returns the one that has it.
    pub(crate) fn add(&self, name: String, checked: impl FnOnce() -> Result<Arc<Key>>) -> Result<Arc<Key>> {
        let mut named = self.named.lock();
        if let Some((_, earlier)) = named.iter().find(|(known, _)| *known == name) {
            return Ok(Arc::clone(earlier));
        }
        // Under the lock, so that a key which a reload forbids cannot slip in behind it.
        let key = checked()?;
        *named = named.iter().cloned().chain([(name, Arc::clone(&key))]).collect();
        Ok(key)
    }

    /// The config's keys, and then the standard ones that this machine has. A named key whose files are
    /// unchanged is kept, with all that it has loaded.
    pub(crate) fn open_all(&self, config: &Config) -> Result<NamedKeys> {
        let earlier = self.named.lock().clone();
        let open = |files: KeyFiles, opened: &[(String, Arc<Key>)]| {
            let stamps = files.stamps();
            let same =
                opened.iter().chain(&*earlier).find(|(_, key)| key.stamps == stamps && key.files == files);
            same.map_or_else(|| self.open(files.clone(), None), |(_, key)| Ok(Arc::clone(key)))
                .and_then(|key| config.check_is_official(key))
        };
        let mut named = Vec::new();
        for files in config.mark_standard_keys(&config.keys) {
            let (name, key) = (files.name.clone().unwrap_or_default(), open(files, &[])?);
            // A calculator that is wrong is found out now, and no job waits for one to be loaded.
            if key.files.witness.is_some() {
                key.calculator()?;
            }
            named.push((name, key));
        }
        for files in config.installed_standard_keys() {
            let name = files.standard_name.clone().unwrap_or_default();
            // The config did not ask for it, and it may still be downloading.
            match open(files, &named) {
                Ok(key) if named.iter().all(|(known, _)| *known != name) => named.push((name, key)),
                Ok(_) => {}
                Err(error) => log::warn!("key {name} cannot be used: {error}"),
            }
        }
        Ok(named.into())
    }

    /// The circuits in the host's memory, any of which a worker may hold.
    pub(crate) fn loaded(&self) -> Vec<Arc<engine::Key>> {
        let alive: Vec<_> = self.alive.lock().iter().filter_map(Weak::upgrade).collect();
        alive.iter().flat_map(|key| key.each_loaded(Matrices::loaded)).collect()
    }
}

//! The keys that were used last, known by their contents. An address or a path may hold another key by the next call.

use crate::boundary::Failure;
use crate::contents::{Contents, Stamp, Zkey};
use parking_lot::Mutex;
use proofrack_formats::Sealed;
use proofrack_plugin_api::available_memory;
use proofrack_prover::{Key, KeyFiles, Prover};
use std::sync::Arc;

const MOST_KEYS: usize = 16;

/// Their zkeys may take one part in this many of the memory that is available. A loaded key takes twice as much again.
const MEMORY_PARTS: u64 = 8;

pub struct RecentKeys {
    /// The latest comes first.
    entries: Mutex<Vec<Arc<Entry>>>,
    /// Held while a key is opened, so that callers who bring the same new one share it.
    opening: Mutex<()>,
    most_bytes: u64,
}

struct Entry {
    copy: Sealed,
    key: Arc<Key>,
    /// A file in this state has these contents, and need not be read again.
    stamp: Mutex<Option<Stamp>>,
}

impl RecentKeys {
    pub fn new() -> Self {
        let most_bytes = available_memory().unwrap_or(0) / MEMORY_PARTS;
        Self { entries: Mutex::default(), opening: Mutex::default(), most_bytes }
    }

    pub fn get(&self, prover: &Prover, zkey: Zkey<'_>) -> Result<Arc<Key>, Failure> {
        let contents = Contents::open(zkey)?;
        if let Some(entry) = self.find(&contents) {
            return Ok(self.note_use(entry, contents.stamp()));
        }
        let _opening = self.opening.lock();
        let entry = self.find(&contents).map_or_else(|| Entry::open(prover, &contents), Ok)?;
        Ok(self.note_use(entry, contents.stamp()))
    }

    fn find(&self, contents: &Contents<'_>) -> Option<Arc<Entry>> {
        let (entries, stamp) = (self.entries.lock().clone(), contents.stamp());
        let by_stamp = entries.iter().find(|entry| stamp.is_some() && *entry.stamp.lock() == stamp);
        by_stamp.or_else(|| entries.iter().find(|entry| contents.equals(entry.copy.bytes()))).cloned()
    }

    /// Moves an entry to the front, and forgets those at the back that there is no room for.
    fn note_use(&self, entry: Arc<Entry>, stamp: Option<Stamp>) -> Arc<Key> {
        if stamp.is_some() {
            *entry.stamp.lock() = stamp;
        }
        let (key, mut entries, mut bytes) = (Arc::clone(&entry.key), self.entries.lock(), 0);
        entries.retain(|other| !Arc::ptr_eq(other, &entry));
        entries.insert(0, entry);
        let fitting = entries.iter().take(MOST_KEYS).take_while(|entry| {
            bytes += entry.copy.bytes().len() as u64;
            bytes <= self.most_bytes
        });
        let kept = fitting.count().max(1);
        entries.truncate(kept);
        key
    }
}

impl Entry {
    /// A zkey that the config lists gets that entry's name, and with it its routes, its pin and its circuit.
    fn open(prover: &Prover, contents: &Contents<'_>) -> Result<Arc<Self>, Failure> {
        let (copy, name) = (contents.copy()?, contents.source().name());
        let is_it = |files: &&KeyFiles| {
            Contents::open(Zkey::File(&files.key)).is_ok_and(|it| it.equals(copy.bytes()))
        };
        let key = match prover.config().keys.iter().find(is_it) {
            Some(files) => prover.open_resident_key(files.clone())?,
            None => prover.key_of_zkey(name, &copy)?,
        };
        log::info!("opened {name}");
        Ok(Arc::new(Self { copy, key, stamp: Mutex::default() }))
    }
}

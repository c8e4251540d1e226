//! The host's record of the keys in one worker, and of which one goes next.

use crate::{Key, ResidentKey, lock};
use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

/// How long a key that did not fit in an empty worker is kept from emptying it again.
const TOO_LARGE_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Residents {
    keys: Mutex<HashMap<u64, Resident>>,
    released: Condvar,
}

struct Resident {
    owner: Weak<u64>,
    name: Option<String>,
    presence: Presence,
    bytes: u64,
    batch_size: usize,
    /// When it was last leased, or refused.
    used: Instant,
    leases: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Loaded,
    /// Remembered for its size. Jobs that leased it earlier may still be running.
    Evicted,
    TooLarge,
}

/// Keeps a key from being dropped.
pub(super) struct Lease<'a> {
    residents: &'a Residents,
    key: u64,
    pub(super) bytes: u64,
    pub(super) batch_size: usize,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(resident) = lock(&self.residents.keys).get_mut(&self.key) {
            resident.leases -= 1;
            if resident.presence == Presence::Evicted {
                self.residents.released.notify_all();
            }
        }
    }
}

impl Resident {
    fn is_loaded(&self) -> bool {
        self.presence == Presence::Loaded
    }
}

impl Residents {
    pub(crate) fn holds(&self, key: u64) -> bool {
        lock(&self.keys).get(&key).is_some_and(Resident::is_loaded)
    }

    /// Whether the key is loaded, and its witnesses gain from sharing a call.
    pub(crate) fn takes_batches(&self, key: u64) -> bool {
        lock(&self.keys).get(&key).is_some_and(|key| key.is_loaded() && key.batch_size > 1)
    }

    pub(crate) fn has_abandoned(&self) -> bool {
        lock(&self.keys).values().any(|key| key.owner.strong_count() == 0)
    }

    /// Something of each loaded key, the least recently used first.
    fn by_age<T>(&self, of: impl Fn(u64, &Resident) -> Option<T>) -> Vec<T> {
        let keys = lock(&self.keys);
        let mut loaded: Vec<_> = keys.iter().filter(|(_, key)| key.is_loaded()).collect();
        loaded.sort_by_key(|(_, key)| key.used);
        loaded.into_iter().filter_map(|(id, key)| of(*id, key)).collect()
    }

    pub(crate) fn list(&self) -> Vec<ResidentKey> {
        self.by_age(|_, key| Some(ResidentKey { name: key.name.clone(), bytes: key.bytes }))
    }

    /// Those of some keys that are loaded, with their bytes.
    pub(crate) fn among<'a>(&self, keys: &[&'a Key]) -> Vec<(&'a Key, u64)> {
        self.by_age(|id, resident| keys.iter().find(|key| *key.id == id).map(|key| (*key, resident.bytes)))
    }

    pub(super) fn loaded_bytes(&self) -> u64 {
        self.by_age(|_, key| Some(key.bytes)).into_iter().sum()
    }

    /// What a key took when it was last here.
    pub(super) fn earlier_bytes(&self, key: &Key) -> Option<u64> {
        lock(&self.keys).get(&key.id).filter(|key| key.presence == Presence::Evicted).map(|key| key.bytes)
    }

    pub(super) fn is_too_large(&self, key: &Key) -> bool {
        let refused =
            |key: &Resident| key.presence == Presence::TooLarge && key.used.elapsed() < TOO_LARGE_FOR;
        lock(&self.keys).get(&key.id).is_some_and(refused)
    }

    pub(super) fn lease(&self, key: &Key) -> Option<Lease<'_>> {
        let mut keys = lock(&self.keys);
        let resident = keys.get_mut(&key.id).filter(|key| key.is_loaded())?;
        (resident.used, resident.leases) = (Instant::now(), resident.leases + 1);
        Some(Lease { residents: self, key: *key.id, bytes: resident.bytes, batch_size: resident.batch_size })
    }

    fn note(&self, key: &Key, presence: Presence, (bytes, batch_size): (u64, usize), leases: u32) {
        let (owner, name) = (std::sync::Arc::downgrade(&key.id), key.shape().name.clone());
        lock(&self.keys).insert(
            *key.id,
            Resident { owner, name, presence, bytes, batch_size, used: Instant::now(), leases },
        );
    }

    pub(super) fn loaded(&self, key: &Key, bytes: u64, batch_size: usize) -> Lease<'_> {
        self.note(key, Presence::Loaded, (bytes, batch_size), 1);
        Lease { residents: self, key: *key.id, bytes, batch_size }
    }

    pub(super) fn too_large(&self, key: &Key) {
        self.note(key, Presence::TooLarge, (0, 1), 0);
    }

    /// The least recently used key, of those that no job is using if there are any.
    pub(super) fn next_to_go(&self, spared: &Key) -> Option<u64> {
        let others = self.by_age(|id, key| (id != *spared.id).then_some((id, key.leases > 0)));
        others.into_iter().min_by_key(|(_, in_use)| *in_use).map(|(id, _)| id)
    }

    /// Gives no more leases on a key, and waits for the last one. Says whether the worker has the key.
    pub(super) fn evict(&self, key: u64) -> bool {
        let mut keys = lock(&self.keys);
        let Some(resident) = keys.get_mut(&key).filter(|key| key.is_loaded()) else { return false };
        resident.presence = Presence::Evicted;
        let in_use = |keys: &mut HashMap<u64, Resident>| keys.get(&key).is_some_and(|key| key.leases > 0);
        drop(self.released.wait_while(keys, in_use).unwrap_or_else(PoisonError::into_inner));
        true
    }

    /// Forgets the keys that nobody owns, and returns those that the worker has.
    pub(super) fn take_abandoned(&self) -> Vec<u64> {
        let mut keys = lock(&self.keys);
        let abandoned = keys.extract_if(|_, key| key.owner.strong_count() == 0);
        abandoned.filter(|(_, key)| key.is_loaded()).map(|(id, _)| id).collect()
    }
}

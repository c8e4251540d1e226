//! The host's record of the keys in one worker, and of which one to evict next.

use super::CANCELLATION_POLL;
use super::key_budget::KeyBudget;
use crate::{Fault, Key, Priority, ResidentKey};
use parking_lot::{Condvar, Mutex};
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// How long a key that did not fit in an empty worker is kept from emptying it again.
const TOO_LARGE_FOR: Duration = Duration::from_secs(60);

/// A key is small beside one with this many times its points.
const SMALL_KEY_RATIO: u64 = 8;

#[derive(Default)]
pub(crate) struct KeyResidency {
    keys: Mutex<HashMap<u64, KeyRecord>>,
    released: Condvar,
}

/// What is known of a key before it is loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WantedKey {
    pub(crate) id: u64,
    point_bytes: u64,
}

/// What a load found out.
#[derive(Clone, Copy, Default)]
pub(super) struct LoadReport {
    pub(super) bytes: u64,
    /// How many witnesses the plugin takes in one call.
    pub(super) batch_size: usize,
    pub(super) duration: Duration,
}

/// A loaded key that another would evict, and how it has been used.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) key: u64,
    /// Of its last lease.
    pub(crate) priority: Priority,
    pub(crate) loaded: Instant,
    pub(crate) load_time: Duration,
    pub(crate) used: Instant,
}

struct KeyRecord {
    /// Dead once the host has dropped the key, which is then abandoned.
    owner: Weak<Key>,
    name: Option<String>,
    point_bytes: u64,
    presence: Presence,
    load: LoadReport,
    /// When it was loaded, or refused.
    noted: Instant,
    /// When a lease on it last began or ended.
    used: Instant,
    priority: Priority,
    leases: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Loaded,
    /// Remembered for its size, and for the key that has its room. Jobs that leased it earlier may still be running.
    Evicted {
        by: Option<WantedKey>,
    },
    TooLarge,
}

/// Keeps a key from being dropped.
pub(crate) struct KeyLease<'a> {
    residency: &'a KeyResidency,
    key: u64,
    pub(crate) bytes: u64,
    pub(crate) batch_size: usize,
}

impl Drop for KeyLease<'_> {
    fn drop(&mut self) {
        if let Some(record) = self.residency.keys.lock().get_mut(&self.key) {
            (record.used, record.leases) = (Instant::now(), record.leases - 1);
            if !record.is_loaded() {
                self.residency.released.notify_all();
            }
        }
    }
}

impl WantedKey {
    pub(crate) fn of(key: &Key) -> Self {
        Self { id: key.id, point_bytes: key.point_bytes() }
    }
}

impl KeyRecord {
    fn is_loaded(&self) -> bool {
        self.presence == Presence::Loaded
    }

    fn is_small_beside(&self, other: WantedKey) -> bool {
        self.point_bytes * SMALL_KEY_RATIO <= other.point_bytes
    }
}

impl KeyResidency {
    pub(crate) fn holds(&self, key: u64) -> bool {
        self.keys.lock().get(&key).is_some_and(KeyRecord::is_loaded)
    }

    /// Whether the key is loaded, and its witnesses gain from sharing a call.
    pub(crate) fn takes_batches(&self, key: u64) -> bool {
        self.keys.lock().get(&key).is_some_and(|key| key.is_loaded() && key.load.batch_size > 1)
    }

    pub(crate) fn has_abandoned(&self) -> bool {
        self.keys.lock().values().any(|key| key.owner.strong_count() == 0)
    }

    /// Something of each key with this presence, the least recently used first.
    fn by_age<T>(&self, presence: Presence, of: impl Fn(u64, &KeyRecord) -> Option<T>) -> Vec<T> {
        let keys = self.keys.lock();
        let mut found: Vec<_> = keys.iter().filter(|(_, key)| key.presence == presence).collect();
        found.sort_by_key(|(_, key)| key.used);
        found.into_iter().filter_map(|(id, key)| of(*id, key)).collect()
    }

    pub(crate) fn list(&self) -> Vec<ResidentKey> {
        self.by_age(Presence::Loaded, |_, key| {
            Some(ResidentKey { name: key.name.clone(), bytes: key.load.bytes })
        })
    }

    /// Those of some keys that are loaded in either form, with their bytes.
    pub(crate) fn among<'a>(&self, keys: &[&'a Key]) -> Vec<(&'a Key, u64)> {
        let is_form_of = |id, key: &Key| key.id == id || key.prepared().is_some_and(|form| form.id == id);
        let find = |id| keys.iter().copied().find(|key| is_form_of(id, key));
        self.by_age(Presence::Loaded, |id, record| Some((find(id)?, record.load.bytes)))
    }

    pub(super) fn loaded_bytes(&self) -> u64 {
        self.keys.lock().values().filter(|key| key.is_loaded()).map(|key| key.load.bytes).sum()
    }

    /// What a key is expected to take: what it did when it was last here, or else its points.
    pub(super) fn expected_bytes(&self, key: WantedKey) -> u64 {
        let keys = self.keys.lock();
        let earlier = keys.get(&key.id).filter(|key| key.presence != Presence::TooLarge);
        earlier.map_or(key.point_bytes, |earlier| earlier.load.bytes)
    }

    /// Whether the loaded keys are within a budget, with one more of this size.
    pub(super) fn fit(&self, budget: KeyBudget, more: u64) -> bool {
        let keys = self.keys.lock();
        budget.holds(keys.values().filter(|key| key.is_loaded()).map(|key| key.load.bytes).chain([more]))
    }

    pub(super) fn is_too_large(&self, key: u64) -> bool {
        let refused =
            |key: &KeyRecord| key.presence == Presence::TooLarge && key.noted.elapsed() < TOO_LARGE_FOR;
        self.keys.lock().get(&key).is_some_and(refused)
    }

    pub(super) fn lease(&self, key: u64, priority: Priority) -> Option<KeyLease<'_>> {
        let mut keys = self.keys.lock();
        let record = keys.get_mut(&key).filter(|key| key.is_loaded())?;
        (record.used, record.priority, record.leases) = (Instant::now(), priority, record.leases + 1);
        Some(KeyLease { residency: self, key, bytes: record.load.bytes, batch_size: record.load.batch_size })
    }

    fn note(&self, key: &Key, presence: Presence, load: LoadReport) {
        let (owner, name, now) = (Weak::clone(&key.this), key.shape().name.clone(), Instant::now());
        let (point_bytes, priority) = (key.point_bytes(), Priority::Low);
        let record = KeyRecord {
            owner,
            name,
            point_bytes,
            presence,
            load,
            noted: now,
            used: now,
            priority,
            leases: 0,
        };
        self.keys.lock().insert(key.id, record);
    }

    pub(super) fn loaded(&self, key: &Key, load: LoadReport) {
        self.note(key, Presence::Loaded, load);
    }

    /// Notes that a key which is not loaded has no room beside another.
    pub(super) fn kept_out(&self, key: &Key, by: u64) {
        let load = LoadReport { bytes: self.expected_bytes(WantedKey::of(key)), ..LoadReport::default() };
        let by = self.keys.lock().get(&by).map(|rival| WantedKey { id: by, point_bytes: rival.point_bytes });
        self.note(key, Presence::Evicted { by }, load);
    }

    pub(super) fn too_large(&self, key: &Key) {
        self.note(key, Presence::TooLarge, LoadReport::default());
    }

    /// The least recently used key, of those that no job is using if there are any. Keys that are small beside the
    /// wanted one would make little room, and so go last, as many as have a fifth of the budget.
    pub(super) fn next_to_evict(&self, wanted: WantedKey, budget: KeyBudget) -> Option<u64> {
        let others = self.by_age(Presence::Loaded, |id, key| {
            (id != wanted.id).then_some((
                id,
                key.is_small_beside(wanted).then_some(key.load.bytes),
                key.leases > 0,
            ))
        });
        let mut room = budget.for_small_keys();
        let rank = |(id, bytes_if_small, in_use): (u64, Option<u64>, bool)| {
            let left = bytes_if_small.and_then(|bytes| room.checked_sub(bytes)).inspect(|left| room = *left);
            (id, (left.is_some(), in_use))
        };
        let newest_first: Vec<_> = others.into_iter().rev().map(rank).collect();
        newest_first.into_iter().rev().min_by_key(|(_, rank)| *rank).map(|(id, _)| id)
    }

    /// The key that loading another is expected to evict: the one that evicted it, or else the first beyond the budget.
    pub(super) fn claim_against(&self, wanted: WantedKey, budget: KeyBudget) -> Option<Claim> {
        let presence = self.keys.lock().get(&wanted.id).map(|key| key.presence);
        let key = match presence {
            Some(Presence::Evicted { by: Some(rival) }) if self.holds(rival.id) => rival.id,
            _ if self.is_too_large(wanted.id) || self.fit(budget, self.expected_bytes(wanted)) => {
                return None;
            }
            _ => self.next_to_evict(wanted, budget)?,
        };
        self.claim_of(key)
    }

    pub(super) fn claim_of(&self, key: u64) -> Option<Claim> {
        let keys = self.keys.lock();
        let &KeyRecord { priority, noted, load, used, .. } = keys.get(&key)?;
        Some(Claim { key, priority, loaded: noted, load_time: load.duration, used })
    }

    /// Whether a key was evicted for a much larger one, which has yet to load.
    pub(super) fn made_room_for_a_pending_key(&self, key: u64) -> bool {
        let large = self.keys.lock().get(&key).and_then(|record| match record.presence {
            Presence::Evicted { by } => by.filter(|large| record.is_small_beside(*large)),
            _ => None,
        });
        large.is_some_and(|large| !self.holds(large.id) && !self.is_too_large(large.id))
    }

    /// The small keys that were evicted for a large one, the most recently used first.
    pub(super) fn small_keys_evicted_by(&self, large: WantedKey) -> Vec<Arc<Key>> {
        let owner = |_, key: &KeyRecord| key.is_small_beside(large).then(|| Weak::clone(&key.owner));
        let owners = self.by_age(Presence::Evicted { by: Some(large) }, owner);
        owners.iter().rev().filter_map(Weak::upgrade).collect()
    }

    /// Gives no more leases on a key, and waits for the last one. Says whether the worker has the key. If `check` fails
    /// meanwhile, the key stays.
    pub(super) fn evict(
        &self,
        key: u64,
        by: Option<WantedKey>,
        check: impl Fn() -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        let mut keys = self.keys.lock();
        if !keys.get(&key).is_some_and(KeyRecord::is_loaded) {
            return Ok(false);
        }
        while let Some(record) = keys.get_mut(&key) {
            check().inspect_err(|_| record.presence = Presence::Loaded)?;
            record.presence = Presence::Evicted { by };
            if record.leases == 0 {
                break;
            }
            self.released.wait_for(&mut keys, CANCELLATION_POLL);
        }
        Ok(true)
    }

    /// Forgets the keys that nobody owns, and returns those that the worker has.
    pub(super) fn take_abandoned(&self) -> Vec<u64> {
        let mut keys = self.keys.lock();
        let abandoned = keys.extract_if(|_, key| key.owner.strong_count() == 0);
        abandoned.filter(|(_, key)| key.is_loaded()).map(|(id, _)| id).collect()
    }
}

#[cfg(test)]
mod tests;

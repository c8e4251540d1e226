//! The host's record of the keys in one worker, and of which one to evict next.

use crate::{Key, ResidentKey};
use parking_lot::{Condvar, Mutex};
use std::collections::HashMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

/// How long a key that did not fit in an empty worker is kept from emptying it again.
const TOO_LARGE_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct KeyResidency {
    keys: Mutex<HashMap<u64, KeyRecord>>,
    released: Condvar,
}

struct KeyRecord {
    /// Dead once the host has dropped the key, which is then abandoned.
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
pub(crate) struct KeyLease<'a> {
    residency: &'a KeyResidency,
    key: u64,
    pub(super) bytes: u64,
    pub(crate) batch_size: usize,
}

impl Drop for KeyLease<'_> {
    fn drop(&mut self) {
        if let Some(record) = self.residency.keys.lock().get_mut(&self.key) {
            record.leases -= 1;
            if record.presence == Presence::Evicted {
                self.residency.released.notify_all();
            }
        }
    }
}

impl KeyRecord {
    fn is_loaded(&self) -> bool {
        self.presence == Presence::Loaded
    }
}

impl KeyResidency {
    pub(crate) fn holds(&self, key: u64) -> bool {
        self.keys.lock().get(&key).is_some_and(KeyRecord::is_loaded)
    }

    /// Whether the key is loaded, and its witnesses gain from sharing a call.
    pub(crate) fn takes_batches(&self, key: u64) -> bool {
        self.keys.lock().get(&key).is_some_and(|key| key.is_loaded() && key.batch_size > 1)
    }

    pub(crate) fn has_abandoned(&self) -> bool {
        self.keys.lock().values().any(|key| key.owner.strong_count() == 0)
    }

    /// Something of each loaded key, the least recently used first.
    fn by_age<T>(&self, of: impl Fn(u64, &KeyRecord) -> Option<T>) -> Vec<T> {
        let keys = self.keys.lock();
        let mut loaded: Vec<_> = keys.iter().filter(|(_, key)| key.is_loaded()).collect();
        loaded.sort_by_key(|(_, key)| key.used);
        loaded.into_iter().filter_map(|(id, key)| of(*id, key)).collect()
    }

    pub(crate) fn list(&self) -> Vec<ResidentKey> {
        self.by_age(|_, key| Some(ResidentKey { name: key.name.clone(), bytes: key.bytes }))
    }

    /// Those of some keys that are loaded in either form, with their bytes.
    pub(crate) fn among<'a>(&self, keys: &[&'a Key]) -> Vec<(&'a Key, u64)> {
        let is_form_of = |id, key: &Key| *key.id == id || key.prepared().is_some_and(|form| *form.id == id);
        self.by_age(|id, record| keys.iter().find(|key| is_form_of(id, key)).map(|key| (*key, record.bytes)))
    }

    pub(super) fn loaded_bytes(&self) -> u64 {
        self.by_age(|_, key| Some(key.bytes)).into_iter().sum()
    }

    /// What a key took when it was last here.
    pub(super) fn earlier_bytes(&self, key: &Key) -> Option<u64> {
        self.keys.lock().get(&key.id).filter(|key| key.presence == Presence::Evicted).map(|key| key.bytes)
    }

    pub(super) fn is_too_large(&self, key: &Key) -> bool {
        let refused =
            |key: &KeyRecord| key.presence == Presence::TooLarge && key.used.elapsed() < TOO_LARGE_FOR;
        self.keys.lock().get(&key.id).is_some_and(refused)
    }

    pub(super) fn lease(&self, key: &Key) -> Option<KeyLease<'_>> {
        let mut keys = self.keys.lock();
        let record = keys.get_mut(&key.id).filter(|key| key.is_loaded())?;
        (record.used, record.leases) = (Instant::now(), record.leases + 1);
        Some(KeyLease { residency: self, key: *key.id, bytes: record.bytes, batch_size: record.batch_size })
    }

    fn note(&self, key: &Key, presence: Presence, (bytes, batch_size): (u64, usize), leases: u32) {
        let (owner, name) = (std::sync::Arc::downgrade(&key.id), key.shape().name.clone());
        self.keys.lock().insert(
            *key.id,
            KeyRecord { owner, name, presence, bytes, batch_size, used: Instant::now(), leases },
        );
    }

    pub(super) fn loaded(&self, key: &Key, bytes: u64, batch_size: usize) -> KeyLease<'_> {
        self.note(key, Presence::Loaded, (bytes, batch_size), 1);
        KeyLease { residency: self, key: *key.id, bytes, batch_size }
    }

    pub(super) fn too_large(&self, key: &Key) {
        self.note(key, Presence::TooLarge, (0, 1), 0);
    }

    /// The least recently used key, of those that no job is using if there are any.
    pub(super) fn next_to_evict(&self, spared: &Key) -> Option<u64> {
        let others = self.by_age(|id, key| (id != *spared.id).then_some((id, key.leases > 0)));
        others.into_iter().min_by_key(|(_, in_use)| *in_use).map(|(id, _)| id)
    }

    /// Gives no more leases on a key, and waits for the last one. Says whether the worker has the key.
    pub(super) fn evict(&self, key: u64) -> bool {
        let mut keys = self.keys.lock();
        let Some(record) = keys.get_mut(&key).filter(|key| key.is_loaded()) else { return false };
        record.presence = Presence::Evicted;
        let in_use = |keys: &mut HashMap<u64, KeyRecord>| keys.get(&key).is_some_and(|key| key.leases > 0);
        self.released.wait_while(&mut keys, in_use);
        true
    }

    /// Forgets the keys that nobody owns, and returns those that the worker has.
    pub(super) fn take_abandoned(&self) -> Vec<u64> {
        let mut keys = self.keys.lock();
        let abandoned = keys.extract_if(|_, key| key.owner.strong_count() == 0);
        abandoned.filter(|(_, key)| key.is_loaded()).map(|(id, _)| id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys<const N: usize>() -> [Key; N] {
        [(); N].map(|()| crate::trial::tiny_key())
    }

    #[test]
    fn the_least_recently_used_key_is_evicted_first_and_one_in_use_last() {
        let (residency, [a, b, c, new]) = (KeyResidency::default(), keys());
        let _in_use = residency.loaded(&a, 1, 1);
        drop([residency.loaded(&b, 2, 1), residency.loaded(&c, 4, 1)]);
        drop(residency.lease(&b));
        assert_eq!(residency.next_to_evict(&new), Some(*c.id));
        assert!(residency.evict(*c.id) && residency.lease(&c).is_none());
        assert_eq!((residency.loaded_bytes(), residency.earlier_bytes(&c)), (3, Some(4)));
        assert_eq!([&new, &b].map(|spared| residency.next_to_evict(spared)), [Some(*b.id), Some(*a.id)]);
    }

    #[test]
    fn a_key_is_abandoned_once_its_owner_drops_it() {
        let (residency, [kept, dropped]) = (KeyResidency::default(), keys());
        drop([residency.loaded(&kept, 1, 1), residency.loaded(&dropped, 1, 1)]);
        let id = *dropped.id;
        assert!(!residency.has_abandoned());
        drop(dropped);
        assert!(residency.take_abandoned() == [id] && residency.holds(*kept.id) && !residency.holds(id));
    }
}

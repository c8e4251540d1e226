//! Loads keys into a worker, and evicts others to make room.

use super::Slot;
use super::channel::MAX_DESCRIPTORS;
use super::protocol::{Reply, SlotRequest};
use super::residency::KeyLease;
use super::worker_key::describe_key;
use crate::timeline::Timeline;
use crate::{Cause, Fault, Key, Priority};
use std::sync::atomic::Ordering::Relaxed;

/// A tenth of a device stays free for what plugins and drivers take while they prove.
const TENTHS_FOR_KEYS: u64 = 9;

/// Whether a load may evict other keys when the device is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Eviction {
    Allowed,
    Forbidden,
}

/// H, and a point for each wire in A, L and B, whose points are twice as large.
fn point_bytes(key: &Key) -> u64 {
    ((1 << key.log_domain()) + 4 * key.wires() as u64) * 8 * key.shape().curve.g1_limbs() as u64
}

impl Slot {
    /// Loads a key unless the worker has it, and returns its bytes.
    pub(crate) fn preload(&self, key: &Key, priority: Priority, eviction: Eviction) -> Result<u64, Fault> {
        self.lease(key, priority, eviction, &mut Timeline::default(), &drop).map(|lease| lease.bytes)
    }

    pub(crate) fn evict(&self, key: &Key) -> Result<(), Fault> {
        let _loading = self.worker.loading.lock();
        self.evict_by_id(*key.id)
    }

    pub(crate) fn drop_abandoned_keys(&self) -> Result<(), Fault> {
        let _loading = self.worker.loading.lock();
        self.drop_keys(self.worker.keys.take_abandoned())
    }

    /// Loads a key unless the worker has it, and keeps it loaded while the lease lives.
    pub(crate) fn lease(
        &self,
        key: &Key,
        priority: Priority,
        eviction: Eviction,
        timeline: &mut Timeline,
        on_progress: &dyn Fn(u8),
    ) -> Result<KeyLease<'_>, Fault> {
        let keys = &self.worker.keys;
        if let Some(lease) = keys.lease(key) {
            return Ok(lease);
        }
        // One load at a time: jobs that arrive together load a key once, and its memory can be measured.
        let _loading = self.worker.loading.lock();
        if let Some(lease) = keys.lease(key) {
            return Ok(lease);
        }
        timeline.time("load key", |timeline| {
            self.drop_keys(keys.take_abandoned())?;
            let may_evict = eviction == Eviction::Allowed && !keys.is_too_large(key);
            if may_evict {
                self.trim(key, keys.earlier_bytes(key).unwrap_or_else(|| point_bytes(key)), eviction)?;
            }
            let (bytes, batch_size) = loop {
                self.worker.is_loading.store(true, Relaxed);
                let outcome = self.load(key, priority, timeline, on_progress);
                self.worker.is_loading.store(false, Relaxed);
                match outcome {
                    Err(fault) if fault.cause == Cause::OutOfMemory && may_evict => {
                        match keys.next_to_evict(key) {
                            Some(other) => self.evict_by_id(other)?,
                            None => {
                                keys.too_large(key);
                                return Err(fault);
                            }
                        }
                    }
                    outcome => break outcome?,
                }
            };
            let lease = keys.loaded(key, bytes, batch_size);
            self.trim(key, 0, eviction).map(|()| lease)
        })
    }

    /// Evicts other keys until `more` bytes are within the budget.
    fn trim(&self, spared: &Key, more: u64, eviction: Eviction) -> Result<(), Fault> {
        let (keys, device) =
            (&self.worker.keys, self.worker.device_memory().filter(|_| eviction == Eviction::Allowed));
        let on_device = device.map(|device| keys.loaded_bytes().saturating_add(device.free_bytes));
        let budget = self.worker.entry.key_memory.or(on_device.map(|bytes| bytes / 10 * TENTHS_FOR_KEYS));
        while budget.is_some_and(|budget| keys.loaded_bytes().saturating_add(more) > budget) {
            let Some(other) = keys.next_to_evict(spared) else { break };
            self.evict_by_id(other)?;
        }
        Ok(())
    }

    fn evict_by_id(&self, key: u64) -> Result<(), Fault> {
        self.drop_keys(self.worker.keys.evict(key).then_some(key))
    }

    fn drop_keys(&self, keys: impl IntoIterator<Item = u64>) -> Result<(), Fault> {
        let (connection, channel) = self.parts();
        for key in keys {
            connection.send(channel, &SlotRequest::DropKey { key }, &[])?;
            connection.receive(channel, self.worker.load_deadline("drop a key", 0))?;
            self.usage()?;
        }
        Ok(())
    }

    /// Returns the key's bytes, and how many witnesses the plugin takes in one call with it.
    fn load(
        &self,
        key: &Key,
        priority: Priority,
        timeline: &mut Timeline,
        on_progress: &dyn Fn(u8),
    ) -> Result<(u64, usize), Fault> {
        let (connection, channel) = self.parts();
        let (metadata, attached) = describe_key(key);
        let before = self.usage()?.device;
        let deadline = self.worker.load_deadline("load the key", key.log_domain());
        connection.send(channel, &SlotRequest::LoadKey { key: *key.id, priority, metadata }, &attached)?;
        on_progress(0);
        let batch_size = loop {
            match connection.receive(channel, deadline)?.0 {
                Reply::Progress { percent } => on_progress(percent),
                Reply::KeyLoaded { batch_size: batch_size @ 1..=MAX_DESCRIPTORS, spans } => {
                    timeline.extend(spans);
                    break batch_size;
                }
                _ => return Err(connection.garbled()),
            }
        };
        let taken =
            before.zip(self.usage()?.device).map(|(old, new)| new.held_bytes.saturating_sub(old.held_bytes));
        Ok((taken.unwrap_or_else(|| point_bytes(key)), batch_size))
    }
}

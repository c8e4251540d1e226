//! Replaces a backend's version: start the new one, try it, load its keys, move the line, drain the old.

use super::{Backend, Seat, Version};
use crate::config::DeviceChoice;
use crate::trial::Trial;
use crate::worker::{Room, Slot};
use crate::{Cause, Fault, Key, Priority};
use std::sync::Arc;
use std::time::Duration;

const DRAIN_POLL: Duration = Duration::from_millis(2);

/// A swap that changes nothing until it is committed.
pub(crate) struct Swap<'a> {
    old: Option<&'a Backend>,
    version: Arc<Version>,
    /// What the old workers held when it began.
    holdings: Vec<Holding<'a>>,
    admitted: Option<Backend>,
    paused: bool,
}

struct Holding<'a> {
    devices: Vec<DeviceChoice>,
    /// The least recently used first.
    keys: Vec<&'a Key>,
    /// The device memory that they take.
    device_bytes: u64,
}

impl<'a> Holding<'a> {
    fn of(seat: &Seat, keys: &[&'a Key]) -> Option<Self> {
        let worker = seat.live_worker()?;
        let (keys, bytes): (_, Vec<_>) = worker.keys().among(keys).into_iter().unzip();
        let device_bytes = worker.device_memory().map_or(0, |_| bytes.iter().sum());
        Some(Self { devices: seat.share.devices.clone(), keys, device_bytes })
    }

    fn load(&self, slot: &Slot, room: Room) -> Result<(), Fault> {
        let shares_device = room == Room::AsItIs && slot.seat().share.devices == self.devices;
        let free =
            slot.usage()?.device.filter(|_| shares_device).map_or(u64::MAX, |device| device.free_bytes);
        if free < self.device_bytes {
            return Err(no_room("its device has no room for a second copy of the keys"));
        }
        let loaded = self.keys.iter().map(|key| slot.preload(key, Priority::Normal, room));
        // A plugin may answer a crowded device with smaller tables, and would stay slower for good.
        if loaded.sum::<Result<u64, _>>()? < self.device_bytes / 10 * 9 && free / 2 < self.device_bytes {
            return Err(no_room("a second copy of the keys fits only in a smaller form"));
        }
        Ok(())
    }
}

impl<'a> Swap<'a> {
    /// `None` when nothing has changed. The new workers load those of `keys` that the old ones hold.
    pub(crate) fn plan(
        old: Option<&'a Backend>,
        version: Arc<Version>,
        keys: &[&'a Key],
    ) -> Result<Option<Self>, Fault> {
        if !old.map_or(Ok(true), |old| old.version().differs_from(&version))? {
            return Ok(None);
        }
        let seats = old.map(|old| old.line.seats()).unwrap_or_default();
        let holdings = seats.iter().filter_map(|seat| Holding::of(seat, keys)).collect();
        Ok(Some(Self { old, version, holdings, admitted: None, paused: false }))
    }

    pub(crate) fn name(&self) -> &str {
        &self.version.entry.name
    }

    /// Readies the new workers while the old ones serve, unless there is no room for both.
    pub(crate) fn admit_beside_the_old(&mut self, trial: &Trial) -> Result<(), Fault> {
        match self.admit(trial, if self.holdings.is_empty() { Room::Make } else { Room::AsItIs }) {
            Err(fault) if fault.cause == Cause::OutOfMemory && !self.holdings.is_empty() => {
                log::info!("backend {}: draining before the swap: {fault}", self.name());
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Readies them after the old ones have ended, if that is still to do. Says whether it was.
    pub(crate) fn admit_after_draining(&mut self, trial: &Trial) -> Result<bool, Fault> {
        let Some(old) = self.old.filter(|_| self.admitted.is_none()) else { return Ok(false) };
        self.paused = true;
        old.line.pause(true);
        drain(&old.line.seats());
        self.admit(trial, Room::Make).map(|()| true)
    }

    fn admit(&mut self, trial: &Trial, room: Room) -> Result<(), Fault> {
        let new = Backend::new(&self.version);
        for (index, seat) in new.line.seats().iter().enumerate() {
            let slot = new.spare_slot(Some(index))?;
            trial.run(&slot)?;
            let on_same_device = self.holdings.iter().find(|holding| holding.devices == seat.share.devices);
            if let Some(holding) = on_same_device.or(self.holdings.get(index)) {
                holding.load(&slot, room)?;
            }
        }
        self.admitted = Some(new);
        Ok(())
    }

    /// Returns the backend that serves from now on. Call it after both ways to admit.
    pub(crate) fn commit(mut self) -> Backend {
        let new = self.admitted.take().expect("the new version was admitted");
        let Some(old) = self.old else { return new };
        let retired = old.line.reseat(new.line.seats());
        // Without a thread, each old worker ends on that of its last job.
        let _ = std::thread::Builder::new().name("drain".into()).spawn(move || drain(&retired));
        old.clone()
    }
}

impl Drop for Swap<'_> {
    /// After a failure the old version serves again, from the bytes that it was admitted with.
    fn drop(&mut self) {
        drop(self.admitted.take());
        if let Some(old) = self.old.filter(|_| self.paused) {
            old.line.pause(false);
        }
    }
}

/// Ends each worker once its calls have.
fn drain(seats: &[Arc<Seat>]) {
    for seat in seats {
        while !seat.is_idle() {
            std::thread::sleep(DRAIN_POLL);
        }
        seat.vacate();
    }
}

fn no_room(message: &str) -> Fault {
    Fault::new(Cause::OutOfMemory, message)
}

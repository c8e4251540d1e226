//! One backend of the config: a line of jobs, and a seat for each of its workers.
//!
//! The line belongs to the backend's name, and the seats to a version of its code and settings. So a
//! swap that replaces the seats moves every job that waits, and none that runs.

mod batch;
mod health;
mod line;
mod seat;
mod swap;
mod version;

pub(crate) use batch::Rider;
pub(crate) use line::{Turn, Wish};
pub(crate) use seat::Seat;
pub(crate) use swap::Swap;
pub(crate) use version::Version;

use crate::job::{Job, Wanted};
use crate::library::Code;
use crate::timeline::Timeline;
use crate::worker::{Room, Slot};
use crate::{
    BackendLoad, BackendReport, BackendStatus, Cause, Fault, JobOptions, Key, Multiplier, Priority, Stage,
    State, Usage,
};
use batch::Offer;
use line::{Line, Place};
use proofrack_formats::Witness;
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{Proof as Unblinded, now_ns};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Instant;

/// Clones are the same backend.
#[derive(Clone)]
pub(crate) struct Backend {
    name: String,
    line: Line,
}

impl Backend {
    pub(crate) fn new(version: &Arc<Version>) -> Self {
        let seats = version.shares().into_iter().map(|share| Arc::new(Seat::new(version, share))).collect();
        Self { name: version.entry.name.clone(), line: Line::new(seats) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> Arc<Version> {
        Arc::clone(&self.line.seats()[0].version)
    }

    /// Waits in line, and starts the worker if need be. A device that will not start leaves the others.
    fn place(&self, wish: Wish, witness: Option<&Witness>, wanted: Wanted<'_>) -> Result<Place<Slot>, Fault> {
        loop {
            let turn = match self.line.wait(wish, witness.map(Offer::of), wanted)? {
                Place::Own(turn) => turn,
                Place::Shared(ride) => return Ok(Place::Shared(ride)),
            };
            let start = || turn.seat().start().inspect(|_| self.line.advance());
            match turn.seat().live_worker().map_or_else(start, Ok) {
                Ok(worker) => return Slot::new(worker, turn).map(Place::Own),
                Err(_) if wish.seat.is_none() && self.can_start() => {}
                Err(fault) => return Err(fault),
            }
        }
    }

    fn slot(&self, wish: Wish, wanted: Wanted<'_>) -> Result<Slot, Fault> {
        match self.place(wish, None, wanted)? {
            Place::Own(slot) => Ok(slot),
            Place::Shared(_) => unreachable!("no witness was offered"),
        }
    }

    /// Whether any seat has not failed its last start.
    pub(crate) fn can_start(&self) -> bool {
        self.line.seats().iter().any(|seat| !seat.has_failed_to_start())
    }

    /// A slot for work that is no job.
    fn spare_slot(&self, seat: Option<usize>) -> Result<Slot, Fault> {
        self.slot(Wish { seat, arrival_ns: now_ns(), ..Wish::default() }, Wanted::default())
    }

    /// Has the plugin prove a job, and runs `meanwhile` on this thread while it does.
    pub(crate) fn prove<T>(
        &self,
        job: Job<'_>,
        wish: Wish,
        timeline: &mut Timeline,
        meanwhile: impl FnOnce() -> T,
    ) -> Result<(Unblinded, T, Arc<Seat>), Fault> {
        job.report(self.name(), Stage::Waiting);
        let slot =
            match timeline.time("wait for worker", |_| self.place(wish, Some(job.witness), job.wanted))? {
                Place::Own(slot) => slot,
                Place::Shared(ride) => {
                    job.report(self.name(), Stage::Proving);
                    let finish = |timeline: &mut Timeline| (meanwhile(), ride.finish(job.wanted, timeline));
                    let (done_meanwhile, unblinded) = timeline.time("prove", finish);
                    return Ok((unblinded?, done_meanwhile, ride.seat));
                }
            };
        match slot.run(job, Room::Make, timeline, |stage| job.report(self.name(), stage), meanwhile) {
            Ok((unblinded, done_meanwhile)) => Ok((unblinded, done_meanwhile, Arc::clone(slot.seat()))),
            Err(fault) => {
                // A death fails every job on the worker, and counts once.
                if job.wanted.check().is_ok() && (!fault.cause.ends_worker() || slot.claim_death()) {
                    slot.seat().failed(&fault);
                }
                Err(fault)
            }
        }
    }

    /// When the first rest ends, unless a seat is awake.
    pub(crate) fn rest_ends(&self) -> Option<Instant> {
        let rests: Vec<_> = self.line.seats().iter().map(|seat| seat.rest()).collect::<Option<_>>()?;
        rests.into_iter().filter(|(fault, _)| fault.cause == Cause::Resting).map(|(_, until)| until).min()
    }

    /// `None` unless a worker is ready.
    pub(crate) fn load(&self) -> Option<BackendLoad<'_>> {
        let mut load = BackendLoad { backend: &self.name, concurrency: 0, jobs: self.line.waiting() };
        for seat in
            self.line.seats().iter().filter(|seat| seat.rest().is_none() && seat.live_worker().is_some())
        {
            load.concurrency += seat.capacity() as usize;
            load.jobs += seat.taken.load(Relaxed) as usize;
        }
        (load.concurrency > 0 && !self.line.is_paused()).then_some(load)
    }

    pub(crate) fn has_lied(&self) -> bool {
        self.version().lied.load(Relaxed)
    }

    pub(crate) fn warm_up(&self) -> Result<(), Fault> {
        self.spare_slot(None).map(drop)
    }

    /// Does something on each seat that works, and fails only when it fails on all.
    fn on_each_seat<T>(&self, task: impl Fn(Slot) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let outcomes = (0..self.line.seats().len()).map(|seat| task(self.spare_slot(Some(seat))?));
        let (done, failed): (Vec<_>, Vec<_>) = outcomes.partition(Result::is_ok);
        if done.is_empty() { failed } else { done }.into_iter().collect()
    }

    pub(crate) fn concurrency(&self) -> Result<u32, Fault> {
        Ok(self.on_each_seat(|slot| Ok(slot.seat().capacity()))?.into_iter().sum())
    }

    pub(crate) fn usage(&self) -> Result<Usage, Fault> {
        Ok(self.on_each_seat(|slot| slot.usage())?.into_iter().reduce(Usage::plus).expect("one seat worked"))
    }

    pub(crate) fn multiplier(&self, curve: CurveKind) -> Result<Multiplier, Fault> {
        Multiplier::new(self.spare_slot(None)?, curve.id())
    }

    pub(crate) fn preload(&self, key: &Key, options: JobOptions<'_>) -> Result<(), Fault> {
        self.on_each_seat(|slot| slot.preload(key, options.priority, Room::Make).map(drop)).map(drop)
    }

    /// Loads a key on the seat that a job would get.
    pub(crate) fn prepare(&self, key: &Key, priority: Priority, wanted: Wanted<'_>) -> Result<(), Fault> {
        wanted.check().map_err(|reason| Fault::new(Cause::Failed, reason))?;
        let wish = Wish { key: Some(*key.id), priority, arrival_ns: now_ns(), ..Wish::default() };
        self.slot(wish, wanted)?.preload(key, priority, Room::Make).map(drop)
    }

    pub(crate) fn evict(&self, key: &Key) {
        for (index, seat) in self.line.seats().iter().enumerate().filter(|(_, seat)| seat.holds(*key.id)) {
            let wish = Wish { seat: Some(index), priority: Priority::High, ..Wish::default() };
            // A worker that is dead or resting has no key, or drops it once its owner has.
            if seat.live_worker().is_some() {
                let _ = self.slot(wish, Wanted::default()).and_then(|slot| slot.evict(key));
            }
        }
    }

    /// Restarts idle workers that have died, and frees keys that nobody owns, on threads of their own.
    pub(crate) fn tend(&self, threads: &mut Vec<JoinHandle<()>>) {
        for (index, seat) in self.line.seats().iter().enumerate() {
            let needs_care = seat.live_worker().is_none_or(|worker| worker.keys().has_abandoned());
            let turn = (needs_care && seat.rest().is_none()).then(|| self.line.take_idle(index)).flatten();
            let Some(turn) = turn else { continue };
            let name = self.name.clone();
            let care = move || {
                let is_news = !turn.seat().has_failed_to_start();
                match turn.seat().start().and_then(|worker| Slot::new(worker, turn)?.drop_abandoned_keys()) {
                    Err(fault) if is_news => log::warn!("backend {name}: {fault}"),
                    _ => {}
                }
            };
            // Without a thread, the next job does the same work.
            threads.extend(std::thread::Builder::new().name("tend".into()).spawn(care));
        }
    }

    pub(crate) fn inspect(&self) -> BackendReport {
        self.version().inspect()
    }

    pub(crate) fn status(&self, is_candidate: bool) -> BackendStatus {
        let seats = self.line.seats();
        let (version, workers) =
            (&seats[0].version, seats.iter().map(|seat| seat.status()).collect::<Vec<_>>());
        let state = match workers.iter().map(|worker| worker.state).min() {
            _ if is_candidate && version.lied.load(Relaxed) => State::Dropped,
            _ if self.line.is_paused() => State::Swapping,
            best => best.unwrap_or(State::Unusable),
        };
        BackendStatus {
            name: self.name.clone(),
            state,
            isolation: version.entry.isolation,
            library: version.known_code().and_then(Code::library).cloned(),
            built_in: matches!(version.known_code(), Some(Code::Builtin(_))),
            plugin: seats.iter().find_map(|seat| seat.live_worker()).map(|worker| worker.plugin().clone()),
            waiting: self.line.waiting(),
            workers,
        }
    }
}

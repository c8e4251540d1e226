//! A place for one worker, which outlives the processes that fill it.

use super::health::Health;
use super::version::{Share, Version};
use crate::worker::Worker;
use crate::{Cause, Fault, State, WorkerStatus, lock};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub(crate) struct Seat {
    pub(super) version: Arc<Version>,
    pub(super) share: Share,
    /// The turns that are out. It changes only under the lock of the backend's line.
    pub(super) taken: AtomicU32,
    /// The calls that the plugin takes at once: 1 until it has said.
    capacity: AtomicU32,
    starts: AtomicU32,
    /// Held during a start, which may be long, so that `worker` never is.
    starting: Mutex<()>,
    worker: Mutex<Option<Arc<Worker>>>,
    health: Mutex<Health>,
}

impl Seat {
    pub(super) fn new(version: &Arc<Version>, share: Share) -> Self {
        Self {
            version: Arc::clone(version),
            share,
            taken: AtomicU32::new(0),
            capacity: AtomicU32::new(1),
            starts: AtomicU32::new(0),
            starting: Mutex::default(),
            worker: Mutex::default(),
            health: Mutex::default(),
        }
    }

    pub(super) fn capacity(&self) -> u32 {
        self.capacity.load(Relaxed)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.taken.load(Relaxed) == 0
    }

    pub(super) fn holds(&self, key: u64) -> bool {
        lock(&self.worker).as_ref().is_some_and(|worker| worker.keys().holds(key))
    }

    pub(super) fn takes_batches(&self, key: u64) -> bool {
        lock(&self.worker).as_ref().is_some_and(|worker| worker.keys().takes_batches(key))
    }

    pub(super) fn live_worker(&self) -> Option<Arc<Worker>> {
        lock(&self.worker).clone().filter(|worker| worker.is_alive())
    }

    /// Why it takes no job now, and until when.
    pub(super) fn rest(&self) -> Option<(Fault, Instant)> {
        lock(&self.health).rest(Instant::now()).cloned()
    }

    pub(super) fn has_failed_to_start(&self) -> bool {
        lock(&self.health).start_problem().is_some()
    }

    /// A new worker, unless another thread has just started one, or failed to.
    pub(super) fn start(&self) -> Result<Arc<Worker>, Fault> {
        let _starting = lock(&self.starting);
        if let Some(worker) = self.live_worker() {
            return Ok(worker);
        }
        if let Some((fault, _)) = self.rest() {
            return Err(fault);
        }
        // The old process must give up its device's memory first.
        self.vacate();
        match self.version.start(&self.share).map(Arc::new) {
            Ok(worker) => {
                self.capacity.store(worker.concurrency(), Relaxed);
                self.starts.fetch_add(1, Relaxed);
                lock(&self.health).started();
                *lock(&self.worker) = Some(Arc::clone(&worker));
                Ok(worker)
            }
            Err(mut fault) => {
                // What has run before is worth waiting for: its device may only be slow to come back.
                if self.starts.load(Relaxed) > 0 {
                    fault = Fault::new(Cause::Resting, format_args!("it did not start again: {fault}"));
                }
                lock(&self.health).failed_to_start(&fault, Instant::now());
                Err(fault)
            }
        }
    }

    /// Ends the worker.
    pub(super) fn vacate(&self) {
        let worker = lock(&self.worker).take();
        worker.inspect(|worker| worker.end());
    }

    /// Notes a proof that verified.
    pub(crate) fn proved(&self) {
        lock(&self.health).proved();
    }

    /// Notes a failure. One that the job's key or size may explain is not held against the worker.
    pub(crate) fn failed(&self, fault: &Fault) {
        let lied = matches!(fault.cause, Cause::WrongProof | Cause::MalformedProof);
        self.version.lied.fetch_or(lied, Relaxed);
        if lied || fault.cause.ends_worker() || matches!(fault.cause, Cause::Failed | Cause::Unavailable) {
            lock(&self.health).failed(fault, Instant::now());
        }
    }

    pub(super) fn status(&self) -> WorkerStatus {
        let (worker, rest) = (self.live_worker(), self.rest());
        let start_problem = lock(&self.health).start_problem().cloned();
        let state = match (&start_problem, &rest, &worker) {
            (Some(_), ..) => State::Unusable,
            (_, Some(_), _) => State::Resting,
            (.., Some(_)) => State::Ready,
            (.., None) => State::Starting,
        };
        let left = |(_, until): &(_, Instant)| until.saturating_duration_since(Instant::now()).as_millis();
        WorkerStatus {
            state,
            devices: self.share.devices.clone(),
            pid: worker.as_ref().and_then(|worker| worker.pid()),
            starts: self.starts.load(Relaxed),
            running: self.taken.load(Relaxed),
            concurrency: self.capacity(),
            retry_in_ms: rest.as_ref().map(|rest| left(rest) as u64),
            problem: start_problem.or(rest.map(|(fault, _)| fault)),
            host_bytes: worker.as_ref().and_then(|worker| worker.host_bytes()),
            device_memory: worker.as_ref().and_then(|worker| worker.device_memory()),
            keys: worker.map(|worker| worker.keys().list()).unwrap_or_default(),
        }
    }
}

//! An open worker, and the slots through which jobs call it.

use super::Room;
use super::channel::Channel;
use super::link::{Deadline, Link};
use super::protocol::{Control, Reply, Request};
use super::residents::Residents;
use crate::backend::{Rider, Seat, Turn};
use crate::config::BackendEntry;
use crate::job::{Job, Wanted};
use crate::timeline::Timeline;
use crate::{Cause, DeviceMemory, Fault, Lane, PluginReport, Span, Stage, Usage, lock};
use proofrack_plugin_api::{Proof as Unblinded, now_ns};
use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Generous, for a plugin that compiles its kernels on first use.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(300);

/// Several times what one core needs for a row of the domain, to load or to prove.
const TIMEOUT_PER_ROW: Duration = Duration::from_micros(500);

const LEAST_PROVE_TIMEOUT: Duration = Duration::from_secs(60);

/// How often a job that is being proved looks whether it is still wanted. A reply wakes it at once.
pub(crate) const LOOK_UP_EVERY: Duration = Duration::from_millis(20);

/// How long a plugin that declares cancellation has to stop, before its worker is ended.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

/// How long any other has to finish. A short proof costs less than a new worker and its keys.
const TIME_TO_FINISH: Duration = Duration::from_millis(500);

pub(crate) struct Worker {
    link: Link,
    pub(super) entry: BackendEntry,
    plugin: PluginReport,
    can_stop: bool,
    slots: Vec<Channel>,
    /// The longest free first: a slot's thread goes on to unmap the witness after its reply.
    free: Mutex<VecDeque<usize>>,
    calls: AtomicU64,
    death_claimed: AtomicBool,
    pub(super) keys: Residents,
    /// Held to load or drop keys.
    pub(super) loading: Mutex<()>,
    device_memory: Mutex<Option<DeviceMemory>>,
}

fn by_size(log_domain: u32) -> Duration {
    TIMEOUT_PER_ROW.mul_f64((1u64 << log_domain) as f64)
}

impl Worker {
    pub(super) fn new(
        link: Link,
        entry: &BackendEntry,
        plugin: PluginReport,
        can_stop: bool,
        slots: Vec<Channel>,
    ) -> Self {
        Self {
            link,
            entry: entry.clone(),
            plugin,
            can_stop,
            free: Mutex::new((0..slots.len()).collect()),
            slots,
            calls: AtomicU64::new(1),
            death_claimed: AtomicBool::new(false),
            keys: Residents::default(),
            loading: Mutex::default(),
            device_memory: Mutex::default(),
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.link.is_alive()
    }

    pub(crate) fn end(&self) {
        self.link.end(None);
    }

    pub(crate) fn concurrency(&self) -> u32 {
        self.slots.len() as u32
    }

    pub(crate) fn plugin(&self) -> &PluginReport {
        &self.plugin
    }

    pub(crate) fn keys(&self) -> &Residents {
        &self.keys
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.link.pid
    }

    pub(crate) fn host_bytes(&self) -> Option<u64> {
        self.pid().map(|pid| Usage::of_process(pid).host_bytes)
    }

    /// As last measured.
    pub(crate) fn device_memory(&self) -> Option<DeviceMemory> {
        *lock(&self.device_memory)
    }

    pub(super) fn load_deadline(&self, task: &'static str, log_domain: u32) -> Deadline {
        Deadline::new(task, self.entry.load_timeout.unwrap_or(START_TIMEOUT + by_size(log_domain)))
    }
}

/// The right to make one call at a time.
pub(crate) struct Slot {
    pub(super) worker: Arc<Worker>,
    index: usize,
    turn: Turn,
}

impl Drop for Slot {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // A reply may be on its way, and the next job must not take it for its own.
            self.worker.link.garbled();
        }
        lock(&self.worker.free).push_back(self.index);
    }
}

impl Slot {
    /// There are no more turns than slots, unless a restarted plugin takes fewer calls than it did.
    pub(crate) fn new(worker: Arc<Worker>, turn: Turn) -> Result<Self, Fault> {
        let index = lock(&worker.free).pop_front();
        let index = index.ok_or_else(|| Fault::new(Cause::Failed, "it takes fewer calls than it did"))?;
        Ok(Self { worker, index, turn })
    }

    pub(super) fn parts(&self) -> (&Link, &Channel) {
        (&self.worker.link, &self.worker.slots[self.index])
    }

    pub(crate) fn seat(&self) -> &Arc<Seat> {
        self.turn.seat()
    }

    /// Whether this is the first to answer for the worker's death.
    pub(crate) fn claim_death(&self) -> bool {
        !self.worker.death_claimed.swap(true, Relaxed)
    }

    /// Asks the worker for its memory.
    pub(crate) fn usage(&self) -> Result<Usage, Fault> {
        let (link, channel) = self.parts();
        link.send(channel, &Request::Measure, &[])?;
        let deadline = Deadline::new("measure its memory", LEAST_PROVE_TIMEOUT);
        let Reply::Usage(usage) = link.receive(channel, deadline)?.0 else { return Err(link.garbled()) };
        *lock(&self.worker.device_memory) = usage.device;
        Ok(usage)
    }

    /// Has the plugin prove a job, after loading its key if need be, and runs `meanwhile` while it proves.
    /// Where the plugin takes batches, jobs that wait with the same key join the call.
    pub(crate) fn run<T>(
        &self,
        job: Job<'_>,
        room: Room,
        timeline: &mut Timeline,
        report: impl Fn(Stage),
        meanwhile: impl FnOnce() -> T,
    ) -> Result<(Unblinded, T), Fault> {
        let lease = self.lease(job.key, job.options.priority, room, timeline, &report)?;
        job.wanted.check().map_err(|reason| Fault::new(Cause::Failed, reason))?;
        report(Stage::Proving);
        let riders = self.turn.take_riders(lease.batch_size - 1);
        timeline.time("prove", |timeline| {
            let answer = self.prove(job, &riders, meanwhile);
            let (mut proofs, spans, done_meanwhile) =
                answer.inspect_err(|fault| riders.iter().for_each(|rider| rider.fail(fault)))?;
            riders
                .iter()
                .zip(proofs.drain(1..))
                .for_each(|(rider, proof)| rider.deliver(proof, spans.clone()));
            timeline.extend(spans);
            Ok((proofs.remove(0), done_meanwhile))
        })
    }

    /// Returns the job's proof, and then each rider's.
    fn prove<T>(
        &self,
        job: Job<'_>,
        riders: &[Rider],
        meanwhile: impl FnOnce() -> T,
    ) -> Result<(Vec<Unblinded>, Vec<Span>, T), Fault> {
        let own = (job.witness.sizes(), job.witness.memory().as_fd());
        let (sizes, memories): (Vec<_>, Vec<_>) =
            [own].into_iter().chain(riders.iter().map(Rider::witness)).unzip();
        let timeout =
            self.worker.entry.prove_timeout.unwrap_or(LEAST_PROVE_TIMEOUT + by_size(job.key.log_domain()));
        let deadline = Deadline::new("prove", timeout.saturating_mul(memories.len() as u32));
        let ((link, channel), call) = (self.parts(), self.worker.calls.fetch_add(1, Relaxed));
        let request = Request::Prove { call, key: *job.key.id, priority: job.options.priority, sizes };
        let sent_ns = now_ns();
        link.send(channel, &request, &memories)?;
        let done_meanwhile = meanwhile();
        if !self.stays_wanted(job.wanted, riders, deadline) {
            self.stop(call)?;
        }
        match link.receive(channel, deadline)?.0 {
            Reply::Proved { proofs, called_ns, returned_ns, mut spans } if proofs.len() == memories.len() => {
                let passage = |name: &str, start_ns, end_ns| Span {
                    name: name.into(),
                    lane: Lane::Cpu,
                    start_ns,
                    end_ns,
                };
                spans.extend([
                    passage("hand over", sent_ns, called_ns),
                    passage("hand back", returned_ns, now_ns()),
                ]);
                Ok((
                    proofs.into_iter().map(|[a, b, c]| Unblinded { a, b, c }).collect(),
                    spans,
                    done_meanwhile,
                ))
            }
            _ => Err(link.garbled()),
        }
    }

    /// Waits until a reply has come or is overdue, or every job in the call is given up.
    fn stays_wanted(&self, wanted: Wanted<'_>, riders: &[Rider], deadline: Deadline) -> bool {
        let channel = self.parts().1;
        while wanted.can_end() && !deadline.has_passed() && !channel.speaks_by(Instant::now() + LOOK_UP_EVERY)
        {
            if wanted.check().is_err() && riders.iter().all(Rider::is_given_up) {
                return false;
            }
        }
        true
    }

    fn stop(&self, call: u64) -> Result<(), Fault> {
        let (link, channel) = self.parts();
        link.send(&link.control, &Control::Stop { slot: self.index, call }, &[])?;
        if channel
            .speaks_by(Instant::now() + if self.worker.can_stop { TIME_TO_STOP } else { TIME_TO_FINISH })
        {
            return Ok(());
        }
        let fault = Fault::new(Cause::Timeout, "a job was given up, and the plugin did not stop");
        self.claim_death();
        link.end(Some(&fault));
        Err(fault)
    }
}

//! An open worker, and the slots through which jobs call it.

use super::channel::Channel;
use super::connection::{Connection, ReplyDeadline};
use super::load_lock::LoadLock;
use super::protocol::{ControlRequest, Reply, SlotRequest};
use super::proving::RunningProofs;
use super::residency::KeyResidency;
use crate::config::BackendEntry;
use crate::{Cause, DeviceMemory, Fault, Key, Lane, PluginReport, Priority, Span, Usage};
use parking_lot::Mutex;
use proofrack_formats::WitnessSizes;
use proofrack_plugin_api::{Proof as Unblinded, now_ns};
use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Generous, for a plugin that compiles its kernels on first use.
pub(super) const START_TIMEOUT: Duration = Duration::from_secs(300);

/// Several times what one core needs for a row of the domain, to load or to prove.
const TIMEOUT_PER_ROW: Duration = Duration::from_micros(500);

const MEASURE_TIMEOUT: Duration = Duration::from_secs(60);

/// How often a proof that nothing can cancel has its time counted.
const CLOCK_TICK: Duration = Duration::from_secs(1);

/// How often a job that is being proved checks whether it has been given up. A reply wakes it at once.
pub(crate) const CANCELLATION_POLL: Duration = Duration::from_millis(20);

/// How long a plugin that declares cancellation has to stop, before its worker is ended.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

/// How long any other has to finish. A short proof costs less than a new worker and its keys.
const TIME_TO_FINISH: Duration = Duration::from_millis(500);

/// A call's proofs, with none for a witness that was skipped.
type Proofs = Vec<Option<Unblinded>>;

pub(crate) struct Worker {
    connection: Connection,
    pub(super) entry: BackendEntry,
    pub(crate) plugin: PluginReport,
    pub(crate) summary: Option<String>,
    can_stop: bool,
    slots: Vec<Channel>,
    /// The longest free first: a slot's thread goes on to unmap the witness after its reply.
    free: Mutex<VecDeque<usize>>,
    calls: AtomicU64,
    proofs: RunningProofs,
    death_claimed: AtomicBool,
    pub(crate) keys: KeyResidency,
    pub(super) loading: LoadLock,
    /// Whether the plugin is loading one. `loading` is also held to wait for a key's proofs to end.
    pub(super) is_loading: AtomicBool,
    device_memory: Mutex<Option<DeviceMemory>>,
}

pub(crate) fn timeout_for_domain(log_domain: u32) -> Duration {
    TIMEOUT_PER_ROW.mul_f64((1u64 << log_domain) as f64)
}

impl Worker {
    pub(super) fn new(
        connection: Connection,
        entry: &BackendEntry,
        plugin: PluginReport,
        summary: Option<String>,
        can_stop: bool,
        slots: Vec<Channel>,
    ) -> Self {
        Self {
            connection,
            entry: entry.clone(),
            plugin,
            summary,
            can_stop,
            free: Mutex::new((0..slots.len()).collect()),
            slots,
            calls: AtomicU64::new(1),
            proofs: RunningProofs::default(),
            death_claimed: AtomicBool::new(false),
            keys: KeyResidency::default(),
            loading: LoadLock::default(),
            is_loading: AtomicBool::new(false),
            device_memory: Mutex::default(),
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.connection.is_alive()
    }

    pub(crate) fn end(&self) {
        self.connection.end(None);
    }

    /// The calls that it takes at once from jobs of one priority.
    pub(crate) fn concurrency(&self) -> u32 {
        self.plugin.concurrency.min(self.slots())
    }

    /// The calls that it takes at once in all. That is more if the plugin lets urgent ones go ahead.
    pub(crate) fn slots(&self) -> u32 {
        self.slots.len() as u32
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.connection.pid
    }

    pub(crate) fn host_bytes(&self) -> Option<u64> {
        self.pid().map(|pid| Usage::of_process(pid).host_bytes)
    }

    /// As last measured.
    pub(crate) fn device_memory(&self) -> Option<DeviceMemory> {
        *self.device_memory.lock()
    }

    pub(super) fn load_deadline(&self, task: &'static str, log_domain: u32) -> ReplyDeadline {
        ReplyDeadline::new(
            task,
            self.entry.load_timeout.unwrap_or(START_TIMEOUT + timeout_for_domain(log_domain)),
        )
    }
}

/// One of a worker's sockets, which carries one call at a time.
pub(crate) struct Slot {
    pub(super) worker: Arc<Worker>,
    index: usize,
}

impl Drop for Slot {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // A reply may be on its way, and the next job must not take it for its own.
            self.worker.connection.garbled();
        }
        self.worker.free.lock().push_back(self.index);
    }
}

impl Slot {
    /// The queue gives no more permits than there are slots, unless a restarted plugin takes fewer calls than it did.
    pub(crate) fn take(worker: Arc<Worker>) -> Result<Self, Fault> {
        let index = worker.free.lock().pop_front();
        let index = index.ok_or_else(|| Fault::new(Cause::Failed, "it takes fewer calls than it did"))?;
        Ok(Self { worker, index })
    }

    pub(super) fn parts(&self) -> (&Connection, &Channel) {
        (&self.worker.connection, &self.worker.slots[self.index])
    }

    /// True for the first caller only, so that a death which fails several jobs is counted once.
    pub(crate) fn claim_death(&self) -> bool {
        !self.worker.death_claimed.swap(true, Relaxed)
    }

    /// Asks the worker for its memory.
    pub(crate) fn usage(&self) -> Result<Usage, Fault> {
        let (connection, channel) = self.parts();
        connection.send(channel, &SlotRequest::Measure, &[])?;
        let deadline = ReplyDeadline::new(
            "measure its memory",
            self.worker.entry.load_timeout.unwrap_or(MEASURE_TIMEOUT),
        );
        let Reply::Usage(usage) = connection.receive(channel, deadline)?.0 else {
            return Err(connection.garbled());
        };
        *self.worker.device_memory.lock() = usage.device;
        Ok(usage)
    }

    /// Has the plugin prove witnesses with a key that it has loaded, and runs `meanwhile` while it does. A
    /// witness is skipped once `is_given_up` holds for its index, and the call is stopped once it holds for all.
    /// Returns the proofs in order, with none for those skipped, and the call's spans.
    pub(crate) fn prove<T>(
        &self,
        key: &Key,
        priority: Priority,
        timeout: Duration,
        witnesses: Vec<(WitnessSizes, BorrowedFd<'_>)>,
        is_given_up: Option<&dyn Fn(usize) -> bool>,
        meanwhile: impl FnOnce() -> T,
    ) -> Result<(Proofs, Vec<Span>, T), Fault> {
        let (connection, channel) = self.parts();
        let (sizes, memories): (Vec<_>, Vec<_>) = witnesses.into_iter().unzip();
        let mut clock = self.worker.proofs.start(priority, timeout);
        let (call, mut skipped) = (self.next_call(), vec![false; memories.len()]);
        let sent_ns = now_ns();
        connection.send(channel, &SlotRequest::Prove { call, key: key.id, priority, sizes }, &memories)?;
        let done_meanwhile = meanwhile();
        let tick = if is_given_up.is_some() { CANCELLATION_POLL } else { CLOCK_TICK }.min(timeout / 4);
        while !channel.is_readable_by(Instant::now() + tick) {
            for (index, is_skipped) in skipped.iter_mut().enumerate() {
                if !*is_skipped && is_given_up.is_some_and(|is_given_up| is_given_up(index)) {
                    *is_skipped = true;
                    self.ask_to_stop(call, Some(index))?;
                }
            }
            if !skipped.contains(&false) {
                self.stop(call)?;
            } else if clock.left().is_zero() {
                return Err(connection.timed_out("prove", timeout));
            }
            clock.count(tick, self.worker.is_loading.load(Relaxed));
        }
        match connection.receive(channel, ReplyDeadline::new("prove", timeout))?.0 {
            Reply::Proved { proofs, called_ns, returned_ns, mut spans } if proofs.len() == memories.len() => {
                let span = |name: &str, start_ns, end_ns| Span {
                    name: name.into(),
                    lane: Lane::Cpu,
                    start_ns,
                    end_ns,
                };
                spans.extend([
                    span("hand over", sent_ns, called_ns),
                    span("hand back", returned_ns, now_ns()),
                ]);
                let wanted =
                    |([a, b, c], is_skipped): ([_; 3], bool)| (!is_skipped).then_some(Unblinded { a, b, c });
                let proofs = proofs.into_iter().zip(skipped).map(wanted).collect();
                Ok((proofs, spans, done_meanwhile))
            }
            _ => Err(connection.garbled()),
        }
    }

    /// A number by which a call can be stopped.
    pub(super) fn next_call(&self) -> u64 {
        self.worker.calls.fetch_add(1, Relaxed)
    }

    /// Asks the plugin to stop a call, or to skip one of its witnesses.
    pub(super) fn ask_to_stop(&self, call: u64, witness: Option<usize>) -> Result<(), Fault> {
        let connection = &self.worker.connection;
        connection.send(&connection.control, &ControlRequest::Stop { slot: self.index, call, witness }, &[])
    }

    /// Returns once the call's reply has come, or else ends the worker.
    fn stop(&self, call: u64) -> Result<(), Fault> {
        let (connection, channel) = self.parts();
        self.ask_to_stop(call, None)?;
        if channel
            .is_readable_by(Instant::now() + if self.worker.can_stop { TIME_TO_STOP } else { TIME_TO_FINISH })
        {
            return Ok(());
        }
        self.claim_death();
        Err(connection.end_for(Fault::new(Cause::Timeout, "a job was given up, and the plugin did not stop")))
    }
}

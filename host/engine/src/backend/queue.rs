//! The queue for a backend's workers: the most urgent job first, and then the oldest.
//!
//! It has no dispatcher thread. Whoever returns a permit hands it to the next waiter, so a job that finds a
//! worker free never sleeps, and one that waits is woken once.

use super::WorkerSupervisor;
use super::batch::{BatchCandidate, BatchMember, BatchResult};
use crate::{Cause, Fault, Priority, Request};
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::Instant;

/// What a job needs of a worker.
#[derive(Clone, Copy, Default)]
pub(crate) struct PermitRequest {
    pub(crate) priority: Priority,
    /// When its job came to the engine, so that it keeps its age when it falls back.
    pub(crate) arrival_ns: u64,
    /// A worker that holds this key is preferred.
    pub(crate) key: Option<u64>,
    /// The index of the only worker that will do.
    pub(crate) worker: Option<usize>,
    /// Whether nothing else may run on the worker meanwhile.
    pub(crate) exclusive: bool,
    /// Whether it should go to another backend rather than wait for a swap.
    pub(crate) may_fall_back: bool,
}

/// Some of the calls that a worker takes at once.
struct Grant {
    worker: Arc<WorkerSupervisor>,
    calls: u32,
}

/// How a wait ends: with a call of the waiter's own, or with a place in another job's batch.
pub(super) enum Dequeued<T> {
    Own(T),
    InBatch(BatchResult),
}

type Answer = Result<Dequeued<Grant>, Fault>;

struct Waiter {
    request: PermitRequest,
    candidate: Option<BatchCandidate>,
    thread: Thread,
    answer: Arc<Mutex<Option<Answer>>>,
}

impl Waiter {
    fn wake(&self, answer: Answer) {
        *self.answer.lock() = Some(answer);
        self.thread.unpark();
    }
}

#[derive(Default)]
struct State {
    workers: Vec<Arc<WorkerSupervisor>>,
    /// By priority, then by arrival, then by `waits` to break a tie.
    waiting: BTreeMap<(Reverse<Priority>, u64, u64), Waiter>,
    waits: u64,
    paused: bool,
    /// When a worker's backoff next ends. No permit is returned then, so the waiters wake to dispatch.
    backoff_end: Option<Instant>,
}

/// Clones are the same queue.
#[derive(Clone)]
pub(super) struct JobQueue(Arc<Mutex<State>>);

/// The right to make calls on a worker, one at a time.
pub(super) struct Permit {
    queue: JobQueue,
    grant: Grant,
    request: PermitRequest,
}

impl Permit {
    pub(super) fn worker(&self) -> &Arc<WorkerSupervisor> {
        &self.grant.worker
    }

    /// Takes jobs of the same key and priority out of the queue, oldest first, and leaves other workers their
    /// share. It takes none while a more urgent job waits.
    pub(super) fn take_batch(&self, most: usize) -> Vec<BatchMember> {
        if most == 0 || self.request.exclusive {
            return Vec::new();
        }
        let mut state = self.queue.0.lock();
        // After a swap, those who wait are for the new version.
        let is_retired = state.paused || !state.workers.iter().any(|it| Arc::ptr_eq(it, self.worker()));
        let first = state.waiting.first_key_value().map(|(_, waiter)| waiter.request.priority);
        if is_retired || first > Some(self.request.priority) {
            return Vec::new();
        }
        let fits = |waiter: &Waiter| {
            let PermitRequest { key, priority, exclusive, .. } = waiter.request;
            waiter.candidate.is_some()
                && !exclusive
                && (key, priority) == (self.request.key, self.request.priority)
        };
        let mut ranks: Vec<_> =
            state.waiting.iter().filter(|(_, it)| fits(it)).map(|(rank, _)| *rank).collect();
        ranks.truncate(most.min(ranks.len() / state.workers.len()));
        let take = |rank| {
            let mut waiter = state.waiting.remove(rank)?;
            let (member, result) = waiter.candidate.take()?.join(self.worker());
            waiter.wake(Ok(Dequeued::InBatch(result)));
            Some(member)
        };
        let members = ranks.iter().filter_map(take).collect();
        state.dispatch();
        members
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.queue.0.lock();
        self.grant.worker.calls_granted.fetch_sub(self.grant.calls, Relaxed);
        state.dispatch();
    }
}

impl JobQueue {
    pub(super) fn new(workers: Vec<Arc<WorkerSupervisor>>) -> Self {
        Self(Arc::new(Mutex::new(State { workers, ..State::default() })))
    }

    pub(super) fn workers(&self) -> Vec<Arc<WorkerSupervisor>> {
        self.0.lock().workers.clone()
    }

    pub(super) fn waiting(&self) -> usize {
        self.0.lock().waiting.len()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.0.lock().paused
    }

    /// Fails when every worker is backing off, or the job is given up. Only a candidate can end in a batch.
    pub(super) fn wait(
        &self,
        request: PermitRequest,
        candidate: Option<BatchCandidate>,
        job: Request<'_>,
    ) -> Result<Dequeued<Permit>, Fault> {
        let answer = Arc::<Mutex<Option<Answer>>>::default();
        let mut state = self.0.lock();
        state.waits += 1;
        let rank = (Reverse(request.priority), request.arrival_ns, state.waits);
        state.waiting.insert(
            rank,
            Waiter { request, candidate, thread: std::thread::current(), answer: answer.clone() },
        );
        // Each round holds the lock, under which alone a waiter is answered.
        while state.waiting.contains_key(&rank) {
            let given_up = job.check().inspect_err(|_| drop(state.waiting.remove(&rank)));
            state.dispatch();
            given_up.map_err(|reason| Fault::new(Cause::Failed, reason))?;
            if state.waiting.contains_key(&rank) {
                let until = state.backoff_end;
                parking_lot::MutexGuard::unlocked(&mut state, || job.park(until));
            }
        }
        let answer = answer.lock().take().expect("a waiter leaves the queue with an answer");
        Ok(match answer? {
            Dequeued::Own(grant) => Dequeued::Own(Permit { queue: self.clone(), grant, request }),
            Dequeued::InBatch(result) => Dequeued::InBatch(result),
        })
    }

    /// A permit for a worker that has nothing else to do, without waiting.
    pub(super) fn take_idle(&self, index: usize) -> Option<Permit> {
        let state = self.0.lock();
        let worker = Arc::clone(state.workers.get(index).filter(|it| !state.paused && it.is_idle())?);
        worker.calls_granted.fetch_add(1, Relaxed);
        Some(Permit {
            queue: self.clone(),
            grant: Grant { worker, calls: 1 },
            request: PermitRequest::default(),
        })
    }

    /// Call it when a worker may have room that no returned permit has made.
    pub(super) fn dispatch(&self) {
        self.0.lock().dispatch();
    }

    /// A paused queue gives no permits.
    pub(super) fn pause(&self, paused: bool) {
        let mut state = self.0.lock();
        state.paused = paused;
        state.dispatch();
    }

    /// Gives all further permits on other workers, also to those who already wait. Returns the old workers.
    pub(super) fn replace_workers(&self, workers: Vec<Arc<WorkerSupervisor>>) -> Vec<Arc<WorkerSupervisor>> {
        let mut state = self.0.lock();
        let old = std::mem::replace(&mut state.workers, workers);
        state.paused = false;
        state.dispatch();
        old
    }
}

impl State {
    /// Answers the waiters in order, as far as there is room.
    fn dispatch(&mut self) {
        // Read first, so that a backoff which ends during this call still wakes the waiters.
        let backoff_end = self.workers.iter().filter_map(|worker| Some(worker.backoff()?.1)).min();
        let mut answered = Vec::new();
        for (rank, waiter) in &self.waiting {
            match self.grant(waiter.request) {
                Some(answer) => {
                    waiter.wake(answer.map(Dequeued::Own));
                    answered.push(*rank);
                }
                // Those behind may be able to fall back, or to use another worker.
                None if self.paused || waiter.request.worker.is_some() => {}
                None => break,
            }
        }
        answered.iter().for_each(|rank| drop(self.waiting.remove(rank)));
        if std::mem::replace(&mut self.backoff_end, backoff_end) != backoff_end {
            self.waiting.values().for_each(|waiter| waiter.thread.unpark());
        }
    }

    /// `None` means that the request must wait.
    fn grant(&self, request: PermitRequest) -> Option<Result<Grant, Fault>> {
        if self.paused {
            let message = "it is being swapped, and its device has no room for both versions";
            return request.may_fall_back.then(|| Err(Fault::new(Cause::Resting, message)));
        }
        // A swap may have left fewer workers.
        let workers = request
            .worker
            .map_or(&self.workers[..], |index| &self.workers[index % self.workers.len()..][..1]);
        let (mut usable, mut backoffs) = (Vec::new(), Vec::new());
        for worker in workers {
            match worker.backoff() {
                Some((fault, _)) => backoffs.push(fault),
                None => usable.push(worker),
            }
        }
        if usable.is_empty() {
            // A job comes back to a worker that is resting, and not to one that has never started.
            return backoffs.into_iter().max_by_key(|fault| fault.cause == Cause::Resting).map(Err);
        }
        let calls = |worker: &WorkerSupervisor| {
            // A batch takes the whole worker: a job that got a second call would miss the next batch.
            let takes_all = request.exclusive || request.key.is_some_and(|key| worker.takes_batches(key));
            if takes_all { worker.capacity() } else { 1 }
        };
        let lacks_key = |worker: &WorkerSupervisor| {
            workers.len() > 1 && !request.key.is_some_and(|key| worker.holds(key))
        };
        let (worker, calls) = usable
            .into_iter()
            .map(|worker| (worker, calls(worker)))
            .filter(|(worker, calls)| worker.calls_granted.load(Relaxed) + calls <= worker.capacity())
            .min_by_key(|(worker, _)| (lacks_key(worker), worker.calls_granted.load(Relaxed)))?;
        worker.calls_granted.fetch_add(calls, Relaxed);
        Some(Ok(Grant { worker: Arc::clone(worker), calls }))
    }
}

#[cfg(test)]
mod tests;

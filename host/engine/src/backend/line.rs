//! The line for a backend's workers: the most urgent job first, and then the oldest.
//!
//! No thread runs the line. Whoever frees a turn hands it to the next in line, so a job that finds a
//! worker free never sleeps, and one that waits is woken once.

use super::batch::{Offer, Ride, Rider};
use super::seat::Seat;
use crate::job::Wanted;
use crate::{Cause, Fault, Priority, lock};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::Thread;

/// What a turn is asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wish {
    pub(crate) priority: Priority,
    /// When its job came to the engine, so that it keeps its age when it falls back.
    pub(crate) arrival_ns: u64,
    /// The key that the worker had best hold.
    pub(crate) key: Option<u64>,
    /// The only seat that will do.
    pub(crate) seat: Option<usize>,
    /// Whether nothing else may run on the worker meanwhile.
    pub(crate) alone: bool,
    /// Whether it had better go elsewhere than wait for a swap.
    pub(crate) may_fall_back: bool,
}

/// A seat, and how many of its turns were taken.
type Grant = (Arc<Seat>, u32);

/// How a wait ends: with something of the waiter's own, or in another job's call.
pub(super) enum Place<T> {
    Own(T),
    Shared(Ride),
}

type Answer = Arc<Mutex<Option<Result<Place<Grant>, Fault>>>>;

struct Waiter {
    wish: Wish,
    offer: Option<Offer>,
    thread: Thread,
    answer: Answer,
}

impl Waiter {
    fn wake(&self, answer: Result<Place<Grant>, Fault>) {
        *lock(&self.answer) = Some(answer);
        self.thread.unpark();
    }
}

struct Queue {
    seats: Vec<Arc<Seat>>,
    waiting: BTreeMap<(Reverse<Priority>, u64, u64), Waiter>,
    tickets: u64,
    paused: bool,
}

/// Clones are the same line.
#[derive(Clone)]
pub(super) struct Line(Arc<Mutex<Queue>>);

/// The right to make calls on a seat's worker, one at a time.
pub(crate) struct Turn {
    line: Line,
    grant: Grant,
    wish: Wish,
}

impl Turn {
    pub(crate) fn seat(&self) -> &Arc<Seat> {
        &self.grant.0
    }

    /// Takes jobs of the same key and priority out of the line, oldest first, and leaves other seats their share.
    /// It takes none while a more urgent job waits.
    pub(crate) fn take_riders(&self, most: usize) -> Vec<Rider> {
        if most == 0 || self.wish.alone {
            return Vec::new();
        }
        let mut queue = lock(&self.line.0);
        // After a swap, those who wait are for the new version.
        if queue.paused || !queue.seats.iter().any(|seat| Arc::ptr_eq(seat, self.seat())) {
            return Vec::new();
        }
        if queue.waiting.first_key_value().is_some_and(|(_, first)| first.wish.priority > self.wish.priority)
        {
            return Vec::new();
        }
        let fits = |waiter: &Waiter| {
            let Wish { key, priority, alone, .. } = waiter.wish;
            waiter.offer.is_some() && !alone && (key, priority) == (self.wish.key, self.wish.priority)
        };
        let mut ranks: Vec<_> =
            queue.waiting.iter().filter(|(_, waiter)| fits(waiter)).map(|(rank, _)| *rank).collect();
        ranks.truncate(most.min(ranks.len() / queue.seats.len()));
        let take = |rank| {
            let mut waiter = queue.waiting.remove(rank)?;
            let (rider, ride) = waiter.offer.take()?.accept(self.seat());
            waiter.wake(Ok(Place::Shared(ride)));
            Some(rider)
        };
        let riders = ranks.iter().filter_map(take).collect();
        queue.advance();
        riders
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let ((seat, turns), mut queue) = (&self.grant, lock(&self.line.0));
        seat.taken.fetch_sub(*turns, Relaxed);
        queue.advance();
    }
}

impl Line {
    pub(super) fn new(seats: Vec<Arc<Seat>>) -> Self {
        Self(Arc::new(Mutex::new(Queue { seats, waiting: BTreeMap::new(), tickets: 0, paused: false })))
    }

    pub(super) fn seats(&self) -> Vec<Arc<Seat>> {
        lock(&self.0).seats.clone()
    }

    pub(super) fn waiting(&self) -> usize {
        lock(&self.0).waiting.len()
    }

    pub(super) fn is_paused(&self) -> bool {
        lock(&self.0).paused
    }

    /// Fails when every seat rests, or the job is no longer wanted. Only an offer can get a shared place.
    pub(super) fn wait(
        &self,
        wish: Wish,
        offer: Option<Offer>,
        wanted: Wanted<'_>,
    ) -> Result<Place<Turn>, Fault> {
        let (answer, mut queue) = (Answer::default(), lock(&self.0));
        queue.tickets += 1;
        let rank = (Reverse(wish.priority), wish.arrival_ns, queue.tickets);
        queue
            .waiting
            .insert(rank, Waiter { wish, offer, thread: std::thread::current(), answer: answer.clone() });
        queue.advance();
        drop(queue);
        loop {
            if let Some(answer) = lock(&answer).take() {
                return Ok(match answer? {
                    Place::Own(grant) => Place::Own(Turn { line: self.clone(), grant, wish }),
                    Place::Shared(ride) => Place::Shared(ride),
                });
            }
            match wanted.check() {
                Ok(()) => wanted.park(None),
                Err(reason) => {
                    let mut queue = lock(&self.0);
                    if queue.waiting.remove(&rank).is_some() {
                        queue.advance();
                        return Err(Fault::new(Cause::Failed, reason));
                    }
                }
            }
        }
    }

    /// A turn on a seat that has nothing else to do, without waiting.
    pub(super) fn take_idle(&self, index: usize) -> Option<Turn> {
        let queue = lock(&self.0);
        let seat = queue.seats.get(index).filter(|seat| !queue.paused && seat.is_idle())?;
        seat.taken.fetch_add(1, Relaxed);
        Some(Turn { line: self.clone(), grant: (Arc::clone(seat), 1), wish: Wish::default() })
    }

    /// Call it when a seat may have room that no turn's end has made.
    pub(super) fn advance(&self) {
        lock(&self.0).advance();
    }

    /// A paused line gives no turns.
    pub(super) fn pause(&self, paused: bool) {
        let mut queue = lock(&self.0);
        queue.paused = paused;
        queue.advance();
    }

    /// Gives all further turns on other seats, also to those who already wait. Returns the old ones.
    pub(super) fn reseat(&self, seats: Vec<Arc<Seat>>) -> Vec<Arc<Seat>> {
        let mut queue = lock(&self.0);
        let old = std::mem::replace(&mut queue.seats, seats);
        queue.paused = false;
        queue.advance();
        old
    }
}

impl Queue {
    fn advance(&mut self) {
        let mut answered = Vec::new();
        for (rank, waiter) in &self.waiting {
            match self.answer(waiter.wish) {
                Some(answer) => {
                    waiter.wake(answer.map(Place::Own));
                    answered.push(*rank);
                }
                // Those behind may be able to go elsewhere, or to use another seat.
                None if self.paused || waiter.wish.seat.is_some() => {}
                None => break,
            }
        }
        answered.iter().for_each(|rank| drop(self.waiting.remove(rank)));
    }

    /// `None` means that it must wait.
    fn answer(&self, wish: Wish) -> Option<Result<Grant, Fault>> {
        if self.paused {
            let message = "it is being swapped, and its device has no room for both versions";
            return wish.may_fall_back.then(|| Err(Fault::new(Cause::Resting, message)));
        }
        // A swap may have left fewer seats.
        let seats = wish.seat.map_or(&self.seats[..], |index| &self.seats[index % self.seats.len()..][..1]);
        let (mut awake, mut rests) = (Vec::new(), Vec::new());
        for seat in seats {
            match seat.rest() {
                Some((fault, _)) => rests.push(fault),
                None => awake.push(seat),
            }
        }
        if awake.is_empty() {
            // A rest is worth waiting for, and a failed start is not.
            return rests.into_iter().max_by_key(|fault| fault.cause == Cause::Resting).map(Err);
        }
        // A job with a second call of its own would miss the next batch.
        let takes_all = |seat: &Seat| wish.alone || wish.key.is_some_and(|key| seat.takes_batches(key));
        let turns = |seat: &Seat| if takes_all(seat) { seat.capacity() } else { 1 };
        let lacks_key = |seat: &Seat| seats.len() > 1 && !wish.key.is_some_and(|key| seat.holds(key));
        let free = awake.into_iter().map(|seat| (seat, turns(seat)));
        let free = free.filter(|(seat, turns)| seat.taken.load(Relaxed) + turns <= seat.capacity());
        let (seat, turns) = free.min_by_key(|(seat, _)| (lacks_key(seat), seat.taken.load(Relaxed)))?;
        seat.taken.fetch_add(turns, Relaxed);
        Some(Ok((Arc::clone(seat), turns)))
    }
}

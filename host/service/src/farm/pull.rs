//! How a node learns of jobs, and pulls them while it has room.

use super::consumers::Consumers;
use super::delivery::{Delivery, Room};
use super::key_list::NamedKey;
use super::lanes::Lanes;
use super::node::{Membership, Node};
use super::streams::{Farm, Lane};
use crate::InputKind;
use async_nats::Subscriber;
use futures_util::StreamExt;
use parking_lot::Mutex;
use proofrack_engine::{Priority, Request};
use proofrack_prover::{Key, NamedKeys};
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

/// How soon a node with jobs waiting sees room that a local job, a backend's start or a reload has made.
const ROOM_POLL: Duration = Duration::from_millis(50);

/// How soon a node finds a job whose wakeup was lost.
const SCAN_EVERY: Duration = Duration::from_millis(500);

/// Scans are further apart by this much for each lane that holds jobs, which bounds the bytes that they take.
const SCAN_PAUSE_PER_LANE: Duration = Duration::from_millis(2);

/// Counts one of the farm's jobs against a backend's room, until it has its proof.
pub(super) struct BackendShare {
    node: Arc<Node>,
    backend: String,
}

impl Drop for BackendShare {
    fn drop(&mut self) {
        self.node.jobs_by_backend.lock().entry(self.backend.clone()).and_modify(|taken| *taken -= 1);
        self.node.may_pull.notify_one();
    }
}

/// Finds the prover's keys by digest, and is built again only after they have changed.
#[derive(Default)]
struct KeyIndex {
    built_from: Option<Weak<[NamedKey]>>,
    /// One key may have several names, each with routes of its own.
    positions: HashMap<String, Vec<usize>>,
}

impl KeyIndex {
    fn update(&mut self, keys: &NamedKeys) {
        if self.built_from.as_ref().is_some_and(|old| old.ptr_eq(&Arc::downgrade(keys))) {
            return;
        }
        *self = Self { built_from: Some(Arc::downgrade(keys)), positions: HashMap::new() };
        for (position, (_, key)) in keys.iter().enumerate() {
            self.positions.entry(hex::encode(key.digest())).or_default().push(position);
        }
    }
}

/// A lane whose jobs the node could start now.
struct OpenLane {
    lane: Lane,
    named_key: NamedKey,
    backend: String,
}

impl Node {
    /// Returns only if the connection has closed for good.
    pub(super) async fn receive_wakeups(&self, mut wakeups: Subscriber, lanes: &Mutex<Lanes>) {
        while let Some(wakeup) = wakeups.next().await {
            if let Some(lane) = str::from_utf8(&wakeup.payload).ok().and_then(Lane::parse) {
                lanes.lock().wake(lane, Instant::now());
                self.may_pull.notify_one();
            }
        }
    }

    /// Never returns.
    pub(super) async fn scan_queue(&self, farm: &Farm, lanes: &Mutex<Lanes>) {
        loop {
            let (start, mut pause) = (Instant::now(), SCAN_EVERY);
            match farm.occupied_lanes().await {
                Ok(occupied) => {
                    pause += SCAN_PAUSE_PER_LANE * occupied.len() as u32;
                    lanes.lock().note_scan(occupied.into_iter().collect(), start);
                }
                Err(error) => self.log_error(error),
            }
            self.may_pull.notify_one();
            sleep(pause).await;
        }
    }

    /// The lane to pull from now, if one is due for which the node has the key and room.
    fn choose_lane(&self, lanes: &mut Lanes, index: &mut KeyIndex, now: Instant) -> Option<OpenLane> {
        let (engine, keys) = (self.service.prover.engine(), self.service.prover.named_keys());
        index.update(&keys);
        lanes.retain(|lane| index.positions.contains_key(&lane.digest));
        let jobs_by_backend = self.jobs_by_backend.lock().clone();
        let backend_with_room = |key: &Key, priority| {
            let load = engine.first_ready(&key.shape(), Request { priority, ..Request::default() })?;
            let taken = jobs_by_backend.get(load.backend).copied().unwrap_or(0);
            // Local jobs fill the backend too, but an urgent job would pass those that wait.
            let busy = if priority == Priority::Urgent { taken } else { taken.max(load.jobs) };
            (busy < load.concurrency + usize::from(self.config.prefetch)).then(|| load.backend.to_owned())
        };
        let find_room = |lane: &Lane| {
            let mut named_keys = index.positions[&lane.digest].iter().map(|position| &keys[*position]);
            named_keys.find_map(|named| Some((named.clone(), backend_with_room(&named.1, lane.priority)?)))
        };
        let (lane, (named_key, backend)) = lanes.choose(now, find_room)?;
        Some(OpenLane { lane, named_key, backend })
    }

    /// Returns once the service is stopping, or the node must join again.
    pub(super) async fn pull_jobs(self: &Arc<Self>, membership: &Arc<Membership>, lanes: &Mutex<Lanes>) {
        let (mut consumers, mut index) = (Consumers::default(), KeyIndex::default());
        while !self.service.admission.is_closed() && !membership.is_outdated.load(Relaxed) {
            let start = Instant::now();
            let next = self.choose_lane(&mut lanes.lock(), &mut index, start);
            let reserve = |open: &OpenLane| {
                self.service.admission.reserve(InputKind::of_key(&open.named_key.1), open.lane.priority)
            };
            let next = next.and_then(|open| Some((reserve(&open).ok()?, open)));
            let Some((reservation, OpenLane { lane, named_key, backend })) = next else {
                let next_due = lanes.lock().next_due(start).map_or(SCAN_EVERY, |due| due - start);
                let lacks_room = lanes.lock().any_is_due(start);
                let pause = if lacks_room { next_due.min(ROOM_POLL) } else { next_due };
                let _ = timeout(pause, self.may_pull.notified()).await;
                continue;
            };
            match consumers.pull(&membership.farm, &lane).await {
                Ok(message) => {
                    lanes.lock().note_pull(&lane, message.is_some(), start, Instant::now());
                    let Some(message) = message else { continue };
                    *self.jobs_by_backend.lock().entry(backend.clone()).or_default() += 1;
                    let room = Room { reservation, share: BackendShare { node: Arc::clone(self), backend } };
                    Delivery::start(Arc::clone(self), Arc::clone(membership), message, named_key, room);
                }
                Err(error) => {
                    lanes.lock().note_failure(&lane, Instant::now());
                    self.log_error(error);
                }
            }
        }
    }
}

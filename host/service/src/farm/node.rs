//! A service as a node of a farm: it says that it is there, and pulls jobs while it has room.

use super::connect::Connector;
use super::delivery::Delivery;
use super::lanes::Lanes;
use super::members::Member;
use super::streams::{Farm, Lane};
use super::{NO_ANSWER, NatsError};
use crate::NatsConfig;
use crate::Result;
use crate::service::Service;
use crate::{millis, new_id};
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use proofrack_engine::{Priority, Request};
use proofrack_prover::Key;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, RwLock};
use tokio::time::{sleep, timeout};

pub(super) const PRIORITIES: [Priority; 4] =
    [Priority::Urgent, Priority::High, Priority::Normal, Priority::Low];

/// How soon a node sees room that no job of the farm's has made: after a local job, a start or a reload.
const ROOM_POLL: Duration = Duration::from_millis(50);

/// How soon the list of nodes shows a change in the node, and how often a server that is away is tried.
const HEARTBEAT_POLL: Duration = Duration::from_millis(250);

/// How long a node that stops goes on storing the results that it has.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

pub(crate) struct Node {
    pub(super) service: Arc<Service>,
    /// It differs from one process to the next.
    pub(super) name: String,
    id: String,
    settings: NatsConfig,
    connector: Connector,
    farm: OnceLock<Arc<Farm>>,
    /// The jobs that it has pulled and not yet acknowledged.
    pub(super) held: Mutex<HashSet<String>>,
    /// By backend, those of them that have no proof yet.
    jobs_by_backend: Mutex<HashMap<String, usize>>,
    room_made: Notify,
    /// Jobs take it for reading. One that may be what kills nodes takes it for writing, and so runs alone.
    pub(super) exclusive: RwLock<()>,
    last_error: Mutex<Option<String>>,
}

/// Counts one of the farm's jobs against a backend's room, until it has its proof.
pub(super) struct BackendShare {
    node: Arc<Node>,
    backend: String,
}

impl Drop for BackendShare {
    fn drop(&mut self) {
        self.node.jobs_by_backend.lock().entry(self.backend.clone()).and_modify(|taken| *taken -= 1);
        self.node.room_made.notify_one();
    }
}

/// A lane whose jobs the node could start now.
struct OpenLane {
    lane: Lane,
    key: Arc<Key>,
    backend: String,
}

impl Node {
    /// Fails only on a mistake in the config. While NATS is away, the service takes its local jobs.
    pub(crate) fn start(service: &Arc<Service>, settings: NatsConfig) -> Result<Arc<Self>> {
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let id = new_id();
        let node = Arc::new(Self {
            service: Arc::clone(service),
            name: format!("{}-{id:.6}", settings.node.clone().unwrap_or_else(host)),
            id,
            connector: Connector::new(&settings)?,
            settings,
            farm: OnceLock::new(),
            held: Mutex::default(),
            jobs_by_backend: Mutex::default(),
            room_made: Notify::new(),
            exclusive: RwLock::new(()),
            last_error: Mutex::default(),
        });
        tokio::spawn(Arc::clone(&node).run());
        Ok(node)
    }

    /// Logs an error once, however often it comes.
    pub(super) fn note(&self, outcome: Result<(), NatsError>) {
        let error = outcome.err().map(|error| error.to_string());
        if std::mem::replace(&mut *self.last_error.lock(), error.clone()) != error {
            match error {
                Some(error) => log::warn!("NATS at {}: {error}; trying again", self.connector.url),
                None => log::warn!("NATS at {}: it answers again", self.connector.url),
            }
        }
    }

    async fn run(self: Arc<Self>) {
        let join = || async {
            let client = self.connector.connect().await?;
            Farm::establish(&client, &self.settings).await?;
            let farm = Farm::open(&client, &self.settings).await?;
            Ok((client.subscribe(farm.wakeup_subject()).await?, farm))
        };
        let (wakeups, farm) = loop {
            match join().await {
                Ok(joined) => break joined,
                Err(error) => self.note(Err(error)),
            }
            sleep(4 * HEARTBEAT_POLL).await;
        };
        let farm = self.farm.get_or_init(|| Arc::new(farm));
        tokio::join!(self.send_heartbeats(farm), self.pull_jobs(farm, wakeups));
    }

    async fn send_heartbeats(&self, farm: &Farm) {
        let (mut last_sent, mut due) = (Vec::new(), Instant::now());
        while !self.service.admission.is_closed() {
            let entry = Member::of(&self.service, &self.name, self.held.lock().len());
            let entry = serde_json::to_vec(&entry).expect("an entry has only strings as keys");
            if entry != last_sent || due <= Instant::now() {
                // A request that was lost with a connection must not hold up the next until the entry expires.
                let interval = millis(self.settings.lease_ms) / 4;
                match timeout(interval, farm.nodes.put(&self.id, entry.clone().into())).await {
                    Ok(Ok(_)) => {
                        (last_sent, due) = (entry, Instant::now() + interval);
                        self.note(Ok(()));
                    }
                    // The server may have come back without its streams.
                    Ok(Err(error)) => {
                        self.note(Farm::establish(&farm.client, &self.settings).await.and(Err(error.into())))
                    }
                    Err(_) => self.note(Err(NO_ANSWER.into())),
                }
            }
            sleep(HEARTBEAT_POLL).await;
        }
    }

    fn open_lanes(&self) -> Vec<OpenLane> {
        let (engine, keys) = (self.service.prover.engine(), self.service.prover.named_keys());
        let jobs_by_backend = self.jobs_by_backend.lock().clone();
        let open_lane = |(key, priority): (&Arc<Key>, Priority)| {
            let load = engine.first_ready(&key.shape(), Request { priority, ..Request::default() })?;
            let (taken, prefetch) = (
                jobs_by_backend.get(load.backend).copied().unwrap_or(0),
                usize::from(self.settings.prefetch),
            );
            // Local jobs fill the backend too, but an urgent one would pass those that wait.
            let busy = if priority == Priority::Urgent { taken } else { taken.max(load.jobs) };
            let lane = Lane { digest: hex::encode(key.digest()), priority };
            (busy < load.concurrency + prefetch).then(|| OpenLane {
                lane,
                key: Arc::clone(key),
                backend: load.backend.into(),
            })
        };
        keys.iter()
            .flat_map(|(_, key)| PRIORITIES.map(|priority| (key, priority)))
            .filter_map(open_lane)
            .collect()
    }

    async fn pull_jobs(self: &Arc<Self>, farm: &Arc<Farm>, mut wakeups: async_nats::Subscriber) {
        let mut lanes = Lanes::default();
        while !self.service.admission.is_closed() {
            while let Some(Some(wakeup)) = wakeups.next().now_or_never() {
                lanes.wake(&wakeup.payload);
            }
            let open_lanes: Vec<_> =
                self.open_lanes().into_iter().map(|it| (lanes.next_poll(&it.lane), it)).collect();
            let (now, soonest) = (Instant::now(), open_lanes.iter().map(|(at, _)| *at).min());
            // Keys of one priority take turns, since a poll puts a lane behind the others.
            let due = open_lanes.into_iter().filter(|(at, _)| *at <= now);
            let next = due.min_by_key(|(at, open_lane)| (Reverse(open_lane.lane.priority), *at));
            let next = next.and_then(|(_, open_lane)| {
                Some((self.service.admission.reserve(open_lane.lane.priority).ok()?, open_lane))
            });
            let Some((reservation, OpenLane { lane, key, backend })) = next else {
                let pause = soonest.filter(|at| *at > now).map_or(ROOM_POLL, |at| (at - now).min(ROOM_POLL));
                tokio::select! {
                    Some(wakeup) = wakeups.next() => lanes.wake(&wakeup.payload),
                    () = self.room_made.notified() => {}
                    () = sleep(pause) => {}
                }
                continue;
            };
            match lanes.pull(farm, &lane).await {
                Ok(Some(message)) => {
                    *self.jobs_by_backend.lock().entry(backend.clone()).or_default() += 1;
                    let share = BackendShare { node: Arc::clone(self), backend };
                    Delivery::start(Arc::clone(self), Arc::clone(farm), message, key, (reservation, share));
                }
                Ok(None) => {}
                Err(error) => self.note(Err(error)),
            }
        }
    }

    /// Call it once the service has drained.
    pub(crate) async fn leave(&self) {
        let Some(farm) = self.farm.get() else { return };
        let leave = async {
            crate::daemon::until(|| self.held.lock().is_empty()).await;
            farm.nodes.put(&self.id, Default::default()).await
        };
        // Otherwise its jobs' leases and its entry run out.
        let _ = timeout(TIME_TO_LEAVE, leave).await;
    }
}

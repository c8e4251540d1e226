//! A service as a node of a farm: it says that it is there, and pulls jobs while it has room.

use super::connect::Dialer;
use super::farm::{Farm, Lane};
use super::lanes::Lanes;
use super::roster::Entry;
use super::work::Work;
use super::{SILENCE, Trouble};
use crate::service::Service;
use crate::{Problem, hex, lock, millis, new_id};
use futures_util::{FutureExt, StreamExt};
use proofrack_engine::{JobOptions, NamedKey, NatsConfig, Priority};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, RwLock};
use tokio::time::{sleep, timeout};

pub(super) const PRIORITIES: [Priority; 4] =
    [Priority::Urgent, Priority::High, Priority::Normal, Priority::Low];

/// How soon a node sees room that no job of the farm's has made: after a local job, a start or a reload.
const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(50);

/// How soon the roster shows a change in the node, and how often a server that is away is tried.
const ROLL_CALL: Duration = Duration::from_millis(250);

/// How long a node that stops goes on storing the results that it has.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

pub(crate) struct Node {
    pub(super) service: Arc<Service>,
    /// It differs from one process to the next.
    pub(super) name: String,
    id: String,
    settings: NatsConfig,
    dialer: Dialer,
    farm: OnceLock<Arc<Farm>>,
    /// The jobs that it has pulled and not yet acknowledged.
    pub(super) held: Mutex<HashSet<String>>,
    /// By backend, those of them that have no proof yet.
    places: Mutex<HashMap<String, usize>>,
    room_made: Notify,
    /// A job that may be what kills nodes takes it for writing.
    pub(super) company: RwLock<()>,
    last_trouble: Mutex<Option<String>>,
}

/// A job's part of the node's room.
pub(super) struct Place {
    node: Arc<Node>,
    backend: String,
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.node.places).entry(self.backend.clone()).and_modify(|taken| *taken -= 1);
        self.node.room_made.notify_one();
    }
}

/// A lane whose jobs the node could start now.
struct Opening {
    lane: Lane,
    key: Arc<NamedKey>,
    backend: String,
}

impl Node {
    /// Fails only on a mistake in the config. While NATS is away, the service takes its local jobs.
    pub(crate) fn start(service: &Arc<Service>, settings: NatsConfig) -> Result<Arc<Self>, Problem> {
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let id = new_id();
        let node = Arc::new(Self {
            service: Arc::clone(service),
            name: format!("{}-{id:.6}", settings.node.clone().unwrap_or_else(host)),
            id,
            dialer: Dialer::new(&settings)?,
            settings,
            farm: OnceLock::new(),
            held: Mutex::default(),
            places: Mutex::default(),
            room_made: Notify::new(),
            company: RwLock::new(()),
            last_trouble: Mutex::default(),
        });
        tokio::spawn(Arc::clone(&node).run());
        Ok(node)
    }

    /// Logs a trouble once, however often it comes.
    pub(super) fn note(&self, outcome: Result<(), Trouble>) {
        let trouble = outcome.err().map(|trouble| trouble.to_string());
        if std::mem::replace(&mut *lock(&self.last_trouble), trouble.clone()) != trouble {
            match trouble {
                Some(trouble) => log::warn!("NATS at {}: {trouble}; trying again", self.dialer.url),
                None => log::warn!("NATS at {}: it answers again", self.dialer.url),
            }
        }
    }

    async fn run(self: Arc<Self>) {
        let join = || async {
            let client = self.dialer.dial().await?;
            Farm::establish(&client, &self.settings).await?;
            let farm = Farm::open(&client, &self.settings).await?;
            Ok((client.subscribe(farm.bell_subject()).await?, farm))
        };
        let (bells, farm) = loop {
            match join().await {
                Ok(joined) => break joined,
                Err(trouble) => self.note(Err(trouble)),
            }
            sleep(4 * ROLL_CALL).await;
        };
        let farm = self.farm.get_or_init(|| Arc::new(farm));
        tokio::join!(self.answer_roll_calls(farm), self.pull_jobs(farm, bells));
    }

    async fn answer_roll_calls(&self, farm: &Farm) {
        let (mut said, mut due) = (Vec::new(), Instant::now());
        while !self.service.ledger.is_closed() {
            let entry = Entry::of(&self.service, &self.name, lock(&self.held).len());
            let entry = serde_json::to_vec(&entry).expect("an entry has only strings as keys");
            if entry != said || due <= Instant::now() {
                // A request that was lost with a connection must not hold up the next until the entry expires.
                let interval = millis(self.settings.lease_ms) / 4;
                match timeout(interval, farm.nodes.put(&self.id, entry.clone().into())).await {
                    Ok(Ok(_)) => {
                        (said, due) = (entry, Instant::now() + interval);
                        self.note(Ok(()));
                    }
                    // The server may have come back without its streams.
                    Ok(Err(trouble)) => self
                        .note(Farm::establish(&farm.client, &self.settings).await.and(Err(trouble.into()))),
                    Err(_) => self.note(Err(SILENCE.into())),
                }
            }
            sleep(ROLL_CALL).await;
        }
    }

    fn openings(&self) -> Vec<Opening> {
        let (engine, keys, places) =
            (self.service.rack.engine(), self.service.rack.keys(), lock(&self.places).clone());
        let opening = |(key, priority): (&Arc<NamedKey>, Priority)| {
            let load = engine.first_ready(key.shape(), JobOptions { priority, ..JobOptions::default() })?;
            let (taken, prefetch) =
                (places.get(load.backend).copied().unwrap_or(0), usize::from(self.settings.prefetch));
            // Local jobs fill the backend too, but an urgent one would pass those that wait.
            let busy = if priority == Priority::Urgent { taken } else { taken.max(load.jobs) };
            let lane = Lane { digest: hex(&key.digest()), priority };
            (busy < load.concurrency + prefetch).then(|| Opening {
                lane,
                key: Arc::clone(key),
                backend: load.backend.into(),
            })
        };
        keys.iter().flat_map(|key| PRIORITIES.map(|priority| (key, priority))).filter_map(opening).collect()
    }

    async fn pull_jobs(self: &Arc<Self>, farm: &Arc<Farm>, mut bells: async_nats::Subscriber) {
        let mut lanes = Lanes::default();
        while !self.service.ledger.is_closed() {
            while let Some(Some(bell)) = bells.next().now_or_never() {
                lanes.ring(&bell.payload);
            }
            let openings: Vec<_> =
                self.openings().into_iter().map(|it| (lanes.look_at(&it.lane), it)).collect();
            let (now, soonest) = (Instant::now(), openings.iter().map(|(at, _)| *at).min());
            // Keys of one priority take turns, since a look puts a lane behind the others.
            let due = openings.into_iter().filter(|(at, _)| *at <= now);
            let next = due.min_by_key(|(at, opening)| (Reverse(opening.lane.priority), *at));
            let next = next.and_then(|(_, opening)| {
                Some((self.service.ledger.ticket(opening.lane.priority).ok()?, opening))
            });
            let Some((ticket, Opening { lane, key, backend })) = next else {
                let pause = soonest
                    .filter(|at| *at > now)
                    .map_or(LOOK_FOR_ROOM_EVERY, |at| (at - now).min(LOOK_FOR_ROOM_EVERY));
                tokio::select! {
                    Some(bell) = bells.next() => lanes.ring(&bell.payload),
                    () = self.room_made.notified() => {}
                    () = sleep(pause) => {}
                }
                continue;
            };
            match lanes.pull(farm, &lane).await {
                Ok(Some(message)) => {
                    *lock(&self.places).entry(backend.clone()).or_default() += 1;
                    let place = Place { node: Arc::clone(self), backend };
                    Work::start(Arc::clone(self), Arc::clone(farm), message, key, (ticket, place));
                }
                Ok(None) => {}
                Err(trouble) => self.note(Err(trouble)),
            }
        }
    }

    /// Call it once the service has drained.
    pub(crate) async fn leave(&self) {
        let Some(farm) = self.farm.get() else { return };
        let leave = async {
            crate::daemon::until(|| lock(&self.held).is_empty()).await;
            farm.nodes.put(&self.id, Default::default()).await
        };
        // Otherwise its jobs' leases and its entry run out.
        let _ = timeout(TIME_TO_LEAVE, leave).await;
    }
}

//! A service as a node of a farm: it joins, says that it is there, and leaves.

use super::connect::Connector;
use super::fingerprint::host_name;
use super::members::Entry;
use super::secret::Secret;
use super::secret_file::SecretFile;
use super::settings::lease_of;
use super::stream_plan::create_missing_streams;
use super::streams::{Bucket, Farm, Names};
use super::{FarmChange, FarmSettings, NatsError, api};
use crate::service::Service;
use crate::{NatsConfig, Result, new_id};
use async_nats::Subscriber;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, RwLock};
use tokio::time::{sleep, timeout};

/// How soon the list of nodes shows a change in this one.
const HEARTBEAT_POLL: Duration = Duration::from_millis(250);

/// How often a node tries to join.
const JOIN_POLL: Duration = Duration::from_secs(1);

/// How long a node that stops goes on storing the results that it has.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

pub(crate) struct Node {
    pub(super) service: Arc<Service>,
    /// It differs from one process to the next.
    pub(super) name: String,
    /// The key of its entry.
    id: String,
    pub(super) config: NatsConfig,
    connector: Connector,
    secret_file: SecretFile,
    membership: Mutex<Option<Arc<Membership>>>,
    /// The jobs that it has pulled and not yet acknowledged.
    pub(super) held: Mutex<HashSet<String>>,
    /// By backend, how many of those have no proof yet.
    pub(super) jobs_by_backend: Mutex<HashMap<String, usize>>,
    /// Notified when a lane has a new job, or a job has made room.
    pub(super) may_pull: Notify,
    /// Jobs take it for reading. One that may be what kills nodes takes it for writing, and so runs alone.
    pub(super) exclusive: RwLock<()>,
    last_error: Mutex<Option<String>>,
}

/// What a node has from joining. It joins again if the farm's streams are made anew, or get another lease or secret.
pub(super) struct Membership {
    pub(super) farm: Farm,
    pub(super) secret: Secret,
    /// When the bucket of nodes was created.
    created: Value,
    pub(super) is_outdated: AtomicBool,
}

impl Membership {
    async fn is_current(&self) -> Result<bool, NatsError> {
        let farm = &self.farm;
        let nodes = match api::stream_info(&farm.client, &farm.names.bucket_stream(Bucket::Nodes)).await {
            Err(error) if api::has_code(&error, api::STREAM_NOT_FOUND) => return Ok(false),
            info => info?,
        };
        let fingerprint = farm.stored_fingerprint().await?.map(|stored| stored.fingerprint);
        Ok(nodes["created"] == self.created
            && lease_of(&nodes) == farm.lease
            && fingerprint == Some(self.secret.fingerprint()))
    }
}

impl Node {
    /// Fails only on a mistake in the config. While NATS is away, the service takes its local jobs.
    pub(crate) fn start(service: &Arc<Service>, config: NatsConfig) -> Result<Arc<Self>> {
        let (id, secret_file) = (new_id(), SecretFile::of(&config)?);
        secret_file.read()?;
        let node = Arc::new(Self {
            service: Arc::clone(service),
            name: format!("{}-{id:.6}", config.node.clone().unwrap_or_else(host_name)),
            id,
            connector: Connector::new(&config)?,
            config,
            secret_file,
            membership: Mutex::default(),
            held: Mutex::default(),
            jobs_by_backend: Mutex::default(),
            may_pull: Notify::new(),
            exclusive: RwLock::new(()),
            last_error: Mutex::default(),
        });
        tokio::spawn(Arc::clone(&node).run());
        Ok(node)
    }

    /// The farm's lease, or before the node has joined the config's.
    pub(super) fn lease(&self) -> Duration {
        let configured = || FarmSettings::DEFAULT.with(&FarmChange::of(&self.config)).lease();
        self.membership.lock().as_ref().map_or_else(configured, |membership| membership.farm.lease)
    }

    pub(super) fn max_tries(&self) -> usize {
        self.config.max_tries.get().into()
    }

    /// Logs an error once, however often it comes in a row.
    pub(super) fn log_error(&self, error: NatsError) {
        let error = error.to_string();
        if self.last_error.lock().replace(error.clone()).as_ref() != Some(&error) {
            log::warn!("the farm at {}: {error}; trying again", self.connector.url);
        }
    }

    fn log_recovery(&self) {
        if self.last_error.lock().take().is_some() {
            log::warn!("the farm at {}: this node is in it again", self.connector.url);
        }
    }

    async fn run(self: Arc<Self>) {
        while !self.service.admission.is_closed() {
            let (membership, wakeups) = match self.join().await {
                Ok(joined) => joined,
                Err(error) => {
                    self.log_error(error);
                    sleep(JOIN_POLL).await;
                    continue;
                }
            };
            *self.membership.lock() = Some(Arc::clone(&membership));
            let (farm, lanes) = (&membership.farm, Mutex::default());
            // Only the loop that pulls ends by itself: a pull that was cut short would keep its job for a lease.
            tokio::select! {
                () = self.pull_jobs(&membership, &lanes) => {}
                () = self.send_heartbeats(farm) => {}
                () = self.watch_membership(&membership) => {}
                () = self.receive_wakeups(wakeups, &lanes) => {}
                () = self.scan_queue(farm, &lanes) => {}
            }
        }
    }

    async fn join(&self) -> Result<(Arc<Membership>, Subscriber), NatsError> {
        let (names, assumed_lease) = (Names(self.config.farm.clone()), self.lease());
        let mut client = self.connector.connect(assumed_lease).await?;
        create_missing_streams(&client, &self.config).await?;
        let mut nodes = api::stream_info(&client, &names.bucket_stream(Bucket::Nodes)).await?;
        let lease = lease_of(&nodes);
        if lease != assumed_lease {
            client = self.connector.connect(lease).await?;
        }
        let farm = Farm::new(names, client, lease);
        let secret = farm.agree_on_secret(&self.secret_file).await?;
        self.secret_file.warn_if_readable_by_all();
        self.warn_of_settings(&farm).await?;
        let wakeups = farm.client.subscribe(farm.names.wakeup_subject()).await?;
        let created = nodes["created"].take();
        Ok((Arc::new(Membership { farm, secret, created, is_outdated: AtomicBool::new(false) }), wakeups))
    }

    async fn warn_of_settings(&self, farm: &Farm) -> Result<(), NatsError> {
        let settings = farm.settings().await?;
        if let Some(warning) = settings.compare_with(&self.config) {
            log::warn!("{warning}");
        }
        if settings.replicas == 1
            && self.config.replicas.is_none()
            && farm.client.server_info().cluster.is_some()
        {
            log::warn!(
                "the cluster keeps one copy of the farm, which stops if that copy's server does. With three servers \
                 or more, run `proofrack farm configure --replicas 3`"
            );
        }
        Ok(())
    }

    /// Never returns.
    async fn watch_membership(&self, membership: &Membership) {
        loop {
            sleep(membership.farm.lease / 4).await;
            match membership.is_current().await {
                Ok(true) => {}
                Ok(false) => {
                    membership.is_outdated.store(true, Relaxed);
                    self.may_pull.notify_one();
                }
                Err(error) => self.log_error(error),
            }
        }
    }

    /// Stores the node's entry when it changes, and four times a lease. Never returns.
    async fn send_heartbeats(&self, farm: &Farm) {
        let (mut published_keys, mut last_sent, mut due) = (None, Vec::new(), Instant::now());
        loop {
            let heartbeat = async {
                // The entry comes first, so that it never says "ready" beside a list from before the node was.
                let mut entry = Entry::of(&self.service, &self.name, self.held.lock().len());
                entry.key_list = Some(farm.publish_keys(&self.service.prover, &mut published_keys).await?);
                let entry = serde_json::to_vec(&entry)?;
                if !self.service.admission.is_closed() && (entry != last_sent || due <= Instant::now()) {
                    let start = Instant::now();
                    farm.put(Bucket::Nodes, &self.id, entry.clone()).await?;
                    (last_sent, due) = (entry, start + farm.lease / 4);
                    self.log_recovery();
                }
                Ok(())
            };
            if let Err(error) = heartbeat.await {
                self.log_error(error);
            }
            sleep(HEARTBEAT_POLL).await;
        }
    }

    /// Call it once the service has drained.
    pub(crate) async fn leave(&self) {
        let Some(membership) = self.membership.lock().clone() else { return };
        let leave = async {
            crate::daemon::until(|| self.held.lock().is_empty()).await;
            membership.farm.put(Bucket::Nodes, &self.id, Vec::new()).await
        };
        // Otherwise its jobs' leases and its entry run out.
        let _ = timeout(TIME_TO_LEAVE, leave).await;
    }
}

//! Which nodes are alive, and what they have. An entry expires after a lease unless its node renews it.

use super::key_list::{KeyList, KeyListId, NodeKey};
use super::record::{VERSION, VERSION_1};
use super::streams::{Bucket, Farm};
use super::{NatsError, api};
use crate::service::Service;
use crate::{Submission, json_name};
use futures_util::future::try_join_all;
use proofrack_engine::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a node stores about itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// The latest format of jobs that it reads. A client passes over an entry of a later format than its own, so a
    /// client that cannot encrypt sends no witness to a farm of nodes that can.
    format: u32,
    name: String,
    /// Its release of proofrack.
    version: String,
    ready: bool,
    /// How many of the farm's jobs it holds.
    jobs: usize,
    /// Format 1 has the keys here, and no `key_list`.
    #[serde(default, skip_serializing)]
    keys: Vec<NodeKey>,
    pub(super) key_list: Option<KeyListId>,
    backends: Vec<NodeBackend>,
}

#[derive(Serialize, Deserialize)]
struct NodeBackend {
    name: String,
    state: String,
    workers: usize,
    plugin: Option<String>,
    sha256: Option<String>,
}

impl Entry {
    pub(super) fn of(service: &Service, name: &str, jobs: usize) -> Self {
        let backends = service.prover.engine().status().into_iter().map(|backend| NodeBackend {
            name: backend.name,
            state: json_name(backend.state),
            workers: backend.workers.len(),
            plugin: backend.plugin.map(|plugin| format!("{} {}", plugin.name, plugin.version)),
            sha256: backend.library.map(|library| library.sha256),
        });
        Self {
            format: VERSION,
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ready: service.unready().is_none(),
            jobs,
            keys: Vec::new(),
            key_list: None,
            backends: backends.collect(),
        }
    }
}

/// A live node: its entry, and its keys.
pub(super) struct Member {
    entry: Entry,
    pub(super) keys: KeyList,
}

impl Member {
    pub(super) fn name(&self) -> &str {
        &self.entry.name
    }

    /// Whether it can read jobs of this format.
    pub(super) fn reads(&self, version: u32) -> bool {
        version <= self.entry.format
    }

    pub(super) fn has_key(&self, digest: &str) -> bool {
        self.keys.iter().any(|key| key.digest == digest)
    }

    /// Whether its config lets it do a job, now or once its backends are ready.
    pub(super) fn has_route(&self, digest: &str, submission: &Submission) -> bool {
        let has_backend = |name: &String| self.entry.backends.iter().any(|it| it.name == *name);
        self.keys.iter().any(|key| key.digest == digest && key.routed.contains(&submission.priority))
            && submission.backend.as_ref().is_none_or(has_backend)
    }

    /// Whether it would pull a job and start it, given room.
    pub(super) fn can_start(&self, digest: &str, submission: &Submission) -> bool {
        let is_ready = |name: &String| {
            self.entry.backends.iter().any(|it| it.name == *name && it.state == json_name(State::Ready))
        };
        self.keys.iter().any(|key| key.digest == digest && key.pulled.contains(&submission.priority))
            && submission.backend.as_ref().is_none_or(is_ready)
    }

    /// What `status` shows.
    pub(super) fn to_json(&self) -> Value {
        let Entry { format, name, version, ready, jobs, backends, .. } = &self.entry;
        json!({
            "format": format,
            "name": name,
            "version": version,
            "ready": ready,
            "jobs": jobs,
            "keys": *self.keys,
            "backends": backends,
        })
    }
}

impl Farm {
    /// The live nodes, in order of name.
    pub(super) async fn members(&self) -> Result<Vec<Member>, NatsError> {
        let stream = self.names.bucket_stream(Bucket::Nodes);
        let subjects = api::subjects(&self.client, &stream).await?;
        let reads = subjects.iter().map(|(subject, _)| api::last_message(&self.client, &stream, subject));
        let messages = try_join_all(Vec::from_iter(reads)).await?;
        let mut members = Vec::new();
        for message in messages.into_iter().flatten() {
            let entry = serde_json::from_slice::<Entry>(&message.payload).ok();
            let Some(mut entry) = entry.filter(|it| matches!(it.format, VERSION_1 | VERSION)) else {
                continue;
            };
            let keys = match &entry.key_list {
                Some(id) => self.key_list(id).await?,
                None => std::mem::take(&mut entry.keys).into(),
            };
            members.push(Member { entry, keys });
        }
        let is_in_use = |id: &KeyListId| members.iter().any(|it| it.entry.key_list.as_ref() == Some(id));
        self.key_lists.lock().retain(|id, _| is_in_use(id));
        members.sort_by(|one, other| one.name().cmp(other.name()));
        Ok(members)
    }
}

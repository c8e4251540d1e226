//! Which nodes are alive, and what they have. An entry expires unless its node renews it.

use super::NatsError;
use super::node::PRIORITIES;
use super::streams::Farm;
use crate::service::Service;
use crate::{Submission, json_name};
use async_nats::jetstream::stream::DirectGetErrorKind;
use proofrack_engine::{Priority, Request, State};
use proofrack_prover::Key;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// An entry of another format is passed over. A new field does not make a new format.
const FORMAT: u32 = 1;

/// A node's entry.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Member {
    format: u32,
    pub(super) name: String,
    /// Of its proofrack.
    version: String,
    ready: bool,
    /// The farm's jobs that it holds.
    jobs: usize,
    pub(super) keys: Vec<NodeKey>,
    backends: Vec<NodeBackend>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NodeKey {
    pub(super) name: String,
    pub(super) digest: String,
    /// The priorities at which it has a route.
    routed: Vec<Priority>,
    /// Those at which a backend on that route is ready, and the node pulls.
    pulled: Vec<Priority>,
}

#[derive(Clone, Serialize, Deserialize)]
struct NodeBackend {
    name: String,
    state: String,
    workers: usize,
    plugin: Option<String>,
    sha256: Option<String>,
}

impl Member {
    pub(super) fn of(service: &Service, name: &str, jobs: usize) -> Self {
        let (keys, engine) = (service.prover.named_keys(), service.prover.engine());
        let describe = |(name, key): &(String, Arc<Key>)| {
            let shape = key.shape();
            let requests = PRIORITIES.map(|priority| Request { priority, ..Request::default() }).into_iter();
            let routed = requests.clone().filter(|request| engine.check_route(&shape, *request).is_ok());
            let pulled = requests.filter(|request| engine.first_ready(&shape, *request).is_some());
            NodeKey {
                name: name.clone(),
                digest: hex::encode(key.digest()),
                routed: routed.map(|request| request.priority).collect(),
                pulled: pulled.map(|request| request.priority).collect(),
            }
        };
        let keys = keys.iter().map(describe);
        let backends = engine.status().into_iter().map(|backend| NodeBackend {
            name: backend.name,
            state: json_name(backend.state),
            workers: backend.workers.len(),
            plugin: backend.plugin.map(|plugin| format!("{} {}", plugin.name, plugin.version)),
            sha256: backend.library.map(|library| library.sha256),
        });
        Self {
            format: FORMAT,
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ready: service.unready().is_none(),
            jobs,
            keys: keys.collect(),
            backends: backends.collect(),
        }
    }

    pub(super) fn has(&self, digest: &str) -> bool {
        self.keys.iter().any(|key| key.digest == digest)
    }

    /// Whether its config lets it do a job, now or once its backends are well.
    pub(super) fn could_do(&self, digest: &str, submission: &Submission) -> bool {
        self.keys.iter().any(|key| key.digest == digest && key.routed.contains(&submission.priority))
            && submission.backend.as_ref().is_none_or(|name| self.backends.iter().any(|it| it.name == *name))
    }

    /// Whether it would pull a job and start it, given room.
    pub(super) fn can_start(&self, digest: &str, submission: &Submission) -> bool {
        let is_ready = |name: &String| {
            self.backends.iter().any(|it| it.name == *name && it.state == json_name(State::Ready))
        };
        self.keys.iter().any(|key| key.digest == digest && key.pulled.contains(&submission.priority))
            && submission.backend.as_ref().is_none_or(is_ready)
    }
}

impl Farm {
    pub(super) async fn members(&self) -> Result<Vec<Member>, NatsError> {
        let (all, mut next, mut nodes) =
            (format!("{}>", self.nodes.prefix), 1, std::collections::BTreeMap::new());
        loop {
            match self.nodes.stream.direct_get_next_for_subject(&all, Some(next)).await {
                // An entry that is renewed meanwhile comes again, and that of a node that has left is empty.
                Ok(message) => {
                    next = message.sequence + 1;
                    nodes.insert(
                        message.subject.to_string(),
                        serde_json::from_slice::<Member>(&message.payload).ok(),
                    );
                }
                Err(error) if error.kind() == DirectGetErrorKind::NotFound => break,
                Err(error) => return Err(error.into()),
            }
        }
        let mut nodes: Vec<_> = nodes.into_values().flatten().filter(|node| node.format == FORMAT).collect();
        nodes.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(nodes)
    }
}

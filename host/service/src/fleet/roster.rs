//! Which nodes are alive, and what they have. An entry expires unless its node renews it.

use super::Trouble;
use super::farm::Farm;
use super::node::PRIORITIES;
use crate::service::Service;
use crate::{Order, hex, word};
use async_nats::jetstream::stream::DirectGetErrorKind;
use proofrack_engine::{JobOptions, NamedKey, Priority, State};
use serde::{Deserialize, Serialize};

/// An entry of another format is passed over. A new field does not make a new format.
const FORMAT: u32 = 1;

/// A node's entry.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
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

impl Entry {
    pub(super) fn of(service: &Service, name: &str, jobs: usize) -> Self {
        let (keys, engine) = (service.rack.keys(), service.rack.engine());
        let describe = |key: &NamedKey| {
            let options =
                PRIORITIES.map(|priority| JobOptions { priority, ..JobOptions::default() }).into_iter();
            let routed = options.clone().filter(|options| engine.check_route(key.shape(), *options).is_ok());
            let pulled = options.filter(|options| engine.first_ready(key.shape(), *options).is_some());
            NodeKey {
                name: key.name().into(),
                digest: hex(&key.digest()),
                routed: routed.map(|options| options.priority).collect(),
                pulled: pulled.map(|options| options.priority).collect(),
            }
        };
        let keys = keys.iter().map(|key| describe(key));
        let backends = engine.status().into_iter().map(|backend| NodeBackend {
            name: backend.name,
            state: word(backend.state),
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
    pub(super) fn could_do(&self, digest: &str, order: &Order) -> bool {
        self.keys.iter().any(|key| key.digest == digest && key.routed.contains(&order.priority))
            && order.backend.as_ref().is_none_or(|name| self.backends.iter().any(|it| it.name == *name))
    }

    /// Whether it would pull a job and start it, given room.
    pub(super) fn can_start(&self, digest: &str, order: &Order) -> bool {
        let is_ready =
            |name: &String| self.backends.iter().any(|it| it.name == *name && it.state == word(State::Ready));
        self.keys.iter().any(|key| key.digest == digest && key.pulled.contains(&order.priority))
            && order.backend.as_ref().is_none_or(is_ready)
    }
}

impl Farm {
    pub(super) async fn roster(&self) -> Result<Vec<Entry>, Trouble> {
        let (all, mut next, mut nodes) =
            (format!("{}>", self.nodes.prefix), 1, std::collections::BTreeMap::new());
        loop {
            match self.nodes.stream.direct_get_next_for_subject(&all, Some(next)).await {
                // An entry that is renewed meanwhile comes again, and that of a node that has left is empty.
                Ok(message) => {
                    next = message.sequence + 1;
                    nodes.insert(
                        message.subject.to_string(),
                        serde_json::from_slice::<Entry>(&message.payload).ok(),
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

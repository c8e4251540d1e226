//! A farm's streams and subjects. Their names are a stored format.

use super::NatsError;
use crate::NatsConfig;
use crate::{json_name, millis};
use async_nats::Client;
use async_nats::jetstream::object_store::ObjectStore;
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context, kv};
use proofrack_engine::Priority;
use std::time::Duration;

/// A request that takes longer is repeated.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The jobs of one key at one priority, which have a consumer of their own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    /// The key's digest.
    pub(super) digest: String,
    pub(super) priority: Priority,
}

impl Lane {
    pub(super) fn name(&self) -> String {
        format!("{}_{}", self.digest, json_name(self.priority))
    }
}

pub(super) struct Farm {
    pub(super) settings: NatsConfig,
    pub(super) client: Client,
    pub(super) context: Context,
    pub(super) queue: Stream<()>,
    pub(super) records: kv::Store,
    pub(super) nodes: kv::Store,
    pub(super) witnesses: ObjectStore,
    /// The stream behind `witnesses`.
    pub(super) chunks: Stream<()>,
}

/// The queue's stream, then the buckets of records, nodes and witnesses.
fn names(settings: &NatsConfig) -> [String; 4] {
    ["queue", "jobs", "nodes", "witnesses"].map(|part| format!("{}_{part}", settings.farm))
}

fn context(client: &Client) -> Context {
    let mut context = jetstream::new(client.clone());
    context.set_timeout(REQUEST_TIMEOUT);
    context
}

/// The buckets are spelt out as the streams that they are, because async-nats' own way to make one
/// asks first for account figures that a 2.9 server lacks.
fn streams(settings: &NatsConfig) -> [stream::Config; 4] {
    let [queue, records, nodes, witnesses] = names(settings);
    let stream = |name, subjects| stream::Config {
        name,
        subjects,
        max_age: millis(settings.ttl_ms),
        num_replicas: settings.replicas.get().into(),
        discard: DiscardPolicy::New,
        ..Default::default()
    };
    let bucket =
        |name, subjects| stream::Config { allow_rollup: true, allow_direct: true, ..stream(name, subjects) };
    let values = |name| stream::Config {
        max_messages_per_subject: 1,
        deny_delete: true,
        ..bucket(format!("KV_{name}"), vec![format!("$KV.{name}.>")])
    };
    [
        stream::Config {
            retention: RetentionPolicy::WorkQueue,
            // A job that is submitted again, however much later, must not be queued twice.
            duplicate_window: millis(settings.ttl_ms),
            ..stream(queue, vec![format!("{}.queue.*", settings.farm)])
        },
        values(records),
        stream::Config { max_age: millis(settings.lease_ms), ..values(nodes) },
        bucket(format!("OBJ_{witnesses}"), ["C", "M"].map(|part| format!("$O.{witnesses}.{part}.>")).into()),
    ]
}

impl Farm {
    /// Creates the streams, or gives them the config's age and copies and leaves the rest as an operator
    /// set it. Only nodes do this, so that a client needs to know none of the farm's rules.
    pub(super) async fn establish(client: &Client, settings: &NatsConfig) -> Result<(), NatsError> {
        let context = context(client);
        for wanted in streams(settings) {
            let stream::Config { max_age, num_replicas, duplicate_window, .. } = wanted;
            let old = context.get_or_create_stream(wanted).await?.cached_info().config.clone();
            if (old.max_age, old.num_replicas) != (max_age, num_replicas) {
                // A window of 0 is the server's default.
                context
                    .update_stream(stream::Config { max_age, num_replicas, duplicate_window, ..old })
                    .await?;
            }
        }
        Ok(())
    }

    pub(super) async fn open(client: &Client, settings: &NatsConfig) -> Result<Self, NatsError> {
        let (context, [queue, records, nodes, witnesses]) = (context(client), names(settings));
        Ok(Self {
            settings: settings.clone(),
            client: client.clone(),
            queue: context.get_stream_no_info(queue).await?,
            records: context.get_key_value(records).await?,
            nodes: context.get_key_value(nodes).await?,
            chunks: context.get_stream_no_info(format!("OBJ_{witnesses}")).await?,
            witnesses: context.get_object_store(witnesses).await?,
            context,
        })
    }

    /// As the nodes last set it.
    pub(super) fn lease(&self) -> Duration {
        self.nodes.stream.cached_info().config.max_age
    }

    pub(super) fn witness_bucket(&self) -> String {
        let [.., witnesses] = names(&self.settings);
        witnesses
    }

    pub(super) fn queue_subject(&self, lane: &Lane) -> String {
        format!("{}.queue.{}", self.settings.farm, lane.name())
    }

    /// Where a lane's name is sent when it has a new job. It only saves nodes a wait.
    pub(super) fn wakeup_subject(&self) -> String {
        format!("{}.bell", self.settings.farm)
    }

    /// Where a job's record is sent once it has ended. It only saves clients a wait.
    pub(super) fn ended_subject(&self, id: &str) -> String {
        format!("{}.ended.{id}", self.settings.farm)
    }
}

//! The streams that make a farm, and their configs.
//!
//! A node creates the streams that are missing, and never changes one that exists. Only `configure` does.

use super::api::{self, Refusal, STREAM_NOT_FOUND, has_code};
use super::settings::{NANOS_PER_MS, settings_of};
use super::streams::{Bucket, Names};
use super::{FarmChange, FarmSettings, NatsError, key_list};
use crate::NatsConfig;
use async_nats::Client;
use serde_json::{Value, json};
use std::time::Duration;

/// The fewest copies that survive the loss of a server.
const CLUSTER_REPLICAS: u64 = 3;

/// What a stream's `max_age` is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expiry {
    Lease,
    Ttl,
    Fixed(Duration),
}

/// One of a farm's streams.
pub(super) struct StreamPlan {
    pub(super) name: String,
    pub(super) expiry: Expiry,
    /// The part of its config that no setting changes.
    config: Value,
}

impl StreamPlan {
    /// The buckets are spelt out as the streams that they are, because async-nats' own way to make one asks first
    /// for account figures that a 2.9 server lacks. The bucket of nodes comes last: clients take it to mean that
    /// the farm is there.
    pub(super) fn all(names: &Names) -> [Self; 6] {
        let bucket = |bucket, expiry| Self {
            name: names.bucket_stream(bucket),
            expiry,
            config: json!({
                "subjects": [names.bucket_subject(bucket, ">")],
                "max_msgs_per_subject": 1,
                "deny_delete": true,
                "allow_rollup_hdrs": true,
                "allow_direct": true,
            }),
        };
        let queue = json!({ "subjects": [names.queue_subject("*")], "retention": "workqueue" });
        let inputs = json!({
            "subjects": [names.chunk_subject(">"), names.metadata_subject(">")],
            "allow_rollup_hdrs": true,
            "allow_direct": true,
        });
        [
            Self { name: names.queue_stream(), expiry: Expiry::Ttl, config: queue },
            Self { name: names.input_stream(), expiry: Expiry::Ttl, config: inputs },
            bucket(Bucket::Jobs, Expiry::Ttl),
            bucket(Bucket::Keys, Expiry::Fixed(key_list::MAX_AGE)),
            bucket(Bucket::Secret, Expiry::Fixed(Duration::ZERO)),
            bucket(Bucket::Nodes, Expiry::Lease),
        ]
    }

    pub(super) fn set_max_age(&self, config: &mut Value, settings: &FarmSettings) {
        let max_age = NANOS_PER_MS
            * match self.expiry {
                Expiry::Lease => settings.lease_ms,
                Expiry::Ttl => settings.ttl_ms,
                Expiry::Fixed(age) => age.as_millis() as u64,
            };
        config["max_age"] = max_age.into();
        // A job that is submitted again, however much later, must not be queued twice. And the server refuses a
        // window that is longer than `max_age`.
        if config["retention"] == "workqueue" || config["duplicate_window"].as_u64() > Some(max_age) {
            config["duplicate_window"] = max_age.into();
        }
    }

    /// `None` if the stream does not exist.
    pub(super) async fn info(&self, client: &Client) -> Result<Option<Value>, NatsError> {
        match api::stream_info(client, &self.name).await {
            Err(error) if has_code(&error, STREAM_NOT_FOUND) => Ok(None),
            info => info.map(Some),
        }
    }

    async fn create(&self, client: &Client, settings: &FarmSettings) -> Result<Value, NatsError> {
        let mut config = self.config.clone();
        config["name"] = self.name.as_str().into();
        config["storage"] = "file".into();
        // A full stream refuses new jobs, and drops none that it has accepted.
        config["discard"] = "new".into();
        config["num_replicas"] = settings.replicas.into();
        self.set_max_age(&mut config, settings);
        match api::request(client, &format!("STREAM.CREATE.{}", self.name), &config).await {
            // Another node may have created it meanwhile.
            Err(error) => self.info(client).await?.ok_or(error),
            created => created,
        }
    }
}

/// Creates the streams that a farm lacks. They get the settings of its queue, or in a new farm the config's.
pub(super) async fn create_missing_streams(client: &Client, config: &NatsConfig) -> Result<(), NatsError> {
    let [queue, others @ ..] = StreamPlan::all(&Names(config.farm.clone()));
    let wanted = FarmSettings::DEFAULT.with(&FarmChange::of(config));
    let queue_info = match queue.info(client).await? {
        Some(info) => info,
        None if config.replicas.is_none() && client.server_info().cluster.is_some() => {
            match queue.create(client, &FarmSettings { replicas: CLUSTER_REPLICAS, ..wanted }).await {
                // The cluster has fewer servers.
                Err(error) if error.is::<Refusal>() => queue.create(client, &wanted).await?,
                created => created?,
            }
        }
        None => queue.create(client, &wanted).await?,
    };
    let settings = FarmSettings { lease_ms: wanted.lease_ms, ..settings_of(&queue_info, &Value::Null) };
    for stream in others {
        if stream.info(client).await?.is_none() {
            stream.create(client, &settings).await?;
        }
    }
    Ok(())
}

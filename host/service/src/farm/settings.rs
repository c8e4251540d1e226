//! The settings that a farm's streams hold: its lease, its time to live and its replicas.
//!
//! A node creates the streams that are missing, and never changes one that exists. Only [`Farm::configure`] does.

use super::api::{self, Refusal, STREAM_NOT_FOUND, has_code};
use super::fingerprint::StoredFingerprint;
use super::key_list;
use super::secret_file::SecretFile;
use super::streams::{Bucket, Farm, Names};
use super::{NatsError, nats_failed};
use crate::{NatsConfig, Result, ServiceError};
use async_nats::Client;
use serde::Serialize;
use serde_json::{Value, json};
use std::num::NonZero;
use std::time::{Duration, SystemTime};

const SHORTEST_LEASE_MS: u64 = 1000;

/// The fewest copies that survive the loss of a server.
const CLUSTER_REPLICAS: u64 = 3;

const NANOS_PER_MS: u64 = 1_000_000;

/// What a farm's streams are set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FarmSettings {
    /// How long a node may be silent before its jobs go to another.
    pub lease_ms: u64,
    /// How long a job may wait, and how long its result is kept. 0 is for ever.
    pub ttl_ms: u64,
    /// The copies that a cluster keeps.
    pub replicas: u64,
}

/// A change to a farm. A setting that is `None` stays as it is.
#[derive(Clone, Debug, Default)]
pub struct FarmChange {
    /// See [`FarmSettings::lease_ms`].
    pub lease_ms: Option<NonZero<u32>>,
    /// See [`FarmSettings::ttl_ms`].
    pub ttl_ms: Option<NonZero<u32>>,
    /// See [`FarmSettings::replicas`].
    pub replicas: Option<NonZero<u16>>,
    /// Makes this machine's secret the farm's.
    pub replace_secret: bool,
    /// Makes the change even if jobs or results are lost by it.
    pub allow_data_loss: bool,
}

impl FarmChange {
    /// The settings that a config names.
    pub(super) fn of(config: &NatsConfig) -> Self {
        Self {
            lease_ms: config.lease_ms,
            ttl_ms: config.ttl_ms,
            replicas: config.replicas,
            ..Self::default()
        }
    }
}

fn max_age_ms(stream_info: &Value) -> u64 {
    stream_info["config"]["max_age"].as_u64().unwrap_or_default() / NANOS_PER_MS
}

/// The lease is the age at which the entries in the bucket of nodes expire.
pub(super) fn lease_of(nodes_info: &Value) -> Duration {
    Duration::from_millis(match max_age_ms(nodes_info) {
        0 => FarmSettings::DEFAULT.lease_ms,
        ms => ms.max(SHORTEST_LEASE_MS),
    })
}

impl FarmSettings {
    pub(super) const DEFAULT: Self = Self { lease_ms: 15_000, ttl_ms: 86_400_000, replicas: 1 };

    pub(super) fn with(self, change: &FarmChange) -> Self {
        Self {
            lease_ms: change.lease_ms.map_or(self.lease_ms, |ms| ms.get().into()),
            ttl_ms: change.ttl_ms.map_or(self.ttl_ms, |ms| ms.get().into()),
            replicas: change.replicas.map_or(self.replicas, |count| count.get().into()),
        }
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.lease_ms < SHORTEST_LEASE_MS || (1..self.lease_ms).contains(&self.ttl_ms) {
            return Err("`lease_ms` must be at least 1000, and `ttl_ms` at least `lease_ms`");
        }
        Ok(())
    }

    pub(super) fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms)
    }

    /// A warning for a node whose config names other settings than these.
    pub(super) fn compare_with(&self, config: &NatsConfig) -> Option<String> {
        let wanted = self.with(&FarmChange::of(config));
        let pairs = [
            ("lease_ms", self.lease_ms, wanted.lease_ms),
            ("ttl_ms", self.ttl_ms, wanted.ttl_ms),
            ("replicas", self.replicas, wanted.replicas),
        ];
        let (mut differences, mut command) = (Vec::new(), String::from("proofrack farm configure"));
        for (name, actual, wanted) in pairs.into_iter().filter(|(_, actual, wanted)| actual != wanted) {
            differences.push(format!("{name} = {actual}, not the config's {wanted}"));
            command += &format!(" --{} {wanted}", name.replace('_', "-"));
        }
        let differences = differences.join("; ");
        (wanted != *self).then(|| {
            format!(
                "this node goes by the farm's settings: {differences}. To change the farm, run `{command}`"
            )
        })
    }
}

/// What a stream's `max_age` is.
#[derive(Clone, Copy, PartialEq)]
enum Expiry {
    Lease,
    Ttl,
    Fixed(Duration),
}

/// One of a farm's streams.
struct StreamPlan {
    name: String,
    expiry: Expiry,
    /// The part of its config that no setting changes.
    config: Value,
}

impl StreamPlan {
    /// The buckets are spelt out as the streams that they are, because async-nats' own way to make one asks first
    /// for account figures that a 2.9 server lacks. The bucket of nodes comes last: clients take it to mean that
    /// the farm is there.
    fn all(names: &Names) -> [Self; 6] {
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

    fn set_max_age(&self, config: &mut Value, settings: &FarmSettings) {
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
    async fn info(&self, client: &Client) -> Result<Option<Value>, NatsError> {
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

fn settings_of(queue_info: &Value, nodes_info: &Value) -> FarmSettings {
    FarmSettings {
        lease_ms: lease_of(nodes_info).as_millis() as u64,
        ttl_ms: max_age_ms(queue_info),
        replicas: queue_info["config"]["num_replicas"].as_u64().unwrap_or(1),
    }
}

fn data_loss(what: String) -> ServiceError {
    ServiceError::bad_input(format_args!("{what}: wait until there are none, or give --allow-data-loss"))
}

impl Farm {
    pub(super) async fn settings(&self) -> Result<FarmSettings, NatsError> {
        let queue = api::stream_info(&self.client, &self.names.queue_stream()).await?;
        let nodes = api::stream_info(&self.client, &self.names.bucket_stream(Bucket::Nodes)).await?;
        Ok(settings_of(&queue, &nodes))
    }

    /// Changes only the settings that are named, and leaves every other field of each stream as the server has it.
    pub(super) async fn configure(&self, change: &FarmChange, config: &NatsConfig) -> Result<FarmSettings> {
        let settings = self.settings().await.map_err(nats_failed)?.with(change);
        settings.check().map_err(ServiceError::bad_input)?;
        if !change.allow_data_loss {
            self.refuse_data_loss(change).await?;
        }
        if change.replace_secret {
            let file = SecretFile::of(config)?;
            let new = StoredFingerprint::of(&file.read_or_create()?, &file);
            create_missing_streams(&self.client, config).await.map_err(nats_failed)?;
            self.replace_fingerprint(&new).await.map_err(nats_failed)?;
        }
        for stream in StreamPlan::all(&self.names) {
            let Some(info) = stream.info(&self.client).await.map_err(nats_failed)? else { continue };
            let mut config = info["config"].clone();
            if stream.expiry == Expiry::Lease && change.lease_ms.is_some()
                || stream.expiry == Expiry::Ttl && change.ttl_ms.is_some()
            {
                stream.set_max_age(&mut config, &settings);
            }
            if change.replicas.is_some() {
                config["num_replicas"] = settings.replicas.into();
            }
            if config != info["config"] {
                let updated =
                    api::request(&self.client, &format!("STREAM.UPDATE.{}", stream.name), &config).await;
                updated.map_err(|error| {
                    nats_failed(format!("{} was not changed: {error}", stream.name).into())
                })?;
            }
        }
        self.settings().await.map_err(nats_failed)
    }

    async fn refuse_data_loss(&self, change: &FarmChange) -> Result<()> {
        let state = async |stream: &str| -> Result<_, NatsError> {
            Ok(self.context.get_stream(stream).await?.cached_info().state.clone())
        };
        if change.replace_secret {
            let jobs = state(&self.names.queue_stream()).await.map_err(nats_failed)?.messages;
            if jobs > 0 {
                return Err(data_loss(format!(
                    "a new secret would fail the jobs in the queue, which has {jobs}"
                )));
            }
        }
        let Some(ttl) = change.ttl_ms else { return Ok(()) };
        for stream in StreamPlan::all(&self.names).iter().filter(|stream| stream.expiry == Expiry::Ttl) {
            let state = state(&stream.name).await.map_err(nats_failed)?;
            let oldest = SystemTime::from(state.first_timestamp).elapsed().unwrap_or_default();
            if state.messages > 0 && oldest > crate::millis(ttl) {
                return Err(data_loss(format!(
                    "the farm would delete its jobs and results older than {ttl} ms"
                )));
            }
        }
        Ok(())
    }
}

//! The settings that a farm's streams hold: its lease, its time to live and its replicas.

use super::streams::{Bucket, Farm};
use super::{NatsError, api};
use crate::{NatsConfig, Result};
use serde::Serialize;
use serde_json::Value;
use std::num::NonZero;
use std::time::Duration;

const SHORTEST_LEASE_MS: u64 = 1000;

pub(super) const NANOS_PER_MS: u64 = 1_000_000;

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

pub(super) fn settings_of(queue_info: &Value, nodes_info: &Value) -> FarmSettings {
    FarmSettings {
        lease_ms: lease_of(nodes_info).as_millis() as u64,
        ttl_ms: max_age_ms(queue_info),
        replicas: queue_info["config"]["num_replicas"].as_u64().unwrap_or(1),
    }
}

impl Farm {
    pub(super) async fn settings(&self) -> Result<FarmSettings, NatsError> {
        let queue = api::stream_info(&self.client, &self.names.queue_stream()).await?;
        let nodes = api::stream_info(&self.client, &self.names.bucket_stream(Bucket::Nodes)).await?;
        Ok(settings_of(&queue, &nodes))
    }
}

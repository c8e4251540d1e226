//! A connection to a farm, and the names of its streams and subjects. The names are a stored format.

use super::NatsError;
use super::api::{self, StoredMessage};
use super::connect::request_timeout;
use super::key_list::KeyListCache;
use super::record::{VERSION, VERSION_1};
use crate::json_name;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::{self, Context};
use async_nats::{Client, HeaderMap, header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE};
use proofrack_engine::Priority;
use std::time::Duration;

/// The jobs of one key at one priority. Each lane has a subject in the queue, and a consumer of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    /// The key's digest.
    pub(super) digest: String,
    pub(super) priority: Priority,
    /// The format of its jobs. Each format has its own lanes, so a node never pulls a job that it cannot read.
    pub(super) version: u32,
}

impl Lane {
    pub(super) fn name(&self) -> String {
        let name = format!("{}_{}", self.digest, json_name(self.priority));
        if self.version == VERSION_1 { name } else { format!("{name}_v{}", self.version) }
    }

    /// Reads a lane's name or subject. `None` for a lane of a later format.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (digest, rest) = text.rsplit('.').next()?.split_once('_')?;
        let (priority, version) = match rest.split_once("_v") {
            Some((priority, version)) => (priority, version.parse().ok().filter(|it| *it == VERSION)?),
            None => (rest, VERSION_1),
        };
        Some(Self { digest: digest.into(), priority: serde_json::from_value(priority.into()).ok()?, version })
    }
}

/// A farm's key-value buckets.
#[derive(Clone, Copy)]
pub(super) enum Bucket {
    /// Each job's record, by its id.
    Jobs,
    /// Each live node's entry.
    Nodes,
    /// The pages of the nodes' lists of keys.
    Keys,
    /// The fingerprint of the secret.
    Secret,
}

/// The names in the farm of this name.
#[derive(Clone)]
pub(super) struct Names(pub(super) String);

impl Names {
    fn bucket(&self, bucket: Bucket) -> String {
        let part = match bucket {
            Bucket::Jobs => "jobs",
            Bucket::Nodes => "nodes",
            Bucket::Keys => "keys",
            Bucket::Secret => "secret",
        };
        format!("{}_{part}", self.0)
    }

    pub(super) fn bucket_stream(&self, bucket: Bucket) -> String {
        format!("KV_{}", self.bucket(bucket))
    }

    pub(super) fn bucket_subject(&self, bucket: Bucket, key: &str) -> String {
        format!("$KV.{}.{key}", self.bucket(bucket))
    }

    pub(super) fn input_store(&self) -> String {
        format!("{}_witnesses", self.0)
    }

    pub(super) fn input_stream(&self) -> String {
        format!("OBJ_{}", self.input_store())
    }

    pub(super) fn chunk_subject(&self, name: &str) -> String {
        format!("$O.{}.C.{name}", self.input_store())
    }

    pub(super) fn metadata_subject(&self, encoded_name: &str) -> String {
        format!("$O.{}.M.{encoded_name}", self.input_store())
    }

    pub(super) fn queue_stream(&self) -> String {
        format!("{}_queue", self.0)
    }

    pub(super) fn queue_subject(&self, lane_name: &str) -> String {
        format!("{}.queue.{lane_name}", self.0)
    }

    /// Where a lane's name is sent when it has a new job. It only saves nodes a wait.
    pub(super) fn wakeup_subject(&self) -> String {
        format!("{}.bell", self.0)
    }

    /// Where a job's record is sent once it has ended. It only saves clients a wait.
    pub(super) fn ended_subject(&self, id: &str) -> String {
        format!("{}.ended.{id}", self.0)
    }
}

/// A connection to a farm. The other modules add what can be done with it.
pub(super) struct Farm {
    pub(super) names: Names,
    pub(super) client: Client,
    pub(super) context: Context,
    /// The streams' own lease, as it was when the connection was made.
    pub(super) lease: Duration,
    pub(super) key_lists: KeyListCache,
}

impl Farm {
    pub(super) fn new(names: Names, client: Client, lease: Duration) -> Self {
        let mut context = jetstream::new(client.clone());
        context.set_timeout(request_timeout(lease));
        Self { names, client, context, lease, key_lists: KeyListCache::default() }
    }

    /// The most bytes to send in one message: half of the server's limit, which leaves room for headers.
    pub(super) fn chunk_size(&self) -> usize {
        /// A larger chunk would keep pings and other requests waiting behind it.
        const LARGEST: usize = 512 << 10;
        LARGEST.min(self.client.max_payload() / 2)
    }

    pub(super) async fn get(&self, bucket: Bucket, key: &str) -> Result<Option<StoredMessage>, NatsError> {
        let subject = self.names.bucket_subject(bucket, key);
        api::last_message(&self.client, &self.names.bucket_stream(bucket), &subject).await
    }

    pub(super) async fn put(&self, bucket: Bucket, key: &str, value: Vec<u8>) -> Result<(), NatsError> {
        api::store(&self.client, self.names.bucket_subject(bucket, key), value).await.map(drop)
    }

    /// Stores a value if the key still has this revision, which is 0 for a new key. Returns the new revision.
    pub(super) async fn update(
        &self,
        bucket: Bucket,
        key: &str,
        value: Vec<u8>,
        revision: u64,
    ) -> Result<Option<u64>, NatsError> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, revision.to_string());
        let subject = self.names.bucket_subject(bucket, key);
        match self.context.publish_with_headers(subject, headers, value.into()).await?.await {
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
            stored => Ok(Some(stored?.sequence)),
        }
    }

    /// The lanes that hold jobs, queued or running, and how many each holds.
    pub(super) async fn occupied_lanes(&self) -> Result<Vec<(Lane, u64)>, NatsError> {
        let subjects = api::subjects(&self.client, &self.names.queue_stream()).await?;
        Ok(subjects.into_iter().filter_map(|(subject, jobs)| Some((Lane::parse(&subject)?, jobs))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_has_its_own_lanes_and_a_later_ones_are_passed_over() {
        for (version, name) in [(1, "ab_high"), (2, "ab_high_v2")] {
            let lane = Lane { digest: "ab".into(), priority: Priority::High, version };
            assert_eq!(
                (&*lane.name(), Lane::parse(&format!("my_farm.queue.{name}"))),
                (name, Some(lane.clone()))
            );
        }
        assert_eq!(["ab_high_v3", "ab_soon", "ab"].map(Lane::parse), [None, None, None]);
    }
}

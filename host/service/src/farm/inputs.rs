//! Jobs' inputs in the object store: packed witnesses, and sectors.
//!
//! They are deleted message by message. The store's own `delete` purges, which a 2.9 server goes on
//! counting against its storage limit, and leaves a note that keeps the chunks' file on the disk.

use super::streams::Farm;
use super::{NatsError, retry};
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::object_store::{InfoErrorKind, ObjectInfo};
use async_nats::jetstream::stream::{DirectGetErrorKind, LastRawMessageErrorKind};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Each chunk is a round trip. This is half of the largest message that a server takes by default.
const CHUNK_BYTES: usize = 512 << 10;

/// The server's ways to say that a message is not there to delete.
const ALREADY_DELETED: [u64; 3] = [10037, 10043, 10057];

impl Farm {
    /// Repeats an upload that an outage cut short, but not one that the server refused. Neither leaves chunks.
    pub(super) async fn store_input(
        &self,
        name: &str,
        message: &[u8],
        limit: Duration,
    ) -> Result<(), NatsError> {
        let is_repeat = AtomicBool::new(false);
        let attempt = || async {
            if is_repeat.swap(true, Ordering::Relaxed) {
                self.sweep(name).await?;
            }
            match self.upload(name, message).await {
                Err(error) if error.kind() != PublishErrorKind::Other => Err(error.into()),
                answer => Ok(answer),
            }
        };
        let stored = retry(limit, attempt).await.and_then(|answer| Ok(answer?));
        if stored.is_err() {
            // With the server away, they expire.
            let _ = self.sweep(name).await;
        }
        stored
    }

    fn witness_subject(&self, part: &str, name: &str) -> String {
        format!("$O.{}.{part}.{name}", self.witness_bucket())
    }

    fn info_subject(&self, name: &str) -> String {
        self.witness_subject("M", &URL_SAFE.encode(name))
    }

    /// Writes an object as the store's own `put` does, which keeps to itself where a failed one's chunks are.
    async fn upload(&self, name: &str, message: &[u8]) -> Result<(), PublishError> {
        let chunks = message.chunks(CHUNK_BYTES.min(self.client.server_info().max_payload / 2));
        let mut sequences = Vec::new();
        for chunk in chunks {
            let stored =
                self.context.publish(self.witness_subject("C", name), chunk.to_vec().into()).await?.await?;
            sequences.push(stored.sequence.to_string());
        }
        let info = json!({
            "name": name,
            "bucket": self.witness_bucket(),
            "nuid": name,
            "size": message.len(),
            "chunks": sequences.len(),
            "metadata": { "sequences": sequences.join(" ") },
            "digest": format!("SHA-256={}", URL_SAFE.encode(Sha256::digest(message))),
        });
        self.context.publish(self.info_subject(name), info.to_string().into()).await?.await.map(drop)
    }

    pub(super) async fn find_input(&self, name: &str) -> Result<Option<ObjectInfo>, NatsError> {
        match self.witnesses.info(name).await {
            Ok(found) => Ok(Some(found).filter(|found| !found.deleted)),
            Err(error) if error.kind() == InfoErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// `None` once it has been deleted. The store's own reader makes a consumer for each object, which a
    /// cluster must agree on, and panics if the server is away then. So this asks for the chunks.
    pub(super) async fn read_input(&self, found: &ObjectInfo) -> Result<Option<Vec<u8>>, NatsError> {
        let (subject, mut message, mut next) = (self.witness_subject("C", &found.nuid), Vec::new(), 1);
        message.try_reserve_exact(found.size)?;
        while message.len() < found.size {
            let chunk = match self.chunks.direct_get_next_for_subject(&subject, Some(next)).await {
                Ok(chunk) => chunk,
                Err(_) if self.find_input(&found.name).await?.is_none() => return Ok(None),
                Err(error) => return Err(error.into()),
            };
            message.extend_from_slice(&chunk.payload);
            next = chunk.sequence + 1;
        }
        Ok(Some(message))
    }

    /// What describes it goes last, so that a deletion that was cut short can be repeated.
    pub(super) async fn delete_input(&self, name: &str) -> Result<(), NatsError> {
        let info = match self.chunks.get_last_raw_message_by_subject(&self.info_subject(name)).await {
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => return Ok(()),
            found => found?,
        };
        let found: ObjectInfo = serde_json::from_slice(&info.payload)?;
        for chunk in found.metadata.get("sequences").map_or("", String::as_str).split_whitespace() {
            self.delete_message(chunk.parse()?).await?;
        }
        self.delete_message(info.sequence).await
    }

    /// Deletes whatever an unfinished upload has left.
    async fn sweep(&self, name: &str) -> Result<(), NatsError> {
        for subject in [self.info_subject(name), self.witness_subject("C", name)] {
            let mut next = 1;
            loop {
                let sequence = match self.chunks.direct_get_next_for_subject(&subject, Some(next)).await {
                    Err(error) if error.kind() == DirectGetErrorKind::NotFound => break,
                    found => found?.sequence,
                };
                self.delete_message(sequence).await?;
                next = sequence + 1;
            }
        }
        Ok(())
    }

    /// Having the server overwrite it would more than double what a job costs it.
    async fn delete_message(&self, sequence: u64) -> Result<(), NatsError> {
        let subject = format!("STREAM.MSG.DELETE.OBJ_{}", self.witness_bucket());
        let reply: Value =
            self.context.request(subject, &json!({ "seq": sequence, "no_erase": true })).await?;
        match reply["error"]["err_code"].as_u64() {
            Some(code) if !ALREADY_DELETED.contains(&code) => Err(reply["error"].to_string().into()),
            _ => Ok(()),
        }
    }
}

//! Jobs' inputs in the object store: packed witnesses, and Filecoin's inputs. This module moves bytes that its
//! callers encrypt.
//!
//! They are deleted message by message. The store's own `delete` purges, which a 2.9 server goes on
//! counting against its storage limit, and leaves a marker that keeps the chunks' file on the disk.

use super::api::{self, Refusal, StoredMessage};
use super::record::Record;
use super::streams::Farm;
use super::{NatsError, retry_unless_refused};
use async_nats::jetstream::object_store::ObjectInfo;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde_json::json;
use sha2::{Digest, Sha256};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// An object's digest, as the object store writes it.
pub(super) fn object_digest(bytes: &[u8]) -> String {
    format!("SHA-256={}", URL_SAFE.encode(Sha256::digest(bytes)))
}

impl Farm {
    /// Repeats an upload that an outage or an overloaded server cut short, but not one that the server refused.
    /// A failed upload leaves no chunks.
    pub(super) async fn store_input(
        &self,
        name: &str,
        bytes: &[u8],
        limit: Duration,
    ) -> Result<(), NatsError> {
        let (is_repeat, digest) = (AtomicBool::new(false), object_digest(bytes));
        let attempt = || async {
            if is_repeat.swap(true, Ordering::Relaxed) {
                self.delete_partial_upload(name).await?;
            }
            self.upload(name, bytes, &digest).await
        };
        let stored = retry_unless_refused(limit, attempt).await;
        if stored.is_err() {
            // With the server away, the chunks expire.
            let _ = self.delete_partial_upload(name).await;
        }
        stored
    }

    fn metadata_subject(&self, name: &str) -> String {
        self.names.metadata_subject(&URL_SAFE.encode(name))
    }

    /// Writes an object as the store's own `put` does, but under a subject that a failed upload can be found by.
    async fn upload(&self, name: &str, bytes: &[u8], digest: &str) -> Result<(), NatsError> {
        let mut sequences = Vec::new();
        for chunk in bytes.chunks(self.chunk_size()) {
            sequences.push(api::store(&self.client, self.names.chunk_subject(name), chunk.into()).await?);
        }
        let info = json!({
            "name": name,
            "bucket": self.names.input_store(),
            "nuid": name,
            "size": bytes.len(),
            "chunks": sequences.len(),
            "metadata": { "sequences": Vec::from_iter(sequences.iter().map(u64::to_string)).join(" ") },
            "digest": digest,
        });
        api::store(&self.client, self.metadata_subject(name), info.to_string().into()).await.map(drop)
    }

    async fn metadata(&self, name: &str) -> Result<Option<StoredMessage>, NatsError> {
        api::last_message(&self.client, &self.names.input_stream(), &self.metadata_subject(name)).await
    }

    pub(super) async fn find_input(&self, name: &str) -> Result<Option<ObjectInfo>, NatsError> {
        let Some(message) = self.metadata(name).await? else { return Ok(None) };
        Ok(Some(serde_json::from_slice::<ObjectInfo>(&message.payload)?).filter(|found| !found.deleted))
    }

    /// The first message on a subject of the store, from this sequence number on.
    async fn next_message(&self, subject: &str, from: u64) -> Result<Option<StoredMessage>, NatsError> {
        let query = json!({ "seq": from, "next_by_subj": subject });
        api::message(&self.client, &self.names.input_stream(), &query).await
    }

    /// Appends an object's chunks to `bytes`, and stops early if one has been deleted. The store's own reader makes
    /// a consumer for each object, which a cluster must agree on, and panics if the server is away then.
    pub(super) async fn read_input(&self, found: &ObjectInfo, bytes: &mut Vec<u8>) -> Result<(), NatsError> {
        let stream = self.context.get_stream_no_info(self.names.input_stream()).await?;
        let (subject, mut next) = (self.names.chunk_subject(&found.nuid), 1);
        // A direct read is the cheaper, but goes to any replica, which may lag or be silent.
        let mut is_direct = true;
        while bytes.len() < found.size {
            if is_direct && let Ok(chunk) = stream.direct_get_next_for_subject(&subject, Some(next)).await {
                bytes.extend_from_slice(&chunk.payload);
                next = chunk.sequence + 1;
                continue;
            }
            is_direct = false;
            let Some(chunk) = self.next_message(&subject, next).await? else { break };
            bytes.extend_from_slice(&chunk.payload);
            next = chunk.sequence + 1;
        }
        Ok(())
    }

    /// A deletion that the server refuses is logged, and does not keep the job from ending.
    pub(super) async fn delete_input(&self, record: &Record) -> Result<(), NatsError> {
        match self.delete_object(&record.input_name).await {
            Err(error) if error.is::<Refusal>() => {
                log::warn!(
                    "job {}: its input stays in NATS until it expires, because the server refused to delete it: \
                     {error}. The stream {} must allow deletion, so it cannot have `deny_delete`",
                    record.report.id,
                    self.names.input_stream()
                );
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The metadata goes last, so that a deletion that was cut short can be repeated.
    async fn delete_object(&self, name: &str) -> Result<(), NatsError> {
        let Some(metadata) = self.metadata(name).await? else { return Ok(()) };
        let found: ObjectInfo = serde_json::from_slice(&metadata.payload)?;
        for chunk in found.metadata.get("sequences").map_or("", String::as_str).split_whitespace() {
            self.delete_message(chunk.parse()?).await?;
        }
        self.delete_message(metadata.sequence).await
    }

    async fn delete_partial_upload(&self, name: &str) -> Result<(), NatsError> {
        for subject in [self.metadata_subject(name), self.names.chunk_subject(name)] {
            let mut next = 1;
            while let Some(message) = self.next_message(&subject, next).await? {
                self.delete_message(message.sequence).await?;
                next = message.sequence + 1;
            }
        }
        Ok(())
    }

    /// The server is not asked to overwrite the message, which would more than double what a job costs it.
    async fn delete_message(&self, sequence: u64) -> Result<(), NatsError> {
        let (stream, body) = (self.names.input_stream(), json!({ "seq": sequence, "no_erase": true }));
        let Err(error) = api::request(&self.client, &format!("STREAM.MSG.DELETE.{stream}"), &body).await
        else {
            return Ok(());
        };
        // The server has one code, 10057, both for a message that is already gone and for a deletion that it denies.
        match api::message(&self.client, &stream, &json!({ "seq": sequence })).await? {
            Some(_) => Err(error),
            None => Ok(()),
        }
    }
}

//! A job's record: the one place that says who has tried it, and how it ended.

use super::NatsError;
use super::streams::{Bucket, Farm, Lane};
use crate::{JobReport, ServiceError, Submission};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The format of jobs whose input is not encrypted. They are still proved and fetched, but no longer made.
pub(super) const VERSION_1: u32 = 1;

/// The format of new jobs. A job keeps its version for life, so the client that made it can read its result.
pub(super) const VERSION: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) version: u32,
    #[serde(rename = "order")]
    pub(super) submission: Submission,
    pub(super) key_digest: String,
    /// The input's name in the object store.
    #[serde(rename = "witness")]
    pub(super) input_name: String,
    /// Of a job with an idempotency key: what tells a retry from another job.
    pub(super) request_digest: Option<String>,
    /// The fingerprint of the secret that encrypted its input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) secret_fingerprint: Option<String>,
    pub(super) report: JobReport,
    /// A random name for the latest try, by which a node knows its own claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) claim: Option<String>,
    /// The nodes whose latest try ended in trouble of their own. Those tries do not count against `max_tries`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) troubled_nodes: BTreeSet<String>,
    /// One node's `bad_witness_or_key`, while the job waits for another node to confirm it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unconfirmed_error: Option<ServiceError>,
    /// The sequence number at which this copy was read or written. 0 before it is stored.
    #[serde(skip)]
    pub(super) revision: u64,
}

/// What the queue carries.
#[derive(Serialize, Deserialize)]
pub(super) struct QueueMessage {
    pub(super) version: u32,
    pub(super) id: String,
}

impl QueueMessage {
    /// `None` for bytes that no version wrote.
    pub(super) fn decode(bytes: &[u8]) -> Result<Option<Self>, NatsError> {
        match version(bytes) {
            Ok(VERSION_1 | VERSION) | Err(_) => {
                Ok(serde_json::from_slice(bytes).ok().filter(|it: &Self| crate::is_id(&it.id)))
            }
            Ok(version) => Err(too_new("a job in the queue", version)),
        }
    }
}

fn version(bytes: &[u8]) -> serde_json::Result<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    serde_json::from_slice(bytes).map(|it: Versioned| it.version)
}

fn too_new(what: &str, version: u32) -> NatsError {
    format!("{what} has version {version}, which needs a later proofrack").into()
}

impl Record {
    /// A new job, with neither an idempotency key nor a secret yet.
    pub(super) fn new(id: String, submission: &Submission, key_digest: String) -> Self {
        Self {
            version: VERSION,
            submission: submission.clone(),
            key_digest,
            input_name: crate::new_id(),
            request_digest: None,
            secret_fingerprint: None,
            report: JobReport::queued(id, submission),
            claim: None,
            troubled_nodes: BTreeSet::new(),
            unconfirmed_error: None,
            revision: 0,
        }
    }

    /// What its input's encryption is bound to, so that the input cannot be moved to another job or key.
    pub(super) fn associated_data(&self) -> String {
        format!("{} {} {}", self.report.id, self.key_digest, self.input_name)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, NatsError> {
        match version(bytes)? {
            VERSION_1 | VERSION => Ok(serde_json::from_slice(bytes)?),
            version => Err(too_new("the job's record", version)),
        }
    }

    pub(super) fn lane(&self) -> Lane {
        Lane { digest: self.key_digest.clone(), priority: self.submission.priority, version: self.version }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.report.state.is_final()
    }

    /// What is left of its deadline, by this machine's clock.
    pub(super) fn ms_left(&self) -> Option<u32> {
        let age = crate::report::unix_ms().saturating_sub(self.report.submitted_at_ms);
        self.submission.deadline_ms.map(|ms| ms.saturating_sub(age.try_into().unwrap_or(u32::MAX)))
    }
}

impl Farm {
    pub(super) async fn record(&self, id: &str) -> Result<Option<Record>, NatsError> {
        let Some(message) = self.get(Bucket::Jobs, id).await? else { return Ok(None) };
        Ok(Some(Record { revision: message.sequence, ..Record::decode(&message.payload)? }))
    }

    /// Stores a record unless another has been stored since its revision. Returns the one that is stored now,
    /// and whether it is this one.
    pub(super) async fn compare_and_swap(&self, mut record: Record) -> Result<(Record, bool), NatsError> {
        loop {
            let (id, bytes) = (&record.report.id, serde_json::to_vec(&record)?);
            if let Some(revision) = self.update(Bucket::Jobs, id, bytes, record.revision).await? {
                return Ok((Record { revision, ..record }, true));
            }
            match self.record(id).await? {
                Some(other) => return Ok((other, false)),
                // It expired while its job ran.
                None if record.revision != 0 => record.revision = 0,
                None => return Err("the job's record has been deleted, and its id cannot be used".into()),
            }
        }
    }

    /// Changes the latest record of a job that has not ended. `change` may be called several times.
    pub(super) async fn change(
        &self,
        known: &Record,
        change: impl Fn(&mut Record),
    ) -> Result<Record, NatsError> {
        let (mut record, mut is_stored) = (known.clone(), false);
        while !is_stored && !record.has_ended() {
            change(&mut record);
            (record, is_stored) = self.compare_and_swap(record).await?;
        }
        Ok(record)
    }

    /// Tells whoever waits for a job that has ended, and deletes its input.
    pub(super) async fn close(&self, record: &Record) -> Result<(), NatsError> {
        self.client
            .publish(self.names.ended_subject(&record.report.id), serde_json::to_vec(record)?.into())
            .await?;
        self.delete_input(record).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_is_read_for_ever_and_a_later_one_is_not_misread() {
        let stored = r#"{"version": 1, "order": {"key": "k", "priority": "high", "backend": null, "deadline_ms": 5},
            "key_digest": "ab", "witness": "w", "request_digest": null, "report": {"id": "1", "key": "k",
            "priority": "high", "state": "running", "submitted_at_ms": 1, "attempts": [], "phases": [],
            "tries": [{"node": "gpu1-0a1b2c", "problem": null}]}}"#;
        let record = Record::decode(stored.as_bytes()).unwrap();
        assert_eq!((record.lane().name(), record.ms_left()), ("ab_high".into(), Some(0)));
        assert_eq!((record.has_ended(), &*record.report.tries[0].node), (false, "gpu1-0a1b2c"));
        assert!(Record::decode(br#"{"version": 3}"#).is_err_and(|error| error.to_string().contains("later")));
    }

    #[test]
    fn a_later_versions_job_is_left_in_the_queue_and_only_rubbish_is_dropped() {
        let id = "0".repeat(32);
        let decode = |text: &str| QueueMessage::decode(text.as_bytes()).map(|it| it.map(|it| it.id)).ok();
        assert_eq!(decode(&format!(r#"{{"version": 1, "id": "{id}"}}"#)), Some(Some(id)));
        assert_eq!(decode(r#"{"version": 3, "job": 7}"#), None);
        assert_eq!([decode("hello"), decode(r#"{"version": 1, "id": ">"}"#)], [Some(None), Some(None)]);
    }
}

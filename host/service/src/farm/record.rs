//! A job's record: the one place that says who has tried it, and how it ended.

use super::NatsError;
use super::streams::{Farm, Lane};
use crate::{JobReport, Submission, json_name};
use async_nats::jetstream::kv::UpdateErrorKind;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) const VERSION: u32 = 1;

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
    pub(super) report: JobReport,
    /// What this copy was read or written as. 0 before it is stored.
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
            Ok(VERSION) | Err(_) => {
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

/// What tells a retry from another job with the same idempotency key. Records store it, so its bytes must not
/// change. The key itself is not stored, so the digest gives no way to test a guess at the witness.
pub(super) fn request_digest(
    idempotency_key: &str,
    key_digest: &str,
    submission: &Submission,
    input: &[u8],
) -> String {
    let escape = |c: char| if c.is_ascii() && c != '\'' { c.escape_default().to_string() } else { c.into() };
    let quote = |text: &str| format!("\"{}\"", text.chars().map(escape).collect::<String>());
    let [name, key, priority] = [idempotency_key, key_digest, &json_name(submission.priority)].map(quote);
    let backend =
        submission.backend.as_deref().map_or("None".into(), |name| format!("Some({})", quote(name)));
    hex::encode(
        Sha256::new_with_prefix(format!("({name}, {key}, {priority}, {backend})"))
            .chain_update(input)
            .finalize(),
    )
}

impl Record {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, NatsError> {
        match version(bytes)? {
            VERSION => Ok(serde_json::from_slice(bytes)?),
            version => Err(too_new("the job's record", version)),
        }
    }

    pub(super) fn lane(&self) -> Lane {
        Lane { digest: self.key_digest.clone(), priority: self.submission.priority }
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
    /// Asks the stream's leader: a replica that lags could deny that there is a record.
    pub(super) async fn record(&self, id: &str) -> Result<Option<Record>, NatsError> {
        match self
            .records
            .stream
            .get_last_raw_message_by_subject(&format!("{}{id}", self.records.prefix))
            .await
        {
            Ok(message) if message.payload.is_empty() => Ok(None),
            Ok(message) => {
                Ok(Some(Record { revision: message.sequence, ..Record::decode(&message.payload)? }))
            }
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Stores a record unless another has been stored since its revision. Returns the one that stands,
    /// and whether it is this one.
    pub(super) async fn compare_and_swap(&self, mut record: Record) -> Result<(Record, bool), NatsError> {
        loop {
            match self
                .records
                .update(&record.report.id, serde_json::to_vec(&record)?.into(), record.revision)
                .await
            {
                Ok(revision) => return Ok((Record { revision, ..record }, true)),
                Err(error) if error.kind() != UpdateErrorKind::WrongLastRevision => return Err(error.into()),
                Err(_) => match self.record(&record.report.id).await? {
                    Some(other) => return Ok((other, false)),
                    // It expired while its job ran.
                    None if record.revision != 0 => record.revision = 0,
                    None => return Err("the job's record has been deleted, and its id cannot be used".into()),
                },
            }
        }
    }

    /// Changes the latest report of a job that has not ended. `change` may be called several times.
    pub(super) async fn change(
        &self,
        known: &Record,
        change: impl Fn(&mut JobReport),
    ) -> Result<Record, NatsError> {
        let (mut record, mut stands) = (known.clone(), false);
        while !stands && !record.has_ended() {
            change(&mut record.report);
            (record, stands) = self.compare_and_swap(record).await?;
        }
        Ok(record)
    }

    /// Tells whoever waits for a job that has ended, and deletes its input.
    pub(super) async fn close(&self, record: &Record) -> Result<(), NatsError> {
        self.client
            .publish(self.ended_subject(&record.report.id), serde_json::to_vec(record)?.into())
            .await?;
        self.delete_input(&record.input_name).await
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
        assert!(Record::decode(br#"{"version": 2}"#).is_err_and(|error| error.to_string().contains("later")));
    }

    #[test]
    fn a_requests_digest_hashes_the_text_that_version_1_defines() {
        let named = Submission { backend: Some("gpü".into()), ..Submission::default() };
        for (name, submission, text) in [
            ("job 1", &Submission::default(), r#"("job 1", "ab", "normal", None)pack"#),
            ("\"it's\"\t\\", &named, r#"("\"it's\"\t\\", "ab", "normal", Some("gpü"))pack"#),
        ] {
            assert_eq!(request_digest(name, "ab", submission, b"pack"), hex::encode(Sha256::digest(text)));
        }
    }

    #[test]
    fn a_later_versions_job_is_left_in_the_queue_and_only_rubbish_is_dropped() {
        let id = "0".repeat(32);
        let decode = |text: &str| QueueMessage::decode(text.as_bytes()).map(|it| it.map(|it| it.id)).ok();
        assert_eq!(decode(&format!(r#"{{"version": 1, "id": "{id}"}}"#)), Some(Some(id)));
        assert_eq!(decode(r#"{"version": 2, "job": 7}"#), None);
        assert_eq!([decode("hello"), decode(r#"{"version": 1, "id": ">"}"#)], [Some(None), Some(None)]);
    }
}

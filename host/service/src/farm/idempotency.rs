//! What an idempotency key makes of a job: its id, and the digest that tells a retry from another job.
//!
//! Records store both, so their bytes must not change. Both are keyed with the farm's secret. A plain hash would let
//! a reader of the record test a guess at the witness, from which clients often derive the idempotency key.

use super::secret::Secret;
use crate::{Submission, json_name};
use serde_json::json;
use sha2::{Digest, Sha256};

/// A job as a client that names it sends it.
pub(super) struct NamedRequest<'a> {
    pub(super) idempotency_key: &'a str,
    pub(super) key_digest: &'a str,
    pub(super) submission: &'a Submission,
    pub(super) input: &'a [u8],
}

impl NamedRequest<'_> {
    pub(super) fn id(&self, secret: &Secret) -> String {
        hex::encode(&secret.mac("job id", &[self.idempotency_key.as_bytes()])[..16])
    }

    /// It leaves out the key's name, the label, and the deadline, since a client that retries has less time left.
    pub(super) fn digest(&self, secret: &Secret) -> String {
        let Submission { priority, backend, input: kind, miner_and_sector, .. } = self.submission;
        let options =
            json!([self.idempotency_key, self.key_digest, priority, backend, kind, miner_and_sector])
                .to_string();
        hex::encode(secret.mac("request", &[options.as_bytes(), self.input]))
    }

    /// The id that the job has if it was first sent in version 1.
    pub(super) fn version_1_id(&self) -> String {
        hex::encode(&Sha256::digest(self.idempotency_key)[..16])
    }

    /// Whether it asks for what a job of version 1 did. That version's digest lacks the kind, the miner and the sector.
    pub(super) fn repeats_version_1(&self, first: &Submission, digest: Option<&str>) -> bool {
        let undigested = |it: &Submission| (it.input, it.miner_and_sector);
        undigested(first) == undigested(self.submission) && digest == Some(&self.version_1_digest())
    }

    /// Version 1 hashes the options as Rust prints a tuple, and then the input.
    fn version_1_digest(&self) -> String {
        let escape =
            |c: char| if c.is_ascii() && c != '\'' { c.escape_default().to_string() } else { c.into() };
        let quote = |text: &str| format!("\"{}\"", text.chars().map(escape).collect::<String>());
        let [name, key, priority] =
            [self.idempotency_key, self.key_digest, &json_name(self.submission.priority)].map(quote);
        let backend =
            self.submission.backend.as_deref().map_or("None".into(), |name| format!("Some({})", quote(name)));
        let options = format!("({name}, {key}, {priority}, {backend})");
        hex::encode(Sha256::new_with_prefix(options).chain_update(self.input).finalize())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request<'a>(idempotency_key: &'a str, submission: &'a Submission) -> NamedRequest<'a> {
        NamedRequest { idempotency_key, key_digest: "ab", submission, input: b"pack" }
    }

    #[test]
    fn version_1_hashes_the_text_that_it_defines() {
        let named = Submission { backend: Some("gpü".into()), ..Submission::default() };
        for (name, submission, text) in [
            ("job 1", &Submission::default(), r#"("job 1", "ab", "normal", None)pack"#),
            ("\"it's\"\t\\", &named, r#"("\"it's\"\t\\", "ab", "normal", Some("gpü"))pack"#),
        ] {
            assert_eq!(request(name, submission).version_1_digest(), hex::encode(Sha256::digest(text)));
        }
    }

    #[test]
    fn another_miner_or_sector_is_another_job_in_each_version_and_another_label_is_not() {
        let first = Submission { miner_and_sector: Some((1000, 7)), ..Submission::default() };
        let (secret, stored) = (Secret::new(b"a"), request("job", &first));
        for (miner_and_sector, is_same) in
            [(Some((1000, 7)), true), (Some((1000, 8)), false), (Some((1001, 7)), false), (None, false)]
        {
            let second = Submission { miner_and_sector, label: Some("again".into()), ..first.clone() };
            let retry = request("job", &second);
            assert_eq!(retry.repeats_version_1(&first, Some(&stored.version_1_digest())), is_same);
            assert_eq!(retry.digest(&secret) == stored.digest(&secret), is_same);
        }
    }

    /// The expected values are from Python's `hmac`.
    #[test]
    fn version_2_is_keyed_with_the_secret_and_keeps_its_bytes() {
        let submission = Submission::default();
        let (request, secret, other) = (request("job 1", &submission), Secret::new(b"a"), Secret::new(b"b"));
        assert_eq!(request.id(&secret), "d78654d7b83e94787fb8f4e93082e78b");
        assert_eq!(
            request.digest(&secret),
            "5268f322664efe060f8fd82faa9cbbb0cdb3233a3febd75cd61e728cfaa6b8ab"
        );
        assert!(
            request.id(&other) != request.id(&secret) && request.digest(&other) != request.digest(&secret)
        );
    }
}

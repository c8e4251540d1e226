//! A client's view of a farm's nodes, and which of their keys a job means.

use super::fingerprint::StoredFingerprint;
use super::members::Member;
use crate::{Result, ServiceError, Submission};
use std::collections::BTreeSet;
use std::time::Instant;

/// An error names no more of the nodes' keys than this.
const MOST_KEYS_LISTED: usize = 20;

/// What a client must know of a farm before it sends a job.
pub(super) struct Snapshot {
    pub(super) nodes: Vec<Member>,
    pub(super) fingerprint: Option<StoredFingerprint>,
    pub(super) taken: Instant,
}

impl Snapshot {
    /// The digest of the key that a job means, if a node has that key and a route for the job.
    pub(super) fn find_key(&self, submission: &Submission, digest: Option<[u8; 32]>) -> Result<String> {
        let digest = self.choose_key(&submission.key, digest.map(hex::encode))?;
        if self.nodes.iter().any(|node| node.has_route(&digest, submission)) {
            return Ok(digest);
        }
        let backend = submission.backend.as_ref().map(|name| format!(", and a backend named {name:?}"));
        Err(ServiceError::no_backend(format!(
            "no node with the key {} has a route at {} priority{}",
            submission.key,
            crate::json_name(submission.priority),
            backend.unwrap_or_default()
        )))
    }

    /// Without a digest, it is the one that the nodes give the name, if they agree on one.
    fn choose_key(&self, name: &str, digest: Option<String>) -> Result<String> {
        let keys = || self.nodes.iter().flat_map(|node| node.keys.iter());
        let fitting: BTreeSet<_> = match &digest {
            Some(digest) => keys().filter(|key| key.digest == *digest).map(|key| &key.digest).collect(),
            None => keys().filter(|key| key.name == name).map(|key| &key.digest).collect(),
        };
        let list = |only_this_name: bool| {
            let keys = keys().filter(|key| !only_this_name || key.name == name);
            let all = BTreeSet::from_iter(keys.map(|key| format!("{} ({:.12})", key.name, key.digest)));
            let listed = Vec::from_iter(all.iter().take(MOST_KEYS_LISTED).map(String::as_str)).join(", ");
            match all.len() {
                0 => "none".into(),
                1..=MOST_KEYS_LISTED => listed,
                count => format!("{listed} and {} more, which `status` lists", count - MOST_KEYS_LISTED),
            }
        };
        match (Vec::from_iter(fitting).as_slice(), digest) {
            ([only], _) => Ok((*only).clone()),
            ([], Some(digest)) => Err(ServiceError::no_backend(format!(
                "no node has the key {name} ({digest:.12}); they have: {}",
                list(false)
            ))),
            ([], None) => Err(ServiceError::no_backend(format!(
                "no node has a key named {name:?}; they have: {}",
                list(false)
            ))),
            _ => Err(ServiceError::bad_input(format_args!(
                "the nodes have different keys named {name:?}: {}; give --config with the one that you mean",
                list(true)
            ))),
        }
    }
}

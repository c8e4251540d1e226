//! The list of a node's keys.
//!
//! With many keys it is larger than one message, and it seldom changes. So it is not part of the node's entry, which
//! is sent several times a lease. It is stored in pages under its own digest, and the entry names that digest.

use super::NatsError;
use super::streams::{Bucket, Farm};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use proofrack_engine::{Engine, Priority, Request};
use proofrack_prover::{Key, NamedKeys, Prover};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// A list that no node stores again expires after this long.
pub(super) const MAX_AGE: Duration = Duration::from_secs(3600);

const RENEW_EVERY: Duration = Duration::from_secs(MAX_AGE.as_secs() / 4);

const PRIORITIES: [Priority; 4] = [Priority::Urgent, Priority::High, Priority::Normal, Priority::Low];

/// A key of the prover's, with the name that jobs ask for it by.
pub(super) type NamedKey = (String, Arc<Key>);

/// A key as other machines see it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NodeKey {
    pub(super) name: String,
    pub(super) digest: String,
    /// The priorities at which it has a route.
    pub(super) routed: Vec<Priority>,
    /// Those at which a backend on that route is ready, so that the node pulls.
    pub(super) pulled: Vec<Priority>,
}

pub(super) type KeyList = Arc<Vec<NodeKey>>;

/// Where a list is stored.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct KeyListId {
    digest: String,
    pages: usize,
}

/// The lists that a connection has read. What is stored under an id never changes.
pub(super) type KeyListCache = Mutex<HashMap<KeyListId, KeyList>>;

impl KeyListId {
    fn page_key(&self, page: usize) -> String {
        format!("{}.{page}", self.digest)
    }
}

fn list_keys(keys: &NamedKeys, engine: &Engine) -> Vec<NodeKey> {
    let describe = |(name, key): &NamedKey| {
        let shape = key.shape();
        let requests = PRIORITIES.map(|priority| Request { priority, ..Request::default() }).into_iter();
        let routed = requests.clone().filter(|request| engine.check_route(&shape, *request).is_ok());
        let pulled = requests.filter(|request| engine.first_ready(&shape, *request).is_some());
        NodeKey {
            name: name.clone(),
            digest: hex::encode(key.digest()),
            routed: routed.map(|request| request.priority).collect(),
            pulled: pulled.map(|request| request.priority).collect(),
        }
    };
    keys.iter().map(describe).collect()
}

/// Whether each backend takes jobs. Any key will do to ask with, since a job that names a backend follows no route.
fn ready_backends(keys: &NamedKeys, engine: &Engine) -> Vec<bool> {
    let Some(shape) = keys.first().map(|(_, key)| key.shape()) else { return Vec::new() };
    let is_ready = |name| engine.first_ready(&shape, Request { backend: Some(name), ..Request::default() });
    engine.backends().map(|name| is_ready(name).is_some()).collect()
}

/// A node's stored list, and all that it was made from. The weak pointers let a reload free what it replaces.
pub(super) struct PublishedKeys {
    id: KeyListId,
    at: Instant,
    keys: Weak<[NamedKey]>,
    engine: Weak<Engine>,
    ready_backends: Vec<bool>,
}

impl Farm {
    /// Stores the prover's list unless `published` is still true of it. That check costs the same for any number
    /// of keys.
    pub(super) async fn publish_keys(
        &self,
        prover: &Prover,
        published: &mut Option<PublishedKeys>,
    ) -> Result<KeyListId, NatsError> {
        let (keys, engine) = (prover.named_keys(), prover.engine());
        let ready_backends = ready_backends(&keys, &engine);
        if let Some(last) = published
            && last.at.elapsed() < RENEW_EVERY
            && last.keys.ptr_eq(&Arc::downgrade(&keys))
            && last.engine.ptr_eq(&Arc::downgrade(&engine))
            && last.ready_backends == ready_backends
        {
            return Ok(last.id.clone());
        }
        let bytes = serde_json::to_vec(&list_keys(&keys, &engine))?;
        let pages = bytes.chunks(self.chunk_size());
        // Servers with different limits cut the same list into different pages.
        let digest = Sha256::new_with_prefix(self.chunk_size().to_le_bytes()).chain_update(&bytes).finalize();
        let id = KeyListId { digest: hex::encode(&digest[..16]), pages: pages.len() };
        let store =
            async |index: usize, page: Vec<u8>| self.put(Bucket::Keys, &id.page_key(index), page).await;
        try_join_all(Vec::from_iter(pages.enumerate().map(|(index, page)| store(index, page.into()))))
            .await?;
        *published = Some(PublishedKeys {
            id: id.clone(),
            at: Instant::now(),
            keys: Arc::downgrade(&keys),
            engine: Arc::downgrade(&engine),
            ready_backends,
        });
        Ok(id)
    }

    /// An empty list if a page has been deleted.
    pub(super) async fn key_list(&self, id: &KeyListId) -> Result<KeyList, NatsError> {
        if let Some(list) = self.key_lists.lock().get(id) {
            return Ok(Arc::clone(list));
        }
        let page_keys = Vec::from_iter((0..id.pages).map(|page| id.page_key(page)));
        let pages =
            try_join_all(Vec::from_iter(page_keys.iter().map(|key| self.get(Bucket::Keys, key)))).await?;
        let pages: Option<Vec<_>> = pages.into_iter().map(|page| Some(page?.payload)).collect();
        let Some(pages) = pages else { return Ok(KeyList::default()) };
        let list = Arc::new(serde_json::from_slice(&pages.concat())?);
        self.key_lists.lock().insert(id.clone(), Arc::clone(&list));
        Ok(list)
    }
}

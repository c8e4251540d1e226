//! Filecoin's keys under the protocol's names, in which `wpost-32g` is `window-post-32GiB`.

use super::schema::{EvictReply, PreloadReply};
use crate::service::Service;
use crate::{InputKind, Result, ServiceError, ServiceErrorKind};
use proofrack_engine::BackendStatus;
use proofrack_prover::Key;
use std::sync::Arc;
use std::time::Instant;

const KINDS: [(&str, InputKind); 4] = [
    ("porep", InputKind::Commit1),
    ("snap", InputKind::Snap),
    ("wpost", InputKind::WindowPost),
    ("winning", InputKind::WinningPost),
];

/// cuzk itself has only the last two.
const SIZES: [(&str, &str); 5] =
    [("2k", "2KiB"), ("8m", "8MiB"), ("512m", "512MiB"), ("32g", "32GiB"), ("64g", "64GiB")];

/// Each key's `circuit_id`, and its name here.
pub(super) fn names() -> impl Iterator<Item = (String, String)> {
    KINDS.into_iter().flat_map(|(short_kind, kind)| {
        let prefix = kind.key_prefix().unwrap_or_default();
        SIZES.map(|(short_size, size)| (format!("{short_kind}-{short_size}"), format!("{prefix}{size}")))
    })
}

/// It takes either name.
fn find(service: &Service, id: &str) -> Result<Arc<Key>> {
    let unknown = || {
        let message =
            format!("{id:?} is not a circuit_id, such as porep-32g, snap-64g, wpost-32g or winning-32g");
        ServiceError::new(ServiceErrorKind::NotFound, message)
    };
    let (_, name) = names().find(|(circuit_id, name)| circuit_id == id || name == id).ok_or_else(unknown)?;
    service.key(&name)
}

/// What all workers together hold of a key, if any does.
pub(super) fn resident_bytes(key: &Key, backends: &[BackendStatus]) -> Option<u64> {
    let copies = backends.iter().flat_map(|backend| &backend.workers).flat_map(|worker| &worker.keys);
    copies
        .filter(|copy| copy.name.as_deref() == Some(key.name()))
        .map(|copy| copy.bytes)
        .reduce(u64::saturating_add)
}

pub(super) fn preload(service: &Service, id: &str) -> Result<PreloadReply> {
    let (start, key) = (Instant::now(), find(service, id)?);
    let already_loaded = resident_bytes(&key, &service.prover.engine().status()).is_some();
    service.preload(&key, None)?;
    Ok(PreloadReply { already_loaded, load_time_ms: start.elapsed().as_millis() as u64 })
}

pub(super) fn evict(service: &Service, id: &str) -> Result<EvictReply> {
    let key = find(service, id)?;
    let held = || resident_bytes(&key, &service.prover.engine().status());
    let (before, has_circuit) = (held(), key.is_loaded());
    service.prover.evict(&key);
    let freed_bytes = before.unwrap_or(0).saturating_sub(held().unwrap_or(0));
    Ok(EvictReply { was_loaded: before.is_some() || has_circuit, freed_bytes })
}

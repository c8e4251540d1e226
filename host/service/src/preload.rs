//! Loads keys ahead of their jobs: those that the config names, at the start, and any other on request.

use crate::service::{Service, blocking};
use crate::{InputKind, Result};
use bytesize::ByteSize;
use parking_lot::Mutex;
use proofrack_engine::{BackendStatus, Cause, Error, Request};
use proofrack_plugin_api::available_memory;
use proofrack_prover::Key;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// How often a key that is missing is looked for again. It may still be downloading.
const MISSING_KEY_POLL: Duration = Duration::from_secs(2);

/// How far the keys in the config's `preload` have come.
pub(crate) struct Preloads(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    /// The names that are yet to be loaded, in the config's order.
    pending: Vec<String>,
    /// Those of them whose files cannot be opened.
    missing: BTreeSet<String>,
    /// Each backend that is first on a key's route and did not take it, with that key.
    declined: BTreeSet<(String, String)>,
}

impl Preloads {
    pub(crate) fn new(names: &[String]) -> Self {
        Self(Mutex::new(Progress { pending: names.into(), ..Progress::default() }))
    }

    pub(crate) fn unready(&self) -> Option<String> {
        let progress = self.0.lock();
        match progress.missing.first() {
            Some(name) => {
                Some(format!("the key {name}, which is to be preloaded, is missing or cannot be used"))
            }
            None => (!progress.pending.is_empty()).then(|| "the keys are loading".into()),
        }
    }

    /// The keys that a backend declined at the start, and has not been seen to hold since.
    pub(crate) fn keys_lacking_from(&self, backend: &BackendStatus) -> Vec<String> {
        let declined = &mut self.0.lock().declined;
        declined.retain(|(name, key)| *name != backend.name || !holds(backend, key));
        declined.iter().filter(|(name, _)| *name == backend.name).map(|(_, key)| key.clone()).collect()
    }
}

fn holds(backend: &BackendStatus, key: &str) -> bool {
    backend.workers.iter().flat_map(|worker| &worker.keys).any(|copy| copy.name.as_deref() == Some(key))
}

/// What a key's jobs ask for unless they say otherwise, so that it is loaded where they will go.
fn usual_request<'a>(key: &Key, backend: Option<&'a str>) -> Request<'a> {
    Request { priority: InputKind::of_key(key).default_priority(), backend, ..Request::default() }
}

impl Service {
    /// Loads a key in the named backend, or else in the first on its route that takes it.
    pub(crate) fn preload(&self, key: &Key, backend: Option<&str>) -> Result<()> {
        let outcome = self.prover.preload(key, usual_request(key, backend));
        outcome.map_err(|error| Error { message: error.with_reasons(), ..error }.into())
    }

    /// Returns once each key has been found. One that is missing, or does not load, holds up no other.
    pub(crate) async fn preload_at_start(self: Arc<Self>) {
        let mut loaded = Vec::new();
        loop {
            let pending = self.preloads.0.lock().pending.clone();
            for name in pending {
                let (service, wanted) = (Arc::clone(&self), name.clone());
                let outcome =
                    blocking(move || Ok(service.preload_along_route(&*service.key(&wanted)?))).await;
                if let Ok(Some(place)) = &outcome {
                    self.report_evicted(&mut loaded, &name);
                    loaded.push(place.clone());
                }
                let mut progress = self.preloads.0.lock();
                match outcome {
                    Ok(_) => {
                        progress.missing.remove(&name);
                        progress.pending.retain(|other| *other != name);
                    }
                    Err(error) if progress.missing.insert(name.clone()) => {
                        log::warn!(
                            "key {name} cannot be preloaded, and the service is not ready until it can: {error}"
                        );
                    }
                    Err(_) => {}
                }
            }
            if self.preloads.0.lock().pending.is_empty() {
                return;
            }
            tokio::time::sleep(MISSING_KEY_POLL).await;
        }
    }

    /// Says why each backend did not take the key. Returns the backend that did, and the key's own name.
    fn preload_along_route(&self, key: &Key) -> Option<(String, String)> {
        let (config, name) = (self.prover.config(), key.name());
        self.preloads
            .0
            .lock()
            .missing
            .retain(|it| it != name && Some(it) != key.files().standard_name.as_ref());
        // Routes go by a circuit's size, which is known once it is loaded. A failure comes again below.
        let _ = self.prover.load(key);
        let route = config.engine.route(&key.shape(), usual_request(key, None).priority);
        let route = route.inspect_err(|error| log::warn!("key {name} was not preloaded: {error}")).ok()?;
        for (position, backend) in route.into_iter().enumerate() {
            match self.preload_in(key, backend) {
                Ok(()) => {
                    log::info!("key {name} is preloaded in backend {backend}");
                    return Some((backend.into(), name.into()));
                }
                Err(error) => log::warn!("key {name} was not preloaded in backend {backend}: {error}"),
            }
            if position == 0 {
                self.preloads.0.lock().declined.insert((backend.into(), name.into()));
            }
        }
        None
    }

    /// The error is the reason, for the log.
    fn preload_in(&self, key: &Key, backend: &str) -> Result<(), String> {
        // A backend that keeps no account of a device holds a key in the host's memory, where it takes as much as its
        // file. Linux would grant more than it has, and then kill a process.
        let needed = key.file().source().bytes();
        let is_on_host = || self.prover.engine().usage(backend).is_ok_and(|usage| usage.device.is_none());
        if let Some(left) = available_memory().filter(|&left| left < needed && is_on_host()) {
            let [needed, left] = [needed, left].map(ByteSize);
            return Err(format!("it cannot fit: it needs {needed}, and the host has {left} left"));
        }
        self.prover.preload(key, usual_request(key, Some(backend))).map_err(|error| {
            match error.attempts.first() {
                Some(attempt) if attempt.fault.cause == Cause::OutOfMemory => {
                    format!("it cannot fit: {}", attempt.fault)
                }
                Some(attempt) => attempt.fault.to_string(),
                None => error.message,
            }
        })
    }

    /// Says which of the keys that were loaded earlier have made room for a new one, and forgets them.
    fn report_evicted(&self, loaded: &mut Vec<(String, String)>, newcomer: &str) {
        let backends = self.prover.engine().status();
        loaded.retain(|(backend, key)| {
            let is_held = backends.iter().any(|it| it.name == *backend && holds(it, key));
            if !is_held {
                log::warn!(
                    "key {key} cannot fit beside {newcomer} in backend {backend}, so they will take turns"
                );
            }
            is_held
        });
    }
}

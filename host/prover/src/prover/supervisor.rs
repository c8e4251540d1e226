//! The thread that keeps a prover's workers running.

use parking_lot::Mutex;
use proofrack_engine::{Engine, Error, Result};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(250);

/// Dropping it waits for the workers that are starting, and starts no more.
pub(super) struct Supervisor {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Supervisor {
    pub(super) fn start(current: Weak<Mutex<Arc<Engine>>>) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let supervise = move || {
            let mut restarts: Vec<JoinHandle<()>> = Vec::new();
            while let Some(engine) = current.upgrade().map(|current| Arc::clone(&current.lock())) {
                restarts.retain(|thread| !thread.is_finished());
                engine.supervise(&mut restarts);
                drop(engine);
                if stopped.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
            restarts.into_iter().for_each(|thread| drop(thread.join()));
        };
        let thread = std::thread::Builder::new()
            .name("supervisor".into())
            .spawn(supervise)
            .map_err(Error::no_threads)?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // These fail only if the thread has panicked, which has been reported.
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

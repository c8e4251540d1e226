//! An engine that stays up: the config's keys by name, workers that are kept running, and reloads.

use crate::{
    Cause, Change, Config, Engine, Error, Failure, JobOptions, Key, KeyFiles, KeyShape, Program, Stamps, lock,
};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

const TENDING_INTERVAL: Duration = Duration::from_millis(250);

/// An engine and its keys, which a reload replaces together. Dropping it ends its workers.
pub struct Rack {
    current: Arc<Mutex<Current>>,
    reloading: Mutex<()>,
    opens_keys: bool,
    /// Keys that others own, and that a swap moves like the config's.
    guests: Mutex<Vec<Weak<Key>>>,
    /// The thread that keeps workers running, until the sender is dropped.
    tender: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

#[derive(Clone)]
struct Current {
    engine: Arc<Engine>,
    keys: Arc<[Arc<NamedKey>]>,
}

/// A key of the config, which is read when it is first needed.
pub struct NamedKey {
    files: KeyFiles,
    stamps: Stamps,
    shape: KeyShape,
    digest: [u8; 32],
    /// Held while the key is read, which may be long, so that `key` never is.
    reading: Mutex<()>,
    key: Mutex<Option<Arc<Key>>>,
}

impl NamedKey {
    /// Keeps an earlier key whose files are the same.
    fn open(files: &KeyFiles, earlier: &[Arc<Self>]) -> Result<Arc<Self>, Error> {
        let stamps = files.stamps();
        if let Some(same) = earlier.iter().find(|key| key.files == *files && key.stamps == stamps) {
            return Ok(Arc::clone(same));
        }
        let open = files.open()?;
        let (shape, digest, files) = (open.shape().clone(), open.digest(), files.clone());
        Ok(Arc::new(Self { files, stamps, shape, digest, reading: Mutex::default(), key: Mutex::default() }))
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        self.shape.name.as_deref().unwrap_or_default()
    }

    /// As [`Key::digest`].
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// What routes know of it.
    pub fn shape(&self) -> &KeyShape {
        &self.shape
    }

    /// The key, if it has been read.
    pub fn in_memory(&self) -> Option<Arc<Key>> {
        lock(&self.key).clone()
    }

    /// The key, which is read on the current rayon pool if need be.
    pub fn read(&self) -> Result<Arc<Key>, Error> {
        let _reading = lock(&self.reading);
        if let Some(key) = self.in_memory() {
            return Ok(key);
        }
        let open = self.files.open()?;
        if open.digest() != self.digest {
            let cause = "it has been replaced by another key since the config was read; reload to use that";
            return Err(proofrack_formats::Error::new(self.files.key.display(), cause).into());
        }
        let key = Arc::new(open.read(None)?);
        *lock(&self.key) = Some(Arc::clone(&key));
        Ok(key)
    }
}

fn open_keys(config: &Config, earlier: &[Arc<NamedKey>]) -> Result<Arc<[Arc<NamedKey>]>, Error> {
    config.keys().iter().map(|files| NamedKey::open(files, earlier)).collect()
}

/// Reads and loads a key that is to replace one in use, since only that finds a damaged point. A failure
/// that is not the key's proves nothing: the new config may bring the backend that it needs.
fn try_out(engine: &Engine, key: &NamedKey) -> Result<(), Error> {
    let failure = engine.preload(&*key.read()?, JobOptions::default()).err();
    let mut attempts = failure.into_iter().flat_map(|failure| failure.attempts);
    attempts
        .find(|attempt| attempt.fault.cause == Cause::BadInput)
        .map_or(Ok(()), |it| Err(Error::BadInput(it)))
}

impl Rack {
    /// Checks the headers of the config's keys, and starts every worker in the background.
    pub fn new(config: Config, program: &Program) -> Result<Self, Error> {
        Self::start(config, program, true)
    }

    /// As [`Rack::new`], for an owner that opens the config's keys itself.
    pub fn without_keys(config: Config, program: &Program) -> Result<Self, Error> {
        Self::start(config, program, false)
    }

    fn start(config: Config, program: &Program, opens_keys: bool) -> Result<Self, Error> {
        let keys = if opens_keys { open_keys(&config, &[])? } else { Arc::default() };
        let engine = Arc::new(Engine::new(config, program).map_err(Error::NoThreads)?);
        let current = Arc::new(Mutex::new(Current { engine, keys }));
        let (watched, (stop, stopped)) = (Arc::downgrade(&current), mpsc::channel());
        let tend = move || {
            let mut threads: Vec<JoinHandle<()>> = Vec::new();
            while let Some(engine) = watched.upgrade().map(|current| Arc::clone(&lock(&current).engine)) {
                threads.retain(|thread| !thread.is_finished());
                engine.backends.iter().for_each(|backend| backend.tend(&mut threads));
                drop(engine);
                if stopped.recv_timeout(TENDING_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
            threads.into_iter().for_each(|thread| drop(thread.join()));
        };
        let thread = std::thread::Builder::new().name("rack".into()).spawn(tend).map_err(Error::NoThreads)?;
        let (reloading, guests) = Default::default();
        Ok(Self { current, reloading, opens_keys, guests, tender: Some((stop, thread)) })
    }

    /// Waits for the workers that are starting in the background, and starts no more. Dropping the rack
    /// then ends every worker before it returns.
    pub fn stop_tending(&mut self) {
        if let Some((stop, thread)) = self.tender.take() {
            drop(stop);
            drop(thread.join());
        }
    }

    /// Has each swap load a key that is not the config's, for as long as it lives.
    pub fn adopt(&self, key: &Arc<Key>) {
        let mut guests = lock(&self.guests);
        guests.retain(|guest| guest.strong_count() > 0 && guest.as_ptr() != Arc::as_ptr(key));
        guests.push(Arc::downgrade(key));
    }

    /// The engine for a job that starts now.
    pub fn engine(&self) -> Arc<Engine> {
        Arc::clone(&lock(&self.current).engine)
    }

    /// The config's keys, in its order.
    pub fn keys(&self) -> Arc<[Arc<NamedKey>]> {
        Arc::clone(&lock(&self.current).keys)
    }

    /// The key with this name.
    pub fn key(&self, name: &str) -> Option<Arc<NamedKey>> {
        self.keys().iter().find(|key| key.name() == name).cloned()
    }

    /// Reads a key, and does as [`Engine::preload`].
    pub fn preload(&self, key: &NamedKey, options: JobOptions<'_>) -> Result<String, Failure> {
        self.engine().preload(&*key.read()?, options).map(String::from)
    }

    /// Frees a key in the workers and in the host. Its next job loads it again.
    pub fn evict(&self, key: &NamedKey) {
        let taken = lock(&key.key).take();
        taken.inspect(|key| self.engine().evict(key));
    }

    /// Does as [`Engine::reload`], and opens again each key whose files have changed. If the old one was
    /// in memory, the new one must load.
    pub fn reload(&self, config: Config) -> Result<Vec<Change>, Error> {
        let _reloading = lock(&self.reloading);
        let old = lock(&self.current).clone();
        let keys = if self.opens_keys { open_keys(&config, &old.keys)? } else { Arc::default() };
        for key in keys.iter().filter(|key| key.in_memory().is_none()) {
            if old.keys.iter().any(|earlier| earlier.name() == key.name() && earlier.in_memory().is_some()) {
                try_out(&old.engine, key)?;
            }
        }
        let mut in_memory: Vec<_> = keys.iter().filter_map(|key| key.in_memory()).collect();
        in_memory.extend(lock(&self.guests).iter().filter_map(Weak::upgrade));
        let (engine, changes) =
            old.engine.reload(config, &in_memory.iter().map(|key| &**key).collect::<Vec<_>>())?;
        *lock(&self.current) = Current { engine: Arc::new(engine), keys };
        Ok(changes)
    }
}

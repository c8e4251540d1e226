//! Filecoin's commit phase 2: one job whose partitions the service synthesizes itself.

use crate::job::Job;
use crate::{Problem, lock};
use proofrack_engine::{KeyFiles, Proved, Rack, Stamps, SynthesisConfig, Wanted};
use proofrack_prover::{Key, Options, Partitions, Pipeline, Result, Step};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// Reads and checks the output of commit phase 1. The Filecoin crates are the caller's to link.
pub type ReadCommit1 = fn(&str) -> Result<Box<dyn Partitions>>;

/// A sector whose vanilla proofs have verified.
pub(crate) struct Sector {
    pub(crate) name: String,
    pub(crate) partitions: Box<dyn Partitions>,
    pipeline: Arc<Pipeline>,
    key: Arc<Key>,
}

/// What all sectors share. Each part is made when the first one needs it.
pub(crate) struct Sectors {
    read: Option<ReadCommit1>,
    pub(crate) settings: SynthesisConfig,
    pipeline: Mutex<Option<Arc<Pipeline>>>,
    keys: Mutex<HashMap<PathBuf, Opened>>,
}

/// A key, and its files as they were when it was opened.
struct Opened {
    files: KeyFiles,
    stamps: Stamps,
    key: Arc<Key>,
}

impl Sectors {
    pub(crate) fn new(read: Option<ReadCommit1>, settings: SynthesisConfig) -> Self {
        Self { read, settings, pipeline: Mutex::default(), keys: Mutex::default() }
    }

    pub(crate) fn reader(&self) -> std::result::Result<ReadCommit1, Problem> {
        self.read.ok_or_else(|| Problem::bad_input("this service was built without the feature `filecoin`"))
    }

    /// Checks a request's body, and opens its key.
    pub(crate) fn admit(&self, body: &[u8], rack: &Rack) -> std::result::Result<Sector, Problem> {
        let text = str::from_utf8(body).map_err(|_| Problem::bad_input("the body must be JSON, in UTF-8"))?;
        let partitions = self.reader()?(text.trim_start_matches('\u{feff}'))?;
        let (files, pipeline) = (partitions.key_files(rack.engine().config())?, self.pipeline()?);
        let (name, key) = (files.name.clone().unwrap_or_default(), self.key(&pipeline, files)?);
        Ok(Sector { name, partitions, pipeline, key })
    }

    fn pipeline(&self) -> Result<Arc<Pipeline>> {
        let mut pipeline = lock(&self.pipeline);
        let started = pipeline.take().map_or_else(|| Pipeline::new(&self.settings).map(Arc::new), Ok)?;
        Ok(Arc::clone(pipeline.insert(started)))
    }

    /// The key that earlier sectors used, unless its files have changed.
    fn key(&self, pipeline: &Pipeline, files: KeyFiles) -> Result<Arc<Key>> {
        let (mut keys, stamps) = (lock(&self.keys), files.stamps());
        if let Some(same) = keys.get(&files.key).filter(|held| held.files == files && held.stamps == stamps) {
            return Ok(Arc::clone(&same.key));
        }
        let key = Arc::new(pipeline.open_key(&files, None)?);
        keys.insert(files.key.clone(), Opened { files, stamps, key: Arc::clone(&key) });
        Ok(key)
    }
}

impl Sector {
    pub(crate) fn prove(&self, job: &Job, rack: &Rack) -> Result<Vec<Proved>> {
        let note = |_, step: Step<'_>| job.note_step(step);
        let options = Options {
            priority: job.order.priority,
            backend: job.order.backend.as_deref(),
            wanted: Wanted { cancel: Some(&job.cancel), deadline: job.deadline, on_attempts: None },
            on_step: Some(&note),
        };
        self.partitions.prove(&self.pipeline, rack, &self.key, options)
    }
}

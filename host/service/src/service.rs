//! The service's state, and what it does beside taking jobs.

use crate::admission::Admission;
use crate::filecoin::FilecoinReader;
use crate::job::Job;
use crate::metrics::Metrics;
use crate::preload::Preloads;
use crate::store::JobStore;
use crate::{JobReport, JobState, Options, Result, ServiceError, ServiceErrorKind, Settings};
use crate::{job_log, json_name};
use proofrack_engine::{Change, ChangeKind, ConfigFile, Error};
use proofrack_prover::{Config, Key, NamedKeys, Prover, SynthesisConfig};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use utoipa::ToSchema;

pub(crate) struct Service {
    pub(crate) prover: Prover,
    pub(crate) admission: Arc<Admission>,
    pub(crate) jobs: JobStore,
    pub(crate) metrics: Metrics,
    /// As they were at the start: a reload changes neither these nor `synthesis`.
    pub(crate) settings: Settings,
    synthesis: SynthesisConfig,
    options: Options,
    filecoin: Option<FilecoinReader>,
    pub(crate) preloads: Preloads,
}

/// What a reload did. New jobs go to the new versions.
#[derive(Serialize, ToSchema)]
pub(crate) struct Reloaded {
    backends: Vec<Change>,
    /// Those that were added, swapped or removed.
    keys: Vec<KeyChange>,
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct KeyChange {
    key: String,
    change: ChangeKind,
}

fn key_changes(old: &NamedKeys, new: &NamedKeys) -> Vec<KeyChange> {
    let [old, new] = [old, new].map(|keys| BTreeMap::from_iter(keys.iter().cloned()));
    let change = |name: &String| {
        let change = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) if Arc::ptr_eq(old, new) => return None,
            (Some(_), Some(_)) => ChangeKind::Swapped,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
        };
        Some(KeyChange { key: name.clone(), change })
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(change).collect()
}

/// How full the service is.
#[derive(Serialize, ToSchema)]
#[schema(as = Queue)]
pub(crate) struct QueueDepth {
    pub(crate) queued: usize,
    pub(crate) running: usize,
    /// The memory of their witnesses.
    pub(crate) bytes: u64,
    max_jobs: u16,
    max_queued: u64,
}

/// Runs something that blocks, away from the threads that serve connections.
pub(crate) async fn blocking<T: Send + 'static>(
    task: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(task).await.unwrap_or_else(|_| Err(ServiceError::panicked()))
}

impl Service {
    pub(crate) fn new(config: Config, settings: Settings, options: Options) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            synthesis: config.synthesis.clone(),
            prover: Prover::new(config)?.serving_keys()?.supervised()?,
            admission: Admission::new(&settings.service),
            jobs: JobStore::new(&settings.service),
            metrics: Metrics::new(),
            filecoin: options.read_filecoin.map(FilecoinReader::new),
            preloads: Preloads::new(&settings.service.preload),
            settings,
            options,
        }))
    }

    pub(crate) fn depth(&self) -> QueueDepth {
        let (jobs, limits) = (self.jobs.open(), &self.settings.service);
        let count = |state| jobs.iter().filter(|job| job.report().state == state).count();
        QueueDepth {
            queued: count(JobState::Queued),
            running: count(JobState::Running),
            bytes: self.admission.bytes(),
            max_jobs: limits.max_jobs.get(),
            max_queued: limits.max_queued.0,
        }
    }

    pub(crate) fn key(&self, name: &str) -> Result<Arc<Key>> {
        self.prover.named_key(name)?.ok_or_else(|| {
            let known =
                Vec::from_iter(self.prover.named_keys().iter().map(|(name, _)| name.clone())).join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            ServiceError::new(
                ServiceErrorKind::NotFound,
                format_args!("no key is named {name:?}; the config has: {known}"),
            )
        })
    }

    pub(crate) fn filecoin(&self) -> Result<&FilecoinReader> {
        let absent = || ServiceError::bad_input("this service was built without the feature `filecoin`");
        self.filecoin.as_ref().ok_or_else(absent)
    }

    pub(crate) fn watch_deadline(self: &Arc<Self>, job: &Arc<Job>) {
        let Some(deadline) = job.deadline else { return };
        let (service, job) = (Arc::clone(self), Arc::clone(job));
        tokio::spawn(async move {
            if tokio::time::timeout_at(deadline.into(), job.ended()).await.is_err() {
                service.give_up(&job, Error::deadline_passed().into());
            }
        });
    }

    /// Ends a job for its client at once, though its plugin may take a while to stop.
    pub(crate) fn give_up(&self, job: &Job, error: ServiceError) {
        self.end(job, |report| report.fail(error));
        job.cancellation.cancel();
    }

    /// Has `end` write a job's last report, unless it has ended already.
    pub(crate) fn end(&self, job: &Job, end: impl FnOnce(&mut JobReport)) {
        if job.end(end, |report| self.metrics.count_job(report)) {
            self.jobs.mark_ended(&job.id);
            job_log::ended(job);
        }
    }

    pub(crate) fn reload(&self) -> Result<Reloaded> {
        let outcome = self.try_reload();
        self.metrics.count_reload(outcome.is_ok());
        match &outcome {
            Ok(reloaded) => {
                let backends = reloaded.backends.iter().map(|it| ("backend", &it.backend, it.change));
                let keys = reloaded.keys.iter().map(|it| ("key", &it.key, it.change));
                for (noun, name, change) in backends.chain(keys).filter(|it| it.2 != ChangeKind::Unchanged) {
                    log::info!("reload: {noun} {name} was {}", json_name(change));
                }
                reloaded.warnings.iter().for_each(|warning| log::warn!("reload: {warning}"));
            }
            Err(error) => log::error!("the reload failed, and nothing has changed: {error}"),
        }
        outcome
    }

    fn try_reload(&self) -> Result<Reloaded> {
        let file = ConfigFile::read(self.options.config_path.as_deref())?;
        let config = self.prover.config().reread(&file)?;
        let settings = Settings::new(&file, &config.key_names)?;
        let tables = [
            ("service", settings.service != self.settings.service),
            ("cuzk", settings.cuzk != self.settings.cuzk),
            ("nats", settings.nats != self.settings.nats),
            ("synthesis", config.synthesis != self.synthesis),
        ];
        let changed = tables.into_iter().filter(|(_, has_changed)| *has_changed);
        let warnings = changed.map(|(table, _)| format!("changes to [{table}] need a restart")).collect();
        let old_keys = self.prover.named_keys();
        let backends = self.prover.reload(config)?;
        Ok(Reloaded { backends, keys: key_changes(&old_keys, &self.prover.named_keys()), warnings })
    }
}

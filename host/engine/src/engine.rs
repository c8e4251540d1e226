//! Backends, and the routes that lead jobs to them.

use crate::backend::{Backend, Version};
use crate::itinerary::Itinerary;
use crate::job::Job;
use crate::{
    Attempt, BackendLoad, BackendReport, BackendStatus, Config, Error, Failure, Fault, JobOptions, Key,
    KeyShape, Multiplier, Program, Proved, Usage, Wanted,
};
use proofrack_formats::Witness;
use proofrack_groth16::CurveKind;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::io;
use std::sync::Arc;

/// Blinding has three tasks to hand out. A pool of its own keeps them from queueing behind a file read.
const BLINDING_THREADS: usize = 3;

/// Backends and their routes. Dropping it ends its workers.
pub struct Engine {
    pub(crate) config: Config,
    pub(crate) program: Program,
    pub(crate) backends: Vec<Backend>,
    pub(crate) blinding_pool: Arc<ThreadPool>,
}

impl Engine {
    /// An engine with no worker started yet. A config with no backends gets the program's stock ones.
    ///
    /// # Errors
    /// When threads cannot be started.
    pub fn new(mut config: Config, program: &Program) -> io::Result<Self> {
        config.default_to_stock(program);
        let backends = config
            .backends
            .iter()
            .map(|entry| Backend::new(&Version::new(entry.clone(), program.clone())))
            .collect();
        let pool =
            ThreadPoolBuilder::new().num_threads(BLINDING_THREADS).thread_name(|i| format!("blinding-{i}"));
        let blinding_pool = Arc::new(pool.build().map_err(io::Error::other)?);
        Ok(Self { config, program: program.clone(), backends, blinding_pool })
    }

    /// The config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The backends' names, in the config's order.
    pub fn backends(&self) -> impl Iterator<Item = &str> {
        self.backends.iter().map(Backend::name)
    }

    /// Tries a backend in a worker of its own, and says what was found.
    pub fn inspect(&self, backend: &str) -> Result<BackendReport, Error> {
        self.backend(backend).map(Backend::inspect)
    }

    /// What each backend is doing now. This waits for no worker.
    pub fn status(&self) -> Vec<BackendStatus> {
        self.backends
            .iter()
            .map(|backend| backend.status(self.config.is_only_a_candidate(backend.name())))
            .collect()
    }

    /// The first backend that has a worker ready, of those that such a job would try.
    pub fn first_ready(&self, key: &KeyShape, options: JobOptions<'_>) -> Option<BackendLoad<'_>> {
        self.route(key, options).ok()?.into_iter().find_map(Backend::load)
    }

    /// Fails unless a backend has this name.
    pub fn check_backend(&self, name: &str) -> Result<(), Error> {
        self.backend(name).map(drop)
    }

    /// Fails if such a job would find no route, or no backend of the name that it gives.
    pub fn check_route(&self, key: &KeyShape, options: JobOptions<'_>) -> Result<(), Error> {
        self.route(key, options).map(drop)
    }

    /// Starts the first backend that will start, of those that such a job would try. Call it while the
    /// job's files are being read: a GPU driver takes longer to start than they do.
    pub fn warm_up(&self, key: &KeyShape, options: JobOptions<'_>) {
        self.route(key, options).unwrap_or_default().into_iter().any(|backend| backend.warm_up().is_ok());
    }

    /// The memory of a backend's workers, which are started if need be. It waits its turn like a job.
    pub fn usage(&self, backend: &str) -> Result<Usage, Failure> {
        self.first_that(Some(backend), Backend::usage).map(|(_, usage)| usage)
    }

    /// How many jobs a backend runs at once. Its workers are started if need be.
    pub fn concurrency(&self, backend: &str) -> Result<u32, Failure> {
        self.first_that(Some(backend), Backend::concurrency).map(|(_, concurrency)| concurrency)
    }

    /// The first backend in the config that multiplies on a curve, or else the named one.
    pub fn multiplier(&self, curve: CurveKind, backend: Option<&str>) -> Result<(&str, Multiplier), Failure> {
        self.first_that(backend, |backend| backend.multiplier(curve))
    }

    /// Loads a key on every device of the first backend that takes it, of those that such a job would
    /// try, and says which that is.
    pub fn preload(&self, key: &Key, options: JobOptions<'_>) -> Result<&str, Failure> {
        first_of(self.route(key.shape(), options)?, |backend| backend.preload(key, options))
            .map(|(name, ())| name)
    }

    /// As [`Engine::preload`], ahead of a job: on one device, in that job's place in the line.
    pub fn prepare(&self, key: &Key, options: JobOptions<'_>, wanted: Wanted<'_>) -> Result<(), Failure> {
        let route = self.route(key.shape(), options)?;
        first_of(route, |backend| backend.prepare(key, options.priority, wanted)).map(drop)
    }

    /// Frees a key in every worker, once the proofs that use it there have ended.
    pub fn evict(&self, key: &Key) {
        self.backends.iter().for_each(|backend| backend.evict(key));
    }

    fn first_that<T>(
        &self,
        only: Option<&str>,
        ask: impl Fn(&Backend) -> Result<T, Fault>,
    ) -> Result<(&str, T), Failure> {
        match only {
            Some(name) => first_of([self.backend(name)?], ask),
            None => first_of(&self.backends, ask),
        }
    }

    /// Proves a job. Jobs from several threads run at once, as far as their backend allows, and the rest
    /// wait in order of priority.
    pub fn prove(&self, key: &Key, witness: &Witness, options: JobOptions<'_>) -> Result<Proved, Failure> {
        self.prove_while(key, witness, options, Wanted::default())
    }

    /// As [`Engine::prove`], for a job that may be cancelled or have a deadline.
    pub fn prove_while(
        &self,
        key: &Key,
        witness: &Witness,
        options: JobOptions<'_>,
        wanted: Wanted<'_>,
    ) -> Result<Proved, Failure> {
        key.check_fit(witness).map_err(Error::from)?;
        let route = self.route(key.shape(), options)?;
        let candidate =
            options.backend.is_none().then(|| self.config.candidate(key.shape(), options.priority));
        let candidate = candidate.flatten().and_then(|name| self.backend(name).ok());
        let candidate = candidate.filter(|backend| !backend.has_lied());
        Itinerary::new(Job { key, witness, options, wanted }, candidate, route).follow(&self.blinding_pool)
    }

    fn route(&self, key: &KeyShape, options: JobOptions<'_>) -> Result<Vec<&Backend>, Error> {
        let names = match options.backend {
            Some(name) => vec![name],
            None => self.config.route(key, options.priority)?,
        };
        names.into_iter().map(|name| self.backend(name)).collect()
    }

    pub(crate) fn backend(&self, name: &str) -> Result<&Backend, Error> {
        let unknown = || Error::UnknownBackend {
            name: name.into(),
            known: self.backends().map(String::from).collect(),
        };
        self.backends.iter().find(|backend| backend.name() == name).ok_or_else(unknown)
    }
}

fn first_of<'a, T>(
    backends: impl IntoIterator<Item = &'a Backend>,
    ask: impl Fn(&Backend) -> Result<T, Fault>,
) -> Result<(&'a str, T), Failure> {
    let mut attempts = Vec::new();
    for backend in backends {
        match ask(backend) {
            Ok(answer) => return Ok((backend.name(), answer)),
            Err(fault) => attempts.push(Attempt { backend: backend.name().into(), fault }),
        }
    }
    Err(Failure { error: Error::Exhausted, attempts })
}

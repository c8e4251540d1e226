//! Queues multiplications of points in batches, between which it reports progress and checks for cancellation.

use super::kernels::{Batch, MultiplyArgs, PrepareKernels};
use super::plan::{JOB_BYTES, Sizes};
use super::vector::Vector;
use crate::driver::{Buffer, Event};
use crate::gpu::LoadContext;
use proofrack_plugin_api::{Call, Error, Preparation, Result};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What every step of a preparation runs on.
pub struct Multiplier<'a> {
    pub loading: &'a LoadContext<'a>,
    pub kernels: &'a PrepareKernels,
    pub sizes: Sizes,
    pub task: Preparation<'a>,
    pub call: Call<'a>,
    jobs: Buffer,
    multiples: Buffer,
    taken: Buffer,
    /// Marks the start of the last batch that was queued.
    batch_started: Event,
    queued_jobs: AtomicUsize,
    all_jobs: usize,
    /// The first failure of a step that runs beside another, which should then stop too.
    failure: OnceLock<Error>,
}

impl<'a> Multiplier<'a> {
    /// Progress is reported as a share of `all_jobs`.
    pub fn new(
        loading: &'a LoadContext<'a>,
        kernels: &'a PrepareKernels,
        sizes: Sizes,
        all_jobs: usize,
        task: Preparation<'a>,
        call: Call<'a>,
    ) -> Result<Self> {
        Ok(Self {
            jobs: loading.allocate(JOB_BYTES * sizes.batch())?,
            multiples: loading.allocate(sizes.multiples_bytes())?,
            taken: loading.allocate(4)?,
            batch_started: Event::new(&loading.gpu.context, true)?,
            queued_jobs: AtomicUsize::new(0),
            failure: OnceLock::new(),
            all_jobs,
            loading,
            kernels,
            sizes,
            task,
            call,
        })
    }

    /// Fails once the result is no longer wanted, or a step beside this one has failed.
    pub fn check_stop(&self) -> Result<()> {
        self.failure.get().map_or_else(|| self.call.check_stop(), |failure| Err(failure.clone()))
    }

    /// Runs two steps side by side, on the current rayon pool. A failure of either stops the other.
    pub fn join(
        &self,
        first: impl FnOnce() -> Result<()> + Send,
        second: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        let share = |failure: Error| self.failure.get_or_init(|| failure).clone();
        let (first, second) = rayon::join(|| first().map_err(share), || second().map_err(share));
        first.and(second)
    }

    /// Queues `count` jobs from one vector to another, which may be the same. `make_jobs` queues making one batch.
    ///
    /// # Safety
    /// The jobs must stay inside both vectors, and none may write a point that another reads or writes.
    pub unsafe fn run(
        &self,
        count: usize,
        from: &Vector,
        to: &Vector,
        make_jobs: impl Fn(Batch) -> Result<()>,
    ) -> Result<()> {
        let (stream, kernel) = (&self.loading.stream, &self.kernels.multiply_points);
        for first in (0..count).step_by(self.sizes.batch()) {
            let size = self.sizes.batch().min(count - first);
            // The device always has a batch to go on with, and a cancelled call waits for two at most.
            self.batch_started.wait()?;
            self.check_stop()?;
            let done = self.queued_jobs.fetch_add(size, Ordering::Relaxed);
            self.task.progress(done as f64 / self.all_jobs as f64);

            make_jobs(Batch { jobs: self.jobs.address(), first: first as u32, count: size as u32 })?;
            stream.clear(&self.taken, 1)?;
            stream.record(&self.batch_started)?;
            let args = MultiplyArgs {
                jobs: self.jobs.address(),
                from: from.address(),
                to: to.address(),
                multiples: self.multiples.address(),
                taken: self.taken.address(),
                count: size as u32,
            };
            // SAFETY: the caller's promise, and there are multiples for a wave of threads.
            unsafe { kernel.launch(stream, size.min(kernel.wave_threads), args)? };
        }
        Ok(())
    }
}

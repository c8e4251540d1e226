//! One proof: upload, queue everything at once, then collect each sum as it ends.

use super::WholeKey;
use super::job::{Job, Results};
use crate::cargo::Cargo;
use crate::driver::Stream;
use crate::gpu::Gpu;
use crate::kernels::Kernels;
use crate::msm::{Msm, Scalars, Windows};
use crate::timeline::{Mark, Timeline};
use crate::totals::Totals;
use crate::wires::DeviceWitness;
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Call, Lane, LazyPool, Proof, Query, Result, Witness};
use std::ffi::CStr;
use std::sync::Arc;
use std::time::Instant;

/// The place in `WholeKey::sums` of the MSM that gets the head start: A's, which L mostly shares.
const EARLY_MSM: usize = 2;

/// A sum that is queued.
struct Pending {
    query: Query,
    windows: Windows,
    end: Mark,
}

/// What a proof runs on.
pub struct Prover<'a, C: Curve> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub threads: &'a LazyPool,
    pub key: &'a WholeKey<C>,
}

/// The parts of a job that queueing a sum uses.
struct Queue<'a> {
    witness: &'a DeviceWitness,
    timeline: &'a mut Timeline,
    results: &'a Results,
    /// In the order of their results.
    pending: Vec<Pending>,
}

impl<C: Curve> Prover<'_, C> {
    /// The proof for r = s = 0.
    pub fn prove(&self, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        let (mut job, _user) = (self.key.jobs.borrow(), Arc::clone(&self.gpu.users));
        let proof = self.run(&mut job, witness, call);
        if proof.is_err() {
            // The job's next user must find its memory at rest.
            let _ = job.stream.finish().and_then(|()| job.timeline.wait_for_all());
        }
        proof
    }

    fn run(&self, job: &mut Job, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        call.check_stop()?;
        let (values, began) = (witness.values().len(), Instant::now());
        let head = self.head(job, values);
        let Job { stream, witness: on_device, timeline, results, pace } = job;
        let (start, transfers) = (timeline.start(stream)?, &self.gpu.transfers);
        let first = if head > 0 { head } else { values };
        self.threads.install(|| on_device.upload_head(transfers, stream, witness, first))?;
        on_device.index(self.kernels, stream)?;
        let mut queue = Queue { witness: on_device, timeline, results, pending: Vec::new() };
        if head > 0 {
            let arrived = queue.timeline.mark(stream)?;
            let early = |msm| (msm == EARLY_MSM).then_some(Scalars::Head(on_device, head));
            self.threads.install(|| {
                let upload = || on_device.upload_tail(transfers, stream, witness, head);
                let (queued, uploaded) = rayon::join(|| self.queue(&mut queue, arrived, early), upload);
                queued.and(uploaded)
            })?;
        }
        pace.note(values, began.elapsed());
        let uploaded = queue.timeline.phase(stream, c"upload", Lane::Copy, start)?;
        call.check_stop()?;
        let queueing = call.span(c"queue kernels", Lane::Cpu);
        self.queue(&mut queue, uploaded, |msm| {
            Some(Scalars::Wires(on_device, if msm == EARLY_MSM { head } else { 0 }))
        })?;
        drop(queueing);
        let proof = self.collect(&queue, call)?;
        let _span = call.span(c"read timers", Lane::Cpu);
        timeline.report(call)?;
        Ok(proof)
    }

    /// The values to sum during the upload. On a device that has other work, that would only add sums.
    fn head(&self, job: &Job, values: usize) -> usize {
        // The device's own, and this proof's.
        let is_idle = Arc::strong_count(&self.gpu.users) == 2;
        match self.key.head_start {
            Some(percent) => values * percent as usize / 100,
            None if is_idle => job.pace.head(self.key.sums[EARLY_MSM].summer.layout(), values),
            None => 0,
        }
    }

    /// Queues each MSM that `wires` has scalars for, to run after a mark.
    fn queue<'w>(
        &self,
        queue: &mut Queue<'_>,
        after: Mark,
        wires: impl Fn(usize) -> Option<Scalars<'w>>,
    ) -> Result<()> {
        let streams = self.gpu.compute.lock();
        for (index, (msm, stream)) in self.key.sums.iter().zip(streams.iter().cycle()).enumerate() {
            let Some(wires) = wires(index) else { continue };
            stream.wait_for(queue.timeline.event(after))?;
            if let Err(cause) = self.queue_sums(queue, msm, stream, wires) {
                let _ = stream.finish();
                return Err(cause);
            }
        }
        Ok(())
    }

    fn queue_sums(
        &self,
        queue: &mut Queue<'_>,
        msm: &Msm,
        stream: &Stream,
        mut scalars: Scalars<'_>,
    ) -> Result<()> {
        let (kernels, WholeKey { matrices, quotient, quotient_len, .. }) = (self.kernels, self.key);
        let Queue { witness, timeline, results, pending } = queue;
        let mut mark = timeline.mark(stream)?;
        let mut phase = |name| timeline.phase(stream, name, Lane::Compute, mark).inspect(|&end| mark = end);
        let (Msm { members, tables, summer }, first) = (msm, msm.tables[0].0);
        // SAFETY: each MSM always gets the same stream, which has waited for its scalars, and H's is also
        // the quotient's. The job is not reused until these streams pass its marks.
        unsafe {
            if first == Query::H {
                for block in &matrices.blocks {
                    let Cargo::Resident(cargo) = &block.cargo else { unreachable!("the key is whole") };
                    matrices.multiply(
                        (&kernels.scalar, stream),
                        (block, cargo.address()),
                        witness,
                        quotient.factors(),
                    )?;
                }
                phase(c"evaluate")?;
                scalars = Scalars::Dense(quotient.divide(&kernels.scalar, stream)?, *quotient_len);
                phase(c"quotient")?;
            }
            let sorted = summer.sort(kernels, stream, members.as_ref(), scalars)?;
            phase(phase_names(first, scalars)[0])?;
            for &(query, ref table) in tables {
                let [_, accumulate, reduce] = phase_names(query, scalars);
                summer.accumulate(kernels, stream, sorted, table.address())?;
                phase(accumulate)?;
                summer.reduce(kernels, stream, sorted, results.address(pending.len()))?;
                pending.push(Pending { query, windows: sorted.windows, end: phase(reduce)? });
            }
        }
        Ok(())
    }

    fn collect(&self, queue: &Queue<'_>, call: Call<'_>) -> Result<Proof> {
        let mut totals = Totals::<C>::new(self.key.alpha, self.key.beta);
        // H has the longest way to go, so it comes last.
        let (quotient, wires): (Vec<_>, Vec<_>) =
            queue.pending.iter().enumerate().partition(|(_, sum)| sum.query == Query::H);
        for (sum, Pending { query, windows, end }) in wires.into_iter().chain(quotient) {
            queue.timeline.event(*end).wait()?;
            let _span = call.span(c"assemble", Lane::Cpu);
            totals.add(*query, *windows, queue.results.limbs(sum));
        }
        Ok(totals.proof())
    }
}

fn phase_names(query: Query, scalars: Scalars<'_>) -> [&'static CStr; 3] {
    match query {
        _ if matches!(scalars, Scalars::Head(..)) => [c"head start"; 3],
        Query::H => [c"sort H", c"accumulate H", c"reduce H"],
        Query::L => [c"sort L", c"accumulate L", c"reduce L"],
        Query::A => [c"sort A", c"accumulate A", c"reduce A"],
        Query::BG1 | Query::BG2 => [c"sort B", c"accumulate B", c"reduce B"],
    }
}

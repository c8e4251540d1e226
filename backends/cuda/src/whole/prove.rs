//! One proof: upload, queue everything at once, then collect each sum as it ends.

use super::WholeKey;
use super::job::Job;
use crate::cargo::Cargo;
use crate::driver::Stream;
use crate::gpu::Gpu;
use crate::kernels::Kernels;
use crate::msm::{Msm, Scalars, Windows};
use crate::timeline::Mark;
use crate::totals::Totals;
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Call, Lane, LazyPool, Proof, Query, Result, Witness};
use std::ffi::CStr;
use std::sync::PoisonError;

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

impl<C: Curve> Prover<'_, C> {
    /// The proof for r = s = 0.
    pub fn prove(&self, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        let mut job = self.key.jobs.borrow();
        let proof = self.run(&mut job, witness, call);
        if proof.is_err() {
            // The job's next user must find its memory at rest.
            let _ = job.stream.finish().and_then(|()| job.timeline.wait_for_all());
        }
        proof
    }

    fn run(&self, job: &mut Job, witness: Witness<'_>, call: Call<'_>) -> Result<Proof> {
        call.check_stop()?;
        let start = job.timeline.start(&job.stream)?;
        self.threads.install(|| job.witness.upload(&self.gpu.transfers, &job.stream, witness))?;
        job.witness.index(self.kernels, &job.stream)?;
        let uploaded = job.timeline.phase(&job.stream, c"upload", Lane::Copy, start)?;
        call.check_stop()?;
        let queueing = call.span(c"queue kernels", Lane::Cpu);
        let pending = self.queue(job, uploaded)?;
        drop(queueing);
        let proof = self.collect(job, &pending, call)?;
        let _span = call.span(c"read timers", Lane::Cpu);
        job.timeline.report(call)?;
        Ok(proof)
    }

    fn queue(&self, job: &mut Job, uploaded: Mark) -> Result<Vec<Pending>> {
        let streams = self.gpu.compute.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pending = Vec::with_capacity(4);
        for (msm, stream) in self.key.sums.iter().zip(streams.iter().cycle()) {
            stream.wait_for(job.timeline.event(uploaded))?;
            if let Err(cause) = self.queue_sums(job, msm, stream, &mut pending) {
                let _ = stream.finish();
                return Err(cause);
            }
        }
        Ok(pending)
    }

    fn queue_sums(
        &self,
        job: &mut Job,
        msm: &Msm,
        stream: &Stream,
        pending: &mut Vec<Pending>,
    ) -> Result<()> {
        let (kernels, WholeKey { matrices, quotient, quotient_len, .. }) = (self.kernels, self.key);
        let results = |query| job.results.address(query);
        let mut mark = job.timeline.mark(stream)?;
        let mut phase =
            |name| job.timeline.phase(stream, name, Lane::Compute, mark).inspect(|&end| mark = end);
        let (Msm { members, tables, summer }, first) = (msm, msm.tables[0].0);
        // SAFETY: each MSM always gets the same stream, which has waited for the upload, and H's is also
        // the quotient's. The job is not reused until these streams pass its marks.
        unsafe {
            let mut scalars = Scalars::Wires(&job.witness);
            if first == Query::H {
                for block in &matrices.blocks {
                    let Cargo::Resident(cargo) = &block.cargo else { unreachable!("the key is whole") };
                    matrices.multiply(
                        (&kernels.scalar, stream),
                        (block, cargo.address()),
                        &job.witness,
                        quotient.factors(),
                    )?;
                }
                phase(c"evaluate")?;
                scalars = Scalars::Dense(quotient.divide(&kernels.scalar, stream)?, *quotient_len);
                phase(c"quotient")?;
            }
            let sorted = summer.sort(kernels, stream, members.as_ref(), scalars)?;
            phase(phase_names(first)[0])?;
            for &(query, ref table) in tables {
                summer.accumulate(kernels, stream, sorted, table.address())?;
                phase(phase_names(query)[1])?;
                summer.reduce(kernels, stream, sorted, results(query))?;
                pending.push(Pending { query, windows: sorted.windows, end: phase(phase_names(query)[2])? });
            }
        }
        Ok(())
    }

    fn collect(&self, job: &Job, pending: &[Pending], call: Call<'_>) -> Result<Proof> {
        let mut totals = Totals::<C>::new(self.key.alpha, self.key.beta);
        // H has the longest way to go, so it comes last.
        let (quotient, wires): (Vec<_>, Vec<_>) = pending.iter().partition(|sum| sum.query == Query::H);
        for Pending { query, windows, end } in wires.into_iter().chain(quotient) {
            job.timeline.event(*end).wait()?;
            let _span = call.span(c"assemble", Lane::Cpu);
            totals.add(*query, *windows, job.results.limbs(*query));
        }
        Ok(totals.proof())
    }
}

fn phase_names(query: Query) -> [&'static CStr; 3] {
    match query {
        Query::H => [c"sort H", c"accumulate H", c"reduce H"],
        Query::L => [c"sort L", c"accumulate L", c"reduce L"],
        Query::A => [c"sort A", c"accumulate A", c"reduce A"],
        Query::BG1 | Query::BG2 => [c"sort B", c"accumulate B", c"reduce B"],
    }
}

//! One proof: upload, queue everything at once, then collect each sum as it ends.

use crate::driver::Stream;
use crate::gpu::Gpu;
use crate::job::{Job, Mark};
use crate::kernels::Kernels;
use crate::key::ResidentKey;
use crate::msm::{Msm, Scalars, Windows};
use group::{Curve as _, Group, prime::PrimeCurveAffine};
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
    pub key: &'a ResidentKey<C>,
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
        self.threads.install(|| job.witness.upload(self.gpu, &job.stream, witness))?;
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
        let (kernels, quotient) = (self.kernels, &self.key.quotient);
        let results = |query| job.results.address(query);
        let mut mark = job.timeline.mark(stream)?;
        let mut phase =
            |name| job.timeline.phase(stream, name, Lane::Compute, mark).inspect(|&end| mark = end);
        let first = msm.queries().next().expect("an MSM has a query");
        // SAFETY: each MSM always gets the same stream, which has waited for the upload, and H's is also
        // the quotient's. The job is not reused until these streams pass its marks.
        unsafe {
            let mut scalars = Scalars::Wires(&job.witness);
            if first == Query::H {
                quotient.evaluate(&kernels.scalar, stream, &job.witness)?;
                phase(c"evaluate")?;
                scalars = Scalars::Dense(quotient.divide(&kernels.scalar, stream)?);
                phase(c"quotient")?;
            }
            let sorted = msm.sort(kernels, stream, scalars)?;
            phase(phase_names(first)[0])?;
            for query in msm.queries() {
                msm.accumulate(kernels, stream, sorted, query)?;
                phase(phase_names(query)[1])?;
                msm.reduce(kernels, stream, sorted, results(query))?;
                pending.push(Pending { query, windows: sorted.windows, end: phase(phase_names(query)[2])? });
            }
        }
        Ok(())
    }

    /// A = α + Σ wᵢ·Aᵢ, B = β + Σ wᵢ·Bᵢ and C = Σ wᵢ·Lᵢ + Σ hⱼ·Hⱼ.
    fn collect(&self, job: &Job, pending: &[Pending], call: Call<'_>) -> Result<Proof> {
        let (mut a, mut b) = (self.key.alpha, self.key.beta);
        let mut c = <C::G1 as PrimeCurveAffine>::Curve::identity();
        // H has the longest way to go, so it comes last.
        let (quotient, wires): (Vec<_>, Vec<_>) = pending.iter().partition(|sum| sum.query == Query::H);
        for Pending { query, windows, end } in wires.into_iter().chain(quotient) {
            job.timeline.event(*end).wait()?;
            let (_span, results) = (call.span(c"assemble", Lane::Cpu), job.results.limbs(*query));
            match query {
                Query::A => a = (windows.total::<C::G1>(results) + a).to_affine(),
                Query::BG2 => b = (windows.total::<C::G2>(results) + b).to_affine(),
                _ => c += windows.total::<C::G1>(results),
            }
        }
        Ok(Proof::new(a, b, c.to_affine()))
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

//! The proof that a new version of a backend must make before it gets a job.

use crate::backend::WorkerCall;
use crate::job::Job;
use crate::timeline::Timeline;
use crate::worker::Eviction;
use crate::{Cause, Fault, Key, OpenKey, Request};
use group::Curve as _;
use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_test_zkey};
use proofrack_formats::{ProvingKey, R1cs, Source, Witness};
use proofrack_groth16::ProofError;
use proofrack_groth16::{CurveKind, on_curve};
use proofrack_plugin_api::curve::{Curve, Point, ScalarField};
use proofrack_plugin_api::{self as api, FixedBase};
use rayon::ThreadPool;
use rustix::fs::{MemfdFlags, memfd_create};
use std::cell::OnceCell;
use std::error::Error;
use std::fs::File;
use std::sync::Arc;

/// Small enough for its key to take a few hundredths of a second.
const WORKLOAD: &str = "dense:6";

/// Each curve and quotient form that the host's keys can have.
const KINDS: [(CurveKind, Format); 3] = [
    (CurveKind::Bls12_381, Format::Parameters),
    (CurveKind::Bn254, Format::Zkey),
    (CurveKind::Bls12_381, Format::Zkey),
];

#[derive(Clone, Copy)]
enum Format {
    Parameters,
    Zkey,
}

type TrialJob = (Arc<Key>, Witness);

/// The tiny jobs that one reload tries its new workers on.
pub(crate) struct Trial {
    /// One for each of `KINDS`, made when a plugin first needs it.
    jobs: [OnceCell<Result<TrialJob, Fault>>; KINDS.len()],
    pool: Arc<ThreadPool>,
}

impl Trial {
    pub(crate) fn new(pool: &Arc<ThreadPool>) -> Self {
        Self { jobs: Default::default(), pool: Arc::clone(pool) }
    }

    /// Takes the first kind of key that the plugin handles.
    pub(crate) fn run(&self, call: &WorkerCall) -> Result<(), Fault> {
        let unmade = |cause| Fault::new(Cause::Failed, format_args!("cannot make the trial's key: {cause}"));
        for (job, (curve, format)) in self.jobs.iter().zip(KINDS) {
            let job = job.get_or_init(|| make_job(curve, format).map_err(unmade));
            let (key, witness) = job.as_ref().map_err(Fault::clone)?;
            match self.prove(call, key, witness) {
                Err(fault) if fault.cause == Cause::Unsupported => {}
                outcome => return outcome,
            }
        }
        log::warn!("a plugin takes none of the small trial keys, so only its jobs will test it");
        Ok(())
    }

    fn prove(&self, call: &WorkerCall, key: &Key, witness: &Witness) -> Result<(), Fault> {
        let job = Job { key, witness, request: Request::default() };
        let (inputs, timeline) = (job.public_inputs(), &mut Timeline::default());
        let blinder = || key.verifier().blinder(&inputs);
        let (unblinded, blinder) = call
            .lease(job, Eviction::Forbidden, timeline)
            .and_then(|lease| call.prove(job, lease, timeline, blinder))
            .map_err(|fault| Fault::new(fault.cause, format_args!("its trial proof failed: {fault}")))?;
        match blinder(&unblinded, &self.pool) {
            Ok(_) => call.slot.evict(key),
            Err(ProofError::Malformed(point, cause)) => Err(Fault::new(
                Cause::MalformedProof,
                format_args!("point {point} of its trial proof {cause}"),
            )),
            Err(ProofError::Invalid) => Err(Fault::new(Cause::WrongProof, "its trial proof did not verify")),
        }
    }
}

#[cfg(test)]
pub(crate) fn tiny_key() -> Arc<Key> {
    make_job(CurveKind::Bls12_381, Format::Parameters).unwrap().0
}

fn make_job(curve: CurveKind, format: Format) -> Result<TrialJob, Box<dyn Error>> {
    let workload = WORKLOAD.parse::<Workload>()?.on(curve);
    let memory = || memfd_create("proofrack-trial", MemfdFlags::CLOEXEC).map(File::from);
    let (key, r1cs) = (memory()?, memory()?);
    let (circuit, trapdoor) = (workload.r1cs(), Trapdoor::from_seed(1));
    let multiply = |task: FixedBase<'_>| match task.in_g2 {
        false => on_curve!(curve, C => multiply::<<C as Curve>::G1>(task)),
        true => on_curve!(curve, C => multiply::<<C as Curve>::G2>(task)),
    };
    match format {
        Format::Parameters => write_test_key(circuit.view(), &trapdoor, &key, multiply)?,
        Format::Zkey => write_test_zkey(circuit.view(), &trapdoor, &key, multiply)?,
    }
    write_r1cs(circuit.view(), &r1cs)?;
    let key = ProvingKey::open(Source::new("the trial's key".into(), key)?)?;
    let r1cs = R1cs::open(Source::new("the trial's circuit".into(), r1cs)?)?;
    let key = OpenKey::new(None, Arc::new(key), Some(Arc::new(r1cs)))?.read(None)?;
    let witness = Witness::copy_of("the trial's witness", key.shape().curve, workload.witness().view())?;
    Ok((key, witness))
}

/// Fixed-base multiplication for the trial's key. The host does it, since no backend is trusted yet.
fn multiply<P: Point<Scalar: ScalarField>>(task: FixedBase<'_>) -> api::Result<()> {
    let base = P::from_limbs(task.base);
    for (scalar, out) in task.scalars.iter().zip(task.out.chunks_mut(P::LIMBS)) {
        (base * P::Scalar::from_scalar(scalar)?).to_affine().write_limbs(out);
    }
    Ok(())
}

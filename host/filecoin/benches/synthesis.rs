//! Times the witness of a sector's first partition: natively, and from its circuit by proofrack and bellperson.
//!
//! `cargo bench -p proofrack-filecoin -- C1.json [RUNS] [--native]`, with the bare JSON of commit phase 1.
//! bellperson takes 18 GB for a 32 GiB sector. `--native` leaves the circuit out.

use bellperson::SynthesisError;
use bellperson::groth16::{ParameterSource, VerifyingKey, create_proof};
use blstrs::{Bls12, G1Affine, G2Affine};
use filecoin_proofs::parameters::public_params;
use filecoin_proofs::{DefaultPieceDomain, DefaultTreeDomain, DefaultTreeHasher};
use filecoin_proofs::{MerkleTreeTrait, PoRepConfig, VanillaSealProof};
use filecoin_proofs_api::seal::{SealCommitPhase1Output, VanillaSealProof as BySize};
use proofrack_circuits::{synthesize, synthesize_quickly};
use proofrack_filecoin::native::porep_witness;
use rayon::ThreadPoolBuilder;
use std::error::Error;
use std::sync::Arc;
use std::time::Instant;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::{PublicInputs, StackedCompound, Tau};

/// bellperson's synthesis is private. Its prover asks for the key just after it, and this ends the proof there.
struct NoKey;

type Points<P> = (Arc<Vec<P>>, usize);
type Refused<T> = Result<T, SynthesisError>;

impl ParameterSource<Bls12> for NoKey {
    type G1Builder = Points<G1Affine>;
    type G2Builder = Points<G2Affine>;

    fn get_vk(&self, _: usize) -> Refused<&VerifyingKey<Bls12>> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_h(&self, _: usize) -> Refused<Self::G1Builder> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_l(&self, _: usize) -> Refused<Self::G1Builder> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_a(&self, _: usize, _: usize) -> Refused<(Self::G1Builder, Self::G1Builder)> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_b_g1(&self, _: usize, _: usize) -> Refused<(Self::G1Builder, Self::G1Builder)> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_b_g2(&self, _: usize, _: usize) -> Refused<(Self::G2Builder, Self::G2Builder)> {
        Err(SynthesisError::MalformedVerifyingKey)
    }
}

fn time<T>(name: &str, runs: usize, run: impl Fn() -> T) -> Option<T> {
    let timed = |_| {
        let (start, result) = (Instant::now(), run());
        (start.elapsed(), result)
    };
    let mut results: Vec<_> = (0..runs).map(timed).collect();
    results.sort_by_key(|(elapsed, _)| *elapsed);
    let (median, result) = results.into_iter().nth(runs / 2)?;
    println!("{name:<32}{:>9.3} s", median.as_secs_f64());
    Some(result)
}

struct Bench {
    config: PoRepConfig,
    inputs: PublicInputs<DefaultTreeDomain, DefaultPieceDomain>,
    runs: usize,
    only_native: bool,
}

impl Bench {
    fn run<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(
        &self,
        partitions: &[Vec<VanillaSealProof<Tree>>],
    ) -> Result<(), Box<dyn Error>> {
        let (params, runs) = (public_params::<Tree>(&self.config)?, self.runs);
        let proofs = partitions.first().ok_or("the sector has no partitions")?;

        // The first call also derives Poseidon's constants, so it is not timed.
        let native = || porep_witness(&params, &self.inputs, proofs);
        let witness = native()?;
        let one_thread = ThreadPoolBuilder::new().num_threads(1).build()?;
        time("native, 1 thread", runs, || one_thread.install(native).is_ok());
        time(&format!("native, {} threads", rayon::current_num_threads()), runs, || native().is_ok());
        if self.only_native {
            return Ok(());
        }

        let circuit = StackedCompound::circuit(&self.inputs, (), proofs, &params, Some(0))?;
        let quick = time("circuit", runs, || synthesize_quickly(circuit.clone())).ok_or("no runs")??;
        let plain = time("with a variable for each wire", runs, || synthesize(circuit.clone()))
            .ok_or("no runs")??;
        for other in [quick.view(), witness.view()] {
            assert!(other.iter().eq(plain.view().iter()), "the witnesses differ");
        }
        let stopped = time("bellperson", runs, || create_proof(circuit.clone(), NoKey, 1.into(), 1.into()));
        assert!(matches!(stopped, Some(Err(SynthesisError::MalformedVerifyingKey))));
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let path = arguments.next().ok_or("give the output of commit phase 1")?;
    let sector: SealCommitPhase1Output = serde_json::from_slice(&std::fs::read(path)?)?;
    let tau = Tau { comm_d: sector.comm_d.into(), comm_r: sector.comm_r.into() };
    let bench = Bench {
        config: sector.registered_proof.as_v1_config(),
        inputs: PublicInputs {
            replica_id: sector.replica_id,
            seed: Some(sector.seed),
            tau: Some(tau),
            k: None,
        },
        runs: arguments.next().map_or(Ok(1), |runs| runs.parse())?,
        only_native: std::env::args().any(|argument| argument == "--native"),
    };
    match &sector.vanilla_proofs {
        BySize::StackedDrg2KiBV1(proofs)
        | BySize::StackedDrg8MiBV1(proofs)
        | BySize::StackedDrg512MiBV1(proofs) => bench.run(proofs),
        BySize::StackedDrg32GiBV1(proofs) => bench.run(proofs),
        BySize::StackedDrg64GiBV1(proofs) => bench.run(proofs),
    }
}

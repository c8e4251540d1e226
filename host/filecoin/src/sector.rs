//! Commit phase 2: from a sector's vanilla proofs to a Groth16 proof of each partition.

use crate::partition::Stacked;
use crate::{Partition, ProofType, guarded, input};
use blstrs::Scalar;
use filecoin_proofs::parameters::public_params;
use filecoin_proofs::{
    DefaultPieceDomain, DefaultPieceHasher, DefaultTreeDomain, DefaultTreeHasher, MerkleTreeTrait,
};
use filecoin_proofs::{
    PoRepConfig, SECTOR_SIZE_2_KIB, SECTOR_SIZE_8_MIB, SECTOR_SIZE_32_GIB, SECTOR_SIZE_64_GIB,
};
use filecoin_proofs::{SECTOR_SIZE_512_MIB, VanillaSealProof, as_safe_commitment};
use filecoin_proofs_api::ApiFeature;
use filecoin_proofs_api::seal::{SealCommitPhase1Output, VanillaSealProof as BySize};
use proofrack_engine::{Error, Proved, Result};
use proofrack_prover::{Key, Part, Prover, WitnessSource};
use std::error::Error as AnyError;
use std::num::NonZero;
use std::sync::Arc;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::proof::ProofScheme;
use storage_proofs_porep::stacked::{PublicInputs, StackedCompound, StackedDrg, Tau};

/// The output of commit phase 1, whose vanilla proofs have verified.
pub struct Commit1 {
    name: String,
    proof_type: ProofType,
    circuits: Vec<Partition>,
    /// Each partition's public inputs, as a verifier derives them from the commitments and the seed.
    statements: Vec<Vec<Scalar>>,
}

type Inputs = PublicInputs<DefaultTreeDomain, DefaultPieceDomain>;
type Built = std::result::Result<(Vec<Partition>, Vec<Vec<Scalar>>), Box<dyn AnyError + Send + Sync>>;

impl Commit1 {
    /// Reads and checks it, on the current rayon pool. Errors call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let output = input::parse(text).map_err(|cause| Error::bad_input(format_args!("{name}: {cause}")))?;
        let seal = output.registered_proof;
        if seal.feature_enabled(ApiFeature::NonInteractivePoRep) {
            let reason = "its proof is an aggregate, which proofrack does not make";
            return Err(Error::bad_input(format_args!(
                "{name}: {seal:?} is non-interactive PoRep: {reason}"
            )));
        }
        let (circuits, statements) = guarded(name, || build(output))?;
        Ok(Self { name: name.into(), proof_type: ProofType::Seal(seal), circuits, statements })
    }

    /// Its registered proof.
    pub fn proof_type(&self) -> ProofType {
        self.proof_type
    }

    /// Each partition's circuit.
    pub fn circuits(&self) -> &[Partition] {
        &self.circuits
    }
}

fn build(output: SealCommitPhase1Output) -> Built {
    let SealCommitPhase1Output { registered_proof, vanilla_proofs, comm_r, comm_d, replica_id, seed, .. } =
        output;
    if [comm_r, comm_d, seed].contains(&[0; 32]) {
        return Err("comm_r, comm_d or the seed is all zeros".into());
    }
    let tau = Tau {
        comm_r: as_safe_commitment(&comm_r, "comm_r")?,
        comm_d: as_safe_commitment(&comm_d, "comm_d")?,
    };
    let (config, inputs) =
        (registered_proof.as_v1_config(), Inputs { replica_id, tau: Some(tau), k: None, seed: Some(seed) });
    match (u64::from(config.sector_size), vanilla_proofs) {
        (SECTOR_SIZE_2_KIB, BySize::StackedDrg2KiBV1(proofs))
        | (SECTOR_SIZE_8_MIB, BySize::StackedDrg8MiBV1(proofs))
        | (SECTOR_SIZE_512_MIB, BySize::StackedDrg512MiBV1(proofs)) => {
            build_shape(&config, &inputs, &proofs, Partition::Base)
        }
        (SECTOR_SIZE_32_GIB, BySize::StackedDrg32GiBV1(proofs)) => {
            build_shape(&config, &inputs, &proofs, Partition::Sub8)
        }
        (SECTOR_SIZE_64_GIB, BySize::StackedDrg64GiBV1(proofs)) => {
            build_shape(&config, &inputs, &proofs, Partition::Top2)
        }
        _ => {
            Err(format!("its vanilla proofs are for another size of sector than {registered_proof:?}").into())
        }
    }
}

fn build_shape<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(
    config: &PoRepConfig,
    inputs: &Inputs,
    proofs: &[Vec<VanillaSealProof<Tree>>],
    wrap: fn(Stacked<Tree>) -> Partition,
) -> Built {
    let (params, partitions) = (public_params::<Tree>(config)?, usize::from(config.partitions));
    let challenges = params.challenges.num_challenges_per_partition();
    if proofs.len() != partitions || proofs.iter().any(|partition| partition.len() != challenges) {
        return Err(
            format!("its proof type needs {partitions} partitions of {challenges} vanilla proofs").into()
        );
    }
    // This takes a moment, and finds what would otherwise fail only after minutes of synthesis and diagnosis.
    if !StackedDrg::<Tree, DefaultPieceHasher>::verify_all_partitions(&params, inputs, proofs)? {
        return Err("its vanilla proofs do not verify against its commitments, replica id and seed".into());
    }
    let partition = |(k, proofs)| {
        let circuit = StackedCompound::circuit(inputs, (), proofs, &params, Some(k))?;
        Ok((
            wrap(circuit),
            StackedCompound::<Tree, DefaultPieceHasher>::generate_public_inputs(inputs, &params, Some(k))?,
        ))
    };
    proofs.iter().enumerate().map(partition).collect()
}

/// The witness source for a sector: a part for each partition.
pub struct Sector {
    commit: Commit1,
    key: Arc<Key>,
}

impl Sector {
    /// Finds the key that the sector's proof type names. With `is_alone`, no other sector will use it.
    pub fn new(commit: Commit1, prover: &Prover, is_alone: bool) -> Result<Self> {
        let expected_proofs = NonZero::new(commit.circuits.len() as u64).filter(|_| is_alone);
        Ok(Self { key: prover.standard_key(&commit.proof_type, expected_proofs)?, commit })
    }
}

impl WitnessSource for Sector {
    fn key(&self) -> &Arc<Key> {
        &self.key
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new(self.commit.circuits.iter().map(|circuit| Part::circuit(circuit.clone())))
    }

    fn partitions(&self) -> Option<usize> {
        Some(self.commit.circuits.len())
    }

    fn check(&self, part: usize, proved: &Proved) -> Result<()> {
        let Commit1 { name, statements, .. } = &self.commit;
        let inputs = proved.public_inputs.iter().map(|input| input.limbs.map(u64::to_le_bytes).concat());
        if inputs.eq(statements[part].iter().map(Scalar::to_bytes_le)) {
            return Ok(());
        }
        let (number, count) = (part + 1, statements.len());
        Err(Error::bad_input(format_args!(
            "{name}: partition {number} of {count} does not answer the challenges of its seed"
        )))
    }
}

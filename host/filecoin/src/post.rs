//! WindowPoSt and WinningPoSt: checks the sectors' vanilla proofs, and cuts them into partitions.
//!
//! The two share a circuit of so many sectors with so many paths each. A WindowPoSt fills its last partition with
//! copies of its last sector. A WinningPoSt has one real sector, each of whose paths is a sector to the circuit.

use crate::native::{NoWitness, Opening, poseidon, post_witness};
use crate::partitions::{Partition, record_circuit};
use crate::read::{self, Malformed, Result, require, within};
use crate::{PostInput, ReplicaTree, with_tree};
use blstrs::Scalar as Fr;
use filecoin_hashers::{HashFunction, Hasher};
use filecoin_proofs::parameters::{window_post_public_params, winning_post_public_params};
use filecoin_proofs::{
    DefaultTreeDomain, DefaultTreeHasher, FallbackPoStSectorProof, PoStType, SectorShapeBase,
};
use filecoin_proofs_api::RegisteredPoStProof;
use proofrack_circuits::R1cs;
use proofrack_formats::Witness;
use proofrack_plugin_api::PackedWitness;
use rayon::prelude::*;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::util::NODE_SIZE;
use storage_proofs_post::fallback::{FallbackPoStCompound, Proof, PublicInputs, PublicParams, PublicSector};
use storage_proofs_post::fallback::{SectorProof, generate_leaf_challenge, get_challenge_index};

/// The sizes of the circuit.
pub(crate) fn public_params(proof_type: RegisteredPoStProof) -> Result<PublicParams> {
    // They are the same for each shape of tree.
    let params = match proof_type.typ() {
        PoStType::Winning => winning_post_public_params::<SectorShapeBase>(&proof_type.as_v1_config()),
        PoStType::Window => window_post_public_params::<SectorShapeBase>(&proof_type.as_v1_config()),
    };
    params.map_err(Malformed::of)
}

pub(crate) fn check(proof_type: RegisteredPoStProof, input: &PostInput) -> Result<Vec<Box<dyn Partition>>> {
    with_tree!(proof_type.sector_size(), check_with_tree(proof_type, input))
}

fn check_with_tree<Tree: ReplicaTree>(
    proof_type: RegisteredPoStProof,
    input: &PostInput,
) -> Result<Vec<Box<dyn Partition>>> {
    let params = public_params(proof_type)?;
    let mut randomness = input.randomness.array("the randomness")?;
    // The chain clears these two bits, so that the randomness is a field element.
    randomness[31] &= 0x3f;
    let randomness = read::commitment("the randomness", randomness)?;

    let count = input.vanilla_proofs.len();
    require(count > 0, || "it has no vanilla proofs".into())?;
    let mut sectors =
        read::each("vanilla proof", &input.vanilla_proofs, count, |bytes| Sector::decode(&bytes.0))?;
    if proof_type.typ() == PoStType::Winning {
        read::check_count("vanilla proof", count, 1)?;
        require(input.partition_index == 0, || "a WinningPoSt has only partition 0".into())?;
        sectors = sectors[0].split(params.sector_count)?;
    } else if let Some(pair) = sectors.windows(2).find(|pair| pair[0].public.id >= pair[1].public.id) {
        let [earlier, later] = [0, 1].map(|index| pair[index].number());
        return Err(Malformed(format!(
            "sector {later} comes after sector {earlier}, and the chain takes each sector once, in rising order"
        )));
    }

    let first_place = input.partition_index as usize * params.sector_count;
    let statements =
        read::in_order(sectors.par_chunks(poseidon::BATCH).enumerate().map(|(index, sectors)| {
            check_sectors(&params, randomness, first_place + index * poseidon::BATCH, sectors)
        }))?;
    let mut checked = sectors.into_iter().zip(statements.into_iter().flatten()).peekable();
    let mut partitions: Vec<Box<dyn Partition>> = Vec::new();
    while checked.peek().is_some() {
        let sectors = checked.by_ref().take(params.sector_count);
        partitions.push(Box::new(PostPartition::<Tree>::new(&params, randomness, sectors)));
    }
    Ok(partitions)
}

/// Verifies sectors that are from `first_place` on among those of all partitions, and returns each one's public inputs.
fn check_sectors<Tree: ReplicaTree>(
    params: &PublicParams,
    randomness: DefaultTreeDomain,
    first_place: usize,
    sectors: &[Sector<Tree>],
) -> Result<Vec<Vec<Fr>>> {
    let mut openings = Vec::new();
    let statements = sectors.iter().zip(first_place..).map(|(sector, place)| {
        let statement = sector.read(params, randomness, place, &mut openings);
        within(format_args!("sector {}", sector.number()), statement)
    });
    let statements = statements.collect();
    // These come before any sector that could not be read, so the first fault is the one that is named.
    Opening::check_all(&openings, |index| {
        let sector = &sectors[index / params.challenge_count];
        format!(
            "sector {}: challenge {}",
            sector.number(),
            sector.earlier_paths + index % params.challenge_count + 1
        )
    })?;
    statements
}

/// One of the circuit's sectors.
struct Sector<Tree: ReplicaTree> {
    public: PublicSector<DefaultTreeDomain>,
    proof: SectorProof<Tree::Proof>,
    /// How many of the real sector's paths come before these.
    earlier_paths: usize,
}

impl<Tree: ReplicaTree> Sector<Tree> {
    fn decode(bytes: &[u8]) -> Result<Self> {
        let FallbackPoStSectorProof::<Tree> { sector_id, comm_r, mut vanilla_proof } = read::decode(bytes)?;
        let count = vanilla_proof.sectors.len();
        require(count == 1, || format!("it holds {count} sectors, and must hold one"))?;
        let public = PublicSector { id: sector_id, comm_r };
        Ok(Self { public, proof: vanilla_proof.sectors.remove(0), earlier_paths: 0 })
    }

    fn number(&self) -> u64 {
        self.public.id.into()
    }

    /// A sector for each of its paths, of which there must be `count`.
    fn split(&self, count: usize) -> Result<Vec<Self>> {
        let SectorProof { ref inclusion_proofs, comm_c, comm_r_last } = self.proof;
        let counted = read::check_count("challenge", inclusion_proofs.len(), count);
        within(format_args!("sector {}", self.number()), counted)?;
        let sector = |(earlier_paths, path)| Self {
            public: self.public.clone(),
            proof: SectorProof { inclusion_proofs: vec![path], comm_c, comm_r_last },
            earlier_paths,
        };
        Ok(inclusion_proofs.iter().cloned().enumerate().map(sector).collect())
    }

    /// Verifies it as the sector at `place`, but for the hashes of its paths, which it adds to `openings`. Returns its
    /// public inputs: comm_r, and each node that the randomness challenges.
    fn read(
        &self,
        params: &PublicParams,
        randomness: DefaultTreeDomain,
        place: usize,
        openings: &mut Vec<Opening>,
    ) -> Result<Vec<Fr>> {
        let SectorProof { inclusion_proofs, comm_c, comm_r_last } = &self.proof;
        read::check_count("challenge", inclusion_proofs.len(), params.challenge_count)?;
        within("comm_c", read::number(comm_c))?;
        within("comm_r_last", read::number(comm_r_last))?;
        require(
            <DefaultTreeHasher as Hasher>::Function::hash2(comm_c, comm_r_last) == self.public.comm_r,
            || "its comm_c and comm_r_last do not give its comm_r".into(),
        )?;
        let mut statement = vec![self.public.comm_r.into()];
        for (index, path) in inclusion_proofs.iter().enumerate() {
            let counter = get_challenge_index(params.api_version, place, params.challenge_count, index);
            let node = generate_leaf_challenge(params, randomness, self.number(), counter);
            let opening = Opening::read(path, params.sector_size as usize / NODE_SIZE, node, comm_r_last);
            openings.push(within(format_args!("challenge {}", self.earlier_paths + index + 1), opening)?);
            statement.push(node.into());
        }
        Ok(statement)
    }
}

struct PostPartition<Tree: ReplicaTree> {
    params: PublicParams,
    /// Only this partition's sectors, so it is partition 0 of these.
    inputs: PublicInputs<DefaultTreeDomain>,
    proof: Proof<Tree::Proof>,
    statement: Vec<Fr>,
}

impl<Tree: ReplicaTree> PostPartition<Tree> {
    /// Takes at least one sector, each with its public inputs.
    fn new(
        params: &PublicParams,
        randomness: DefaultTreeDomain,
        checked: impl Iterator<Item = (Sector<Tree>, Vec<Fr>)>,
    ) -> Self {
        let (sectors, mut statements): (Vec<_>, Vec<_>) = checked.unzip();
        let (public, mut proofs): (Vec<_>, Vec<_>) =
            sectors.into_iter().map(|it| (it.public, it.proof)).unzip();
        let last = public.len() - 1;
        proofs.resize(params.sector_count, proofs[last].clone());
        statements.resize(params.sector_count, statements[last].clone());
        // The prover id only chooses a WinningPoSt's sector. No wire holds it.
        let prover_id = DefaultTreeDomain::default();
        Self {
            params: params.clone(),
            inputs: PublicInputs { randomness, prover_id, sectors: public, k: None },
            proof: Proof { sectors: proofs },
            statement: statements.concat(),
        }
    }
}

impl<Tree: ReplicaTree> Partition for PostPartition<Tree> {
    fn statement(&self) -> &[Fr] {
        &self.statement
    }

    fn native_witness(&self) -> Result<Witness, NoWitness> {
        post_witness(&self.params, &self.inputs, &self.proof, 0)
    }

    fn record(&self) -> proofrack_engine::Result<(R1cs, PackedWitness)> {
        let Self { params, inputs, proof, .. } = self;
        record_circuit(|| {
            FallbackPoStCompound::<Tree>::circuit(inputs, Default::default(), proof, params, Some(0))
        })
    }
}

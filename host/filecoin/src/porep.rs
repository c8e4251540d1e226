//! PoRep: checks the output of commit phase 1, and cuts it into partitions.

use crate::native::{NoWitness, Opening, check_path, porep_challenge_node, porep_witness, poseidon};
use crate::partitions::{Partition, record_circuit};
use crate::read::{self, Malformed, Result, require, within};
use crate::{ReplicaTree, SectorName};
use blstrs::Scalar as Fr;
use filecoin_hashers::{HashFunction, Hasher};
use filecoin_proofs::parameters::public_params;
use filecoin_proofs::{DRG_DEGREE, PoRepConfig, SECTOR_SIZE_2_KIB, SECTOR_SIZE_8_MIB, SECTOR_SIZE_32_GIB};
use filecoin_proofs::{DefaultPieceDomain, DefaultPieceHasher, DefaultTreeDomain, DefaultTreeHasher};
use filecoin_proofs::{SECTOR_SIZE_64_GIB, SECTOR_SIZE_512_MIB, VanillaSealProof};
use filecoin_proofs_api::ApiFeature;
use filecoin_proofs_api::seal::{SealCommitPhase1Output, VanillaSealProof as BySize};
use proofrack_circuits::R1cs;
use proofrack_formats::Witness;
use proofrack_plugin_api::PackedWitness;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::drgraph::Graph;
use storage_proofs_core::merkle::MerkleProofTrait;
use storage_proofs_porep::stacked::{
    Column, ColumnProof, LabelingProof, PublicInputs, PublicParams, ReplicaColumnProof, StackedCompound,
};
use storage_proofs_porep::stacked::{TOTAL_PARENTS, Tau, generate_replica_id};

type Inputs = PublicInputs<DefaultTreeDomain, DefaultPieceDomain>;

/// The chain derives the replica id from the sector's name and its ticket, and never sees the one in the input.
pub(crate) fn check_replica_id(output: &SealCommitPhase1Output, name: SectorName) -> Result<()> {
    let SectorName { miner, sector } = name;
    let porep_id = output.registered_proof.as_v1_config().porep_id;
    let derived = generate_replica_id::<DefaultTreeHasher, _>(
        &prover_id(miner),
        sector,
        &output.ticket,
        output.comm_d,
        &porep_id,
    );
    require(derived == output.replica_id, || {
        format!(
            "miner {miner}, sector {sector} and its ticket, comm_d and proof type do not give its replica id"
        )
    })
}

/// The payload of the miner's ID address, which is in unsigned LEB128.
fn prover_id(mut miner: u64) -> [u8; 32] {
    std::array::from_fn(|_| {
        let low = miner as u8 & 0x7f;
        miner >>= 7;
        if miner > 0 { low | 0x80 } else { low }
    })
}

pub(crate) fn check(output: SealCommitPhase1Output) -> Result<Vec<Box<dyn Partition>>> {
    let SealCommitPhase1Output { registered_proof, vanilla_proofs, comm_r, comm_d, replica_id, seed, .. } =
        output;
    require(!registered_proof.feature_enabled(ApiFeature::NonInteractivePoRep), || {
        let reason = "its proof is an aggregate, which proofrack does not make";
        format!("{registered_proof:?} is non-interactive PoRep: {reason}")
    })?;
    require(![comm_r, comm_d, seed].contains(&[0; 32]), || "comm_r, comm_d or the seed is all zeros".into())?;
    within("the replica id", read::number(&replica_id))?;
    let tau =
        Tau { comm_r: read::commitment("comm_r", comm_r)?, comm_d: read::commitment("comm_d", comm_d)? };
    let inputs = Inputs { replica_id, tau: Some(tau), k: None, seed: Some(seed) };
    let config = registered_proof.as_v1_config();
    match (u64::from(config.sector_size), vanilla_proofs) {
        (SECTOR_SIZE_2_KIB, BySize::StackedDrg2KiBV1(proofs))
        | (SECTOR_SIZE_8_MIB, BySize::StackedDrg8MiBV1(proofs))
        | (SECTOR_SIZE_512_MIB, BySize::StackedDrg512MiBV1(proofs)) => {
            check_with_tree(&config, &inputs, proofs)
        }
        (SECTOR_SIZE_32_GIB, BySize::StackedDrg32GiBV1(proofs)) => check_with_tree(&config, &inputs, proofs),
        (SECTOR_SIZE_64_GIB, BySize::StackedDrg64GiBV1(proofs)) => check_with_tree(&config, &inputs, proofs),
        _ => Err(Malformed(format!(
            "its vanilla proofs are for another size of sector than {registered_proof:?}"
        ))),
    }
}

fn check_with_tree<Tree: ReplicaTree>(
    config: &PoRepConfig,
    inputs: &Inputs,
    partitions: Vec<Vec<VanillaSealProof<Tree>>>,
) -> Result<Vec<Box<dyn Partition>>> {
    let params = public_params::<Tree>(config).map_err(Malformed::of)?;
    let numbered = Vec::from_iter(partitions.iter().enumerate());
    let statements = read::each("partition", &numbered, config.partitions.into(), |&(index, proofs)| {
        check_partition(&params, inputs, index, proofs)?;
        StackedCompound::<Tree, DefaultPieceHasher>::generate_public_inputs(inputs, &params, Some(index))
            .map_err(Malformed::of)
    })?;
    let partition = |(index, (proofs, statement))| -> Box<dyn Partition> {
        Box::new(PoRepPartition { params: params.clone(), inputs: inputs.clone(), index, proofs, statement })
    };
    Ok(partitions.into_iter().zip(statements).enumerate().map(partition).collect())
}

fn check_partition<Tree: ReplicaTree>(
    params: &PublicParams<Tree>,
    inputs: &Inputs,
    index: usize,
    proofs: &[VanillaSealProof<Tree>],
) -> Result<()> {
    let nodes = inputs.challenges(&params.challenges, params.graph.size(), Some(index));
    read::check_count("challenge", proofs.len(), nodes.len())?;
    let answers = Vec::from_iter(proofs.iter().zip(nodes));
    read::each("challenge", &answers, proofs.len(), |&(proof, node)| {
        check_challenge(params, inputs, proof, node)
    })?;
    Ok(())
}

/// Checks all that the circuit will. The crates' own check skips the paths to comm_d and comm_r_last, and takes a
/// label's parents from the labeling proof where the circuit takes them from the columns.
fn check_challenge<Tree: ReplicaTree>(
    params: &PublicParams<Tree>,
    inputs: &Inputs,
    proof: &VanillaSealProof<Tree>,
    node: usize,
) -> Result<()> {
    let answered = porep_challenge_node(params, proof)?;
    require(answered == node as u64, || {
        format!("it answers node {answered}, and the replica id and the seed challenge node {node}")
    })?;
    let Tau { comm_d, comm_r } = inputs.tau.as_ref().expect("`check` has set it");
    let roots = [proof.comm_c(), proof.comm_r_last()];
    read::numbers(&roots)?;
    require(<DefaultTreeHasher as Hasher>::Function::hash2(&roots[0], &roots[1]) == *comm_r, || {
        "its comm_c and comm_r_last do not give comm_r".into()
    })?;
    let leaves = params.graph.size();
    within("the path to comm_d", check_path(&proof.comm_d_proofs, leaves, answered, comm_d))?;

    let columns = &proof.replica_column_proofs;
    let label =
        |column: &ColumnProof<_>, layer| column.get_node_at_layer(layer).copied().map_err(Malformed::of);
    for layer in 1..=params.num_layers {
        let drg = columns.drg_parents.iter().map(|parent| label(parent, layer));
        let expander =
            columns.exp_parents.iter().filter(|_| layer > 1).map(|parent| label(parent, layer - 1));
        let parents = drg.chain(expander).cycle().take(TOTAL_PARENTS).collect::<Result<_>>()?;
        let labeling = LabelingProof::<DefaultTreeHasher>::new(layer as u32, answered, parents);
        require(labeling.verify(&inputs.replica_id, &label(&columns.c_x, layer)?), || {
            format!("its label in layer {layer} is not the hash of the replica id and its parents' labels")
        })?;
    }
    check_replica_and_columns(params, proof, node)?;
    let key = Fr::from(label(&columns.c_x, params.num_layers)?);
    require(key + Fr::from(proof.comm_d_proofs.leaf()) == Fr::from(proof.comm_r_last_proof.leaf()), || {
        "the replica's node is not the data plus the last label".into()
    })?;
    // The circuit has no use for these, but the crates refuse a sector in which they are false.
    let (replica, data) = (proof.comm_r_last_proof.leaf(), proof.comm_d_proofs.leaf());
    require(proof.encoding_proof.verify::<DefaultPieceHasher>(&inputs.replica_id, &replica, &data), || {
        "its encoding proof does not verify".into()
    })?;
    (1..).zip(&proof.labeling_proofs).try_for_each(|(layer, labeling)| {
        require(labeling.verify(&inputs.replica_id, &label(&columns.c_x, layer)?), || {
            format!("its labeling proof for layer {layer} does not verify")
        })
    })
}

/// Verifies the paths of Poseidon hashes: the node's in the replica, and the columns of the node and its parents.
fn check_replica_and_columns<Tree: ReplicaTree>(
    params: &PublicParams<Tree>,
    proof: &VanillaSealProof<Tree>,
    node: usize,
) -> Result<()> {
    let name = |index: usize| match index {
        0 => "the path to comm_r_last".into(),
        1 => "its own column".into(),
        _ if index < 2 + DRG_DEGREE => format!("DRG parent {}", index - 1),
        _ => format!("expander parent {}", index - 1 - DRG_DEGREE),
    };
    let (leaves, mut parents) = (params.graph.size(), vec![0; params.graph.degree()]);
    params.graph.parents(node, &mut parents).map_err(Malformed::of)?;
    let replica = Opening::read(&proof.comm_r_last_proof, leaves, node as u64, &proof.comm_r_last());
    let (mut openings, mut labels) = (vec![within(name(0), replica)?], Vec::new());
    let ReplicaColumnProof { c_x, drg_parents, exp_parents } = &proof.replica_column_proofs;
    let nodes = [node as u64].into_iter().chain(parents.into_iter().map(u64::from));
    for (column, node) in [c_x].into_iter().chain(drg_parents).chain(exp_parents).zip(nodes) {
        let (column, path): (Column<DefaultTreeHasher>, Tree::Proof) = read::fields(column)?;
        labels.extend(read::numbers(column.rows())?);
        openings.push(within(name(openings.len()), Opening::read(&path, leaves, node, &proof.comm_c()))?);
    }
    for (index, digest) in (1..).zip(poseidon::digests(params.num_layers, &labels)) {
        require(digest == openings[index].leaf(), || {
            format!("{}: its labels do not hash to its leaf", name(index))
        })?;
    }
    Opening::check_all(&openings, name)
}

struct PoRepPartition<Tree: ReplicaTree> {
    params: PublicParams<Tree>,
    inputs: Inputs,
    index: usize,
    proofs: Vec<VanillaSealProof<Tree>>,
    statement: Vec<Fr>,
}

impl<Tree: ReplicaTree> Partition for PoRepPartition<Tree> {
    fn statement(&self) -> &[Fr] {
        &self.statement
    }

    fn native_witness(&self) -> Result<Witness, NoWitness> {
        porep_witness(&self.params, &self.inputs, &self.proofs)
    }

    fn record(&self) -> proofrack_engine::Result<(R1cs, PackedWitness)> {
        record_circuit(|| {
            StackedCompound::circuit(&self.inputs, (), &self.proofs, &self.params, Some(self.index))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prover_id_is_the_miner_in_leb128_and_then_zeros() {
        let longest = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
        for (miner, start) in
            [(127, &[0x7f][..]), (128, &[0x80, 1]), (1000, &[0xe8, 7]), (u64::MAX, &longest)]
        {
            assert_eq!(prover_id(miner)[..], [start, &[0; 32][start.len()..]].concat());
        }
    }
}

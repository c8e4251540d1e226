//! SnapDeals: checks the vanilla proof of each partition of a sector's update.

use crate::native::{NoWitness, check_path, update_witness};
use crate::partitions::{Partition, record_circuit};
use crate::read::{self, Malformed, Result, require, within};
use crate::{ReplicaTree, SnapInput, with_tree};
use blstrs::Scalar as Fr;
use filecoin_hashers::{HashFunction, Hasher};
use filecoin_proofs::{DefaultPieceDomain, DefaultPieceHasher, DefaultTreeHasher};
use filecoin_proofs_api::RegisteredUpdateProof;
use proofrack_circuits::R1cs;
use proofrack_formats::Witness;
use proofrack_plugin_api::PackedWitness;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::merkle::MerkleProofTrait;
use storage_proofs_update::constants::h_default;
use storage_proofs_update::{Challenges, EmptySectorUpdateCompound, PartitionProof};
use storage_proofs_update::{PublicInputs, PublicParams, phi, rho};

pub(crate) fn check(proof_type: RegisteredUpdateProof, input: &SnapInput) -> Result<Vec<Box<dyn Partition>>> {
    let params = PublicParams::from_sector_size(proof_type.sector_size().into());
    with_tree!(proof_type.sector_size(), check_with_tree(&params, input))
}

fn check_with_tree<Tree: ReplicaTree>(
    params: &PublicParams,
    input: &SnapInput,
) -> Result<Vec<Box<dyn Partition>>> {
    let inputs = PublicInputs {
        k: 0,
        comm_r_old: read::commitment("comm_r_old", input.comm_r_old.array("comm_r_old")?)?,
        comm_d_new: read::commitment("comm_d_new", input.comm_d_new.array("comm_d_new")?)?,
        comm_r_new: read::commitment("comm_r_new", input.comm_r_new.array("comm_r_new")?)?,
        h: h_default(params.sector_nodes),
    };
    let numbered = Vec::from_iter(input.vanilla_proofs.iter().enumerate());
    read::each("partition", &numbered, params.partition_count, |&(k, bytes)| {
        let (inputs, proof) = (PublicInputs { k, ..inputs }, read::decode::<PartitionProof<Tree>>(&bytes.0)?);
        check_challenges(params, &inputs, &proof)?;
        check_apex(params, &inputs, &proof)?;
        let statement = EmptySectorUpdateCompound::<Tree>::generate_public_inputs(&inputs, params, Some(k));
        let statement = statement.map_err(Malformed::of)?;
        Ok(Box::new(SnapPartition { params: params.clone(), inputs, proof, statement }) as Box<dyn Partition>)
    })
}

fn check_challenges<Tree: ReplicaTree>(
    params: &PublicParams,
    inputs: &PublicInputs,
    proof: &PartitionProof<Tree>,
) -> Result<()> {
    read::check_count("challenge", proof.challenge_proofs.len(), params.challenge_count)?;
    within("comm_c", read::number(&proof.comm_c))?;
    let old_root = proof.challenge_proofs[0].proof_r_old.root();
    let new_root = proof.challenge_proofs[0].proof_r_new.root();
    for (name, comm_r, root) in [("old", inputs.comm_r_old, old_root), ("new", inputs.comm_r_new, new_root)] {
        within(format_args!("the {name} replica's root"), read::number(&root))?;
        require(<DefaultTreeHasher as Hasher>::Function::hash2(&proof.comm_c, &root) == comm_r, || {
            format!("its comm_c and the {name} replica's root do not give comm_r_{name}")
        })?;
    }

    let (leaves, phi) = (params.sector_nodes, phi(&inputs.comm_d_new, &inputs.comm_r_old));
    let nodes = Challenges::new(leaves, inputs.comm_r_new, inputs.k);
    let answers = Vec::from_iter(proof.challenge_proofs.iter().zip(nodes));
    read::each("challenge", &answers, params.challenge_count, |&(answer, node)| {
        let (old, data, new) = (&answer.proof_r_old, &answer.proof_d_new, &answer.proof_r_new);
        within("the path in the old replica", check_path(old, leaves, node.into(), &old_root))?;
        within("the path in the new data", check_path(data, leaves, node.into(), &inputs.comm_d_new))?;
        within("the path in the new replica", check_path(new, leaves, node.into(), &new_root))?;
        let rho = rho(&phi, node >> (params.challenge_bit_len - inputs.h));
        require(Fr::from(old.leaf()) + Fr::from(data.leaf()) * rho == Fr::from(new.leaf()), || {
            "the new replica's node does not encode the data".into()
        })
    })?;
    Ok(())
}

/// The apex is the top of the partition's subtree in the data tree. Its leaves are right if they hash to a root
/// that a challenge's path, which has verified, takes on to comm_d_new.
fn check_apex<Tree: ReplicaTree>(
    params: &PublicParams,
    inputs: &PublicInputs,
    proof: &PartitionProof<Tree>,
) -> Result<()> {
    read::each("apex leaf", &proof.apex_leafs, params.apex_leaf_count, read::number)?;
    let hash = <DefaultPieceHasher as Hasher>::Function::hash2;
    let mut row = proof.apex_leafs.clone();
    while row.len() > 1 {
        row = row.chunks(2).map(|pair| hash(&pair[0], &pair[1])).collect();
    }
    let parent = |node: DefaultPieceDomain, (siblings, index): &(Vec<DefaultPieceDomain>, usize)| match index
    {
        0 => hash(&node, &siblings[0]),
        _ => hash(&siblings[0], &node),
    };
    let path = proof.challenge_proofs[0].proof_d_new.path();
    let root = path[params.challenge_bit_len - params.partition_bit_len..].iter().fold(row[0], parent);
    require(root == inputs.comm_d_new, || "its apex leaves do not lead to comm_d_new".into())
}

struct SnapPartition<Tree: ReplicaTree> {
    params: PublicParams,
    /// Their `k` is this partition's index.
    inputs: PublicInputs,
    proof: PartitionProof<Tree>,
    statement: Vec<Fr>,
}

impl<Tree: ReplicaTree> Partition for SnapPartition<Tree> {
    fn statement(&self) -> &[Fr] {
        &self.statement
    }

    fn native_witness(&self) -> Result<Witness, NoWitness> {
        update_witness(&self.params, &self.inputs, &self.proof, self.inputs.k)
    }

    fn record(&self) -> proofrack_engine::Result<(R1cs, PackedWitness)> {
        let Self { params, inputs, proof, .. } = self;
        record_circuit(|| EmptySectorUpdateCompound::circuit(inputs, (), proof, params, Some(inputs.k)))
    }
}

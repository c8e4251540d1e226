//! SnapDeals.

use crate::oracle::{assert_witness_of, refusal};
use crate::random::Random;
use blstrs::Scalar as Fr;
use filecoin_proofs::{MerkleTreeTrait, SectorShapeBase, SectorShapeSub8, SectorShapeTop2, TreeRHasher};
use proofrack_filecoin::native::update_witness;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_update::{ChallengeProof, Challenges, EmptySectorUpdateCompound, PartitionProof};
use storage_proofs_update::{PublicInputs, PublicParams, phi, rho};

/// A vanilla proof that passes the circuit's assertions: its leaves fit the encoding, and its data paths
/// agree above the apex.
fn random_update<Tree: MerkleTreeTrait<Hasher = TreeRHasher>>(
    params: &PublicParams,
    h: usize,
    k: usize,
) -> (PublicInputs, PartitionProof<Tree>) {
    let (mut random, nodes) = (Random::new(), params.sector_nodes);
    let inputs = PublicInputs {
        k,
        h,
        comm_r_old: random.hash(),
        comm_d_new: random.hash(),
        comm_r_new: random.hash(),
    };
    let phi = phi(&inputs.comm_d_new, &inputs.comm_r_old);
    let challenge = |node: u32| {
        let (old, data): (Fr, Fr) = (random.hash(), random.hash());
        let new = old + data * rho(&phi, node >> (params.challenge_bit_len - h));
        ChallengeProof {
            proof_r_old: random.path(nodes, node as usize, old),
            // A fresh generator gives every data path the same siblings.
            proof_d_new: Random::new().path(nodes, node as usize, data),
            proof_r_new: random.path(nodes, node as usize, new),
        }
    };
    let challenge_proofs = Challenges::new(nodes, inputs.comm_r_new, k).map(challenge).collect();
    let apex_leafs = (0..params.apex_leaf_count).map(|_| random.hash()).collect();
    (inputs, PartitionProof { comm_c: random.hash(), apex_leafs, challenge_proofs })
}

fn check<Tree: MerkleTreeTrait<Hasher = TreeRHasher> + 'static>(bytes: u64, h: usize, partition: usize) {
    let params = PublicParams::from_sector_size(bytes);
    let (inputs, proof) = random_update::<Tree>(&params, h, partition);
    let circuit = EmptySectorUpdateCompound::circuit(&inputs, (), &proof, &params, Some(partition));
    assert_witness_of(update_witness(&params, &inputs, &proof, partition), circuit.unwrap());
}

#[test]
fn a_base_tree_matches_the_circuit() {
    check::<SectorShapeBase>(2 << 10, 1, 0);
}

#[test]
fn a_tree_of_subtrees_matches_the_circuit() {
    check::<SectorShapeSub8>(16 << 10, 1, 0);
}

#[test]
fn the_second_partition_of_a_tree_with_a_top_level_matches_the_circuit() {
    check::<SectorShapeTop2>(32 << 10, 1, 1);
}

/// Sectors of up to 32 KiB have no choice of h.
#[test]
fn a_larger_sector_matches_the_circuit_with_the_last_choice_of_h() {
    check::<SectorShapeBase>(8 << 20, 12, 3);
}

/// Only from 512 MiB does a partition draw its challenges from several digests.
#[test]
#[ignore = "slow: a circuit of 80 million wires"]
fn a_partition_of_a_32_gib_sector_matches_the_circuit() {
    check::<SectorShapeSub8>(32 << 30, 10, 13);
}

#[test]
fn a_proof_of_another_shape_is_refused_with_the_part_and_the_cause() {
    let params = PublicParams::from_sector_size(32 << 30);
    let (mut inputs, mut proof) = random_update::<SectorShapeSub8>(&params, 10, 0);
    assert_eq!(refusal(update_witness(&params, &inputs, &proof, 16)), "the sector has only 16 partitions");
    proof.apex_leafs.pop();
    assert_eq!(
        refusal(update_witness(&params, &inputs, &proof, 0)),
        "the apex leaf count is 127, and the circuit takes 128"
    );
    proof.challenge_proofs[2].proof_d_new = Random::new().path(64, 0, 0.into());
    assert_eq!(
        refusal(update_witness(&params, &inputs, &proof, 0)),
        "challenge 3: the path in the new data: the level count is 6, and the circuit takes 30"
    );
    inputs.h = 6;
    assert!(
        refusal(update_witness(&params, &inputs, &proof, 0))
            .starts_with("h is 6, and the circuit takes one of [7,")
    );
}

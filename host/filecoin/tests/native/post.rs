//! WinningPoSt and WindowPoSt.

use crate::oracle::{assert_witness_of, refusal};
use crate::random::Random;
use filecoin_proofs::parameters::{window_post_public_params, winning_post_public_params};
use filecoin_proofs::{DefaultTreeDomain, DefaultTreeHasher, MerkleTreeTrait};
use filecoin_proofs::{SectorShapeBase, SectorShapeSub8, SectorShapeTop2};
use filecoin_proofs_api::RegisteredPoStProof::{self, *};
use proofrack_filecoin::native::post_witness;
use rand::Rng;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_post::fallback::{
    FallbackPoStCompound, Proof, PublicInputs, PublicParams, PublicSector, SectorProof,
};

/// A WindowPoSt's parameters, with fewer sectors in a partition.
fn window_params(proof_type: RegisteredPoStProof, sector_count: usize) -> PublicParams {
    let params = window_post_public_params::<SectorShapeBase>(&proof_type.as_v1_config()).unwrap();
    PublicParams { sector_count, ..params }
}

/// The inputs for so many sectors, and a vanilla proof of one partition.
fn random_post<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher>>(
    params: &PublicParams,
    sectors: u64,
) -> (PublicInputs<DefaultTreeDomain>, Proof<Tree::Proof>) {
    let (mut random, leaves) = (Random::new(), params.sector_size as usize / 32);
    let sectors = (0..sectors).map(|id| PublicSector { id: id.into(), comm_r: random.hash() }).collect();
    let inputs = PublicInputs { randomness: random.hash(), prover_id: random.hash(), sectors, k: None };
    let sector = |_| {
        let path = |_| {
            let (node, leaf) = (random.0.gen_range(0..leaves), random.hash());
            random.path(leaves, node, leaf)
        };
        let inclusion_proofs = (0..params.challenge_count).map(path).collect();
        SectorProof { inclusion_proofs, comm_c: random.hash(), comm_r_last: random.hash() }
    };
    (inputs, Proof { sectors: (0..params.sector_count).map(sector).collect() })
}

fn check<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(
    params: &PublicParams,
    sectors: u64,
    partition: usize,
) {
    let (inputs, proof) = random_post::<Tree>(params, sectors);
    let circuit =
        FallbackPoStCompound::<Tree>::circuit(&inputs, Default::default(), &proof, params, Some(partition));
    assert_witness_of(post_witness(params, &inputs, &proof, partition), circuit.unwrap());
}

#[test]
fn a_winning_post_matches_the_circuit() {
    let params =
        winning_post_public_params::<SectorShapeBase>(&StackedDrgWinning2KiBV1.as_v1_config()).unwrap();
    check::<SectorShapeBase>(&params, params.sector_count as u64, 0);
}

#[test]
fn a_window_post_matches_the_circuit_in_each_shape_of_tree() {
    check::<SectorShapeBase>(&window_params(StackedDrgWindow2KiBV1, 2), 2, 0);
    check::<SectorShapeSub8>(&window_params(StackedDrgWindow32GiBV1_2, 2), 2, 0);
    check::<SectorShapeTop2>(&window_params(StackedDrgWindow64GiBV1_2, 2), 2, 0);
}

#[test]
fn more_sectors_than_are_hashed_at_once_match_the_circuit() {
    check::<SectorShapeBase>(&window_params(StackedDrgWindow2KiBV1_2, 19), 19, 0);
}

#[test]
fn a_last_partition_that_is_not_full_matches_the_circuit() {
    check::<SectorShapeBase>(&window_params(StackedDrgWindow2KiBV1_2, 4), 6, 1);
}

#[test]
fn a_proof_of_another_shape_is_refused_with_the_part_and_the_cause() {
    let params = window_params(StackedDrgWindow2KiBV1_2, 2);
    let (inputs, mut proof) = random_post::<SectorShapeBase>(&params, 2);
    assert_eq!(refusal(post_witness(&params, &inputs, &proof, 1)), "the partition has no sectors");
    assert_eq!(
        refusal(post_witness(&window_params(StackedDrgWindow8MiBV1_2, 2), &inputs, &proof, 0)),
        "sector 1: challenge 1: the level count is 2, and the circuit takes 6"
    );
    proof.sectors[1].inclusion_proofs.pop();
    assert_eq!(
        refusal(post_witness(&params, &inputs, &proof, 0)),
        "sector 2: the challenge count is 9, and the circuit takes 10"
    );
    proof.sectors.pop();
    assert_eq!(
        refusal(post_witness(&params, &inputs, &proof, 0)),
        "the sector count is 1, and the circuit takes 2"
    );
}

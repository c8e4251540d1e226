//! Writes a valid input for a WinningPoSt, a WindowPoSt or a SnapDeals update of any size, without any sector.
//!
//! ```sh
//! cargo run --release --example sparse_input -- window-post-32GiB window-post.json [SECTORS]
//! ```
//!
//! The type is any that `setup --filecoin` takes. A WindowPoSt has one full partition, unless SECTORS is given.

mod trees;

use blstrs::Scalar as Fr;
use filecoin_hashers::{HashFunction, Hasher};
use filecoin_proofs::{DataTree, DefaultTreeDomain, DefaultTreeHasher, FallbackPoStSectorProof};
use filecoin_proofs::{MerkleTreeTrait, generate_fallback_sector_challenges, with_shape};
use filecoin_proofs_api::{RegisteredPoStProof, SectorId};
use proofrack_filecoin::{Base64, PostInput, ProofType, ProofTypeName, SnapInput};
use rayon::prelude::*;
use std::error::Error;
use storage_proofs_core::util::NODE_SIZE;
use storage_proofs_post::fallback::{Proof, SectorProof};
use storage_proofs_update::constants::h_default;
use storage_proofs_update::{ChallengeProof, Challenges, PartitionProof, PublicParams, phi, rho};
use trees::{Tree, arbitrary};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: sparse_input TYPE OUTPUT [SECTORS], for a PoSt or an update";
const RANDOMNESS: [u8; 32] = [7; 32];

fn comm_r(comm_c: &DefaultTreeDomain, root: &DefaultTreeDomain) -> DefaultTreeDomain {
    <DefaultTreeHasher as Hasher>::Function::hash2(comm_c, root)
}

/// A PoSt's challenges do not depend on the replica, so each tree is built around them.
fn post<Shape: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(
    proof_type: RegisteredPoStProof,
    sectors: Option<u64>,
) -> Result<String> {
    let config = proof_type.as_v1_config();
    let leaves = u64::from(config.sector_size) / NODE_SIZE as u64;
    let ids = Vec::from_iter((1..=sectors.unwrap_or(config.sector_count as u64)).map(SectorId::from));
    let challenges = generate_fallback_sector_challenges::<Shape>(&config, &RANDOMNESS, &ids, [0; 32])?;
    let vanilla_proof = |&sector_id: &SectorId| {
        let tree = Tree::<Shape>::sparse(leaves, &challenges[&sector_id], sector_id.into());
        let inclusion_proofs = challenges[&sector_id].iter().map(|&leaf| tree.open(leaf)).collect();
        let (comm_c, comm_r_last) = (arbitrary(&[sector_id.into()]).into(), tree.root());
        let vanilla_proof = Proof { sectors: vec![SectorProof { inclusion_proofs, comm_c, comm_r_last }] };
        let comm_r = comm_r(&comm_c, &comm_r_last);
        Ok(Base64::from(bincode::serialize(&FallbackPoStSectorProof::<Shape> {
            sector_id,
            comm_r,
            vanilla_proof,
        })?))
    };
    Ok(serde_json::to_string(&PostInput {
        proof_type: ProofTypeName::Name(format!("{proof_type:?}")),
        randomness: Base64::from(RANDOMNESS.to_vec()),
        vanilla_proofs: ids.par_iter().map(vanilla_proof).collect::<Result<_>>()?,
        partition_index: 0,
    })?)
}

/// An update's challenges come from the new replica's root, so every leaf must be real. The encoding has one factor
/// ρ for each of 2^h runs of nodes, so the three trees are made of the same runs.
fn snap<Shape: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(
    proof_type: ProofType,
) -> Result<String> {
    let params = PublicParams::from_sector_size(proof_type.sector_bytes());
    let (leaves, runs) = (params.sector_nodes as u64, 0..1 << h_default(params.sector_nodes));
    let [old_leaf, data_leaf] = [1, 2].map(|seed| move |run: u32| arbitrary(&[seed, run.into()]));
    let old = Tree::<Shape>::of_runs(leaves, runs.clone().map(old_leaf));
    let data = Tree::<DataTree>::of_runs(leaves, runs.clone().map(data_leaf));
    let comm_c = arbitrary(&[3]).into();
    let (comm_r_old, comm_d_new) = (comm_r(&comm_c, &old.root()), data.root());
    let phi = phi(&comm_d_new, &comm_r_old);
    let new = Tree::<Shape>::of_runs(leaves, runs.map(|run| old_leaf(run) + data_leaf(run) * rho(&phi, run)));
    let comm_r_new = comm_r(&comm_c, &new.root());

    let apex_level = params.challenge_bit_len - params.partition_bit_len - params.apex_leaf_bit_len;
    let vanilla_proof = |k: usize| {
        let apex = k * params.apex_leaf_count..(k + 1) * params.apex_leaf_count;
        let answer = |node: u32| ChallengeProof {
            proof_r_old: old.open(node.into()),
            proof_d_new: data.open(node.into()),
            proof_r_new: new.open(node.into()),
        };
        Ok(Base64::from(bincode::serialize(&PartitionProof::<Shape> {
            comm_c,
            apex_leafs: apex.map(|index| data.node(apex_level, index as u64)).collect(),
            challenge_proofs: Challenges::new(params.sector_nodes, comm_r_new, k).map(answer).collect(),
        })?))
    };
    let bytes = |commitment: Fr| Base64::from(commitment.to_bytes_le().to_vec());
    Ok(serde_json::to_string(&SnapInput {
        proof_type: ProofTypeName::Name(proof_type.to_string()),
        comm_r_old: bytes(comm_r_old.into()),
        comm_r_new: bytes(comm_r_new.into()),
        comm_d_new: bytes(comm_d_new.into()),
        vanilla_proofs: (0..params.partition_count).map(vanilla_proof).collect::<Result<_>>()?,
    })?)
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let proof_type: ProofType = arguments.next().ok_or(USAGE)?.parse()?;
    let output = arguments.next().ok_or(USAGE)?;
    let sectors = arguments.next().map(|count| count.parse()).transpose()?;
    let json = match proof_type {
        ProofType::Post(registered) => with_shape!(proof_type.sector_bytes(), post, registered, sectors)?,
        ProofType::Update(_) => with_shape!(proof_type.sector_bytes(), snap, proof_type)?,
        ProofType::Seal(_) => return Err(USAGE.into()),
    };
    Ok(std::fs::write(output, json)?)
}

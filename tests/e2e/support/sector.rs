//! A 2 KiB sector, sealed by the Filecoin crates up to commit phase 1.

use super::filecoin::folder;
use filecoin_proofs_api::seal::{self, SealCommitPhase1Output};
use filecoin_proofs_api::{RegisteredSealProof, UnpaddedBytesAmount};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;

pub const PROOF_TYPE: RegisteredSealProof = RegisteredSealProof::StackedDrg2KiBV1_1;
pub const PROVER_ID: [u8; 32] = [1; 32];
pub const ID: u64 = 7;

pub struct Sector {
    pub replica: PathBuf,
    pub cache: PathBuf,
    pub commit1: SealCommitPhase1Output,
}

pub static SECTOR: LazyLock<Sector> = LazyLock::new(|| {
    let [staged, replica, cache] = ["staged", "replica", "sector-cache"].map(|name| folder().join(name));
    fs::create_dir(&cache).and_then(|()| File::create(&replica)).unwrap();
    let data: Vec<u8> = (0..2032).map(|index| (index * 7 % 251) as u8).collect();
    let (piece, _) = seal::add_piece(
        PROOF_TYPE,
        &data[..],
        File::create(&staged).unwrap(),
        UnpaddedBytesAmount(2032),
        &[],
    )
    .unwrap();
    let (pieces, ticket, seed) = ([piece], [2; 32], [3; 32]);
    let labelled = seal::seal_pre_commit_phase1(
        PROOF_TYPE,
        &cache,
        &staged,
        &replica,
        PROVER_ID,
        ID.into(),
        ticket,
        &pieces,
    );
    let sealed = seal::seal_pre_commit_phase2(labelled.unwrap(), &cache, &replica).unwrap();
    let commit1 =
        seal::seal_commit_phase1(&cache, &replica, PROVER_ID, ID.into(), ticket, seed, sealed, &pieces)
            .unwrap();
    Sector { replica, cache, commit1 }
});

pub fn is_sealed_by(commit1: &SealCommitPhase1Output, proof: &[u8]) -> bool {
    let SealCommitPhase1Output { registered_proof, comm_r, comm_d, ticket, seed, .. } = *commit1;
    seal::verify_seal(registered_proof, comm_r, comm_d, PROVER_ID, ID.into(), ticket, seed, proof).unwrap()
}

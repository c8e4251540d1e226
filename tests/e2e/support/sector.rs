//! A 2 KiB sector, sealed by the Filecoin crates up to commit phase 1.

use super::filecoin::folder;
use filecoin_proofs_api::seal::{self, SealCommitPhase1Output};
use filecoin_proofs_api::{PieceInfo, RegisteredSealProof, UnpaddedBytesAmount};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub const PROOF_TYPE: RegisteredSealProof = RegisteredSealProof::StackedDrg2KiBV1_1;
/// That of miner 1000.
pub const PROVER_ID: [u8; 32] = {
    let mut id = [0; 32];
    (id[0], id[1]) = (0xe8, 0x07);
    id
};
pub const ID: u64 = 7;

pub struct Sector {
    pub replica: PathBuf,
    pub cache: PathBuf,
    pub commit1: SealCommitPhase1Output,
}

/// Writes a sector's worth of data, which depends on `step`, as one piece.
pub fn stage(path: &Path, step: usize) -> PieceInfo {
    let data: Vec<u8> = (0..2032).map(|index| (index * step % 251) as u8).collect();
    seal::add_piece(PROOF_TYPE, &data[..], File::create(path).unwrap(), UnpaddedBytesAmount(2032), &[])
        .unwrap()
        .0
}

pub static SECTOR: LazyLock<Sector> = LazyLock::new(|| {
    let [staged, replica, cache] = ["staged", "replica", "sector-cache"].map(|name| folder().join(name));
    fs::create_dir(&cache).and_then(|()| File::create(&replica)).unwrap();
    let (pieces, ticket, seed) = ([stage(&staged, 7)], [2; 32], [3; 32]);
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

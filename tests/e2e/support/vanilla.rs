//! The inputs of a PoSt and of an update, with the vanilla proofs that the Filecoin crates make for the sealed sector.

use super::filecoin::folder;
use super::sector::{PROVER_ID, SECTOR, stage};
use base64::prelude::{BASE64_STANDARD, Engine};
use filecoin_proofs_api::{PoStType, PrivateReplicaInfo, PublicReplicaInfo, RegisteredPoStProof};
use filecoin_proofs_api::{RegisteredUpdateProof, SectorId, post, update};
use serde_json::{Value, json};
use std::fs;
use std::sync::LazyLock;

pub const WINDOW: RegisteredPoStProof = RegisteredPoStProof::StackedDrgWindow2KiBV1_2;
pub const WINNING: RegisteredPoStProof = RegisteredPoStProof::StackedDrgWinning2KiBV1;
pub const UPDATE: RegisteredUpdateProof = RegisteredUpdateProof::StackedDrg2KiBV1;

pub fn base64(bytes: impl AsRef<[u8]>) -> Value {
    BASE64_STANDARD.encode(bytes).into()
}

pub fn bytes_of(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(base64.as_str().unwrap()).unwrap()
}

/// A PoSt over copies of the sealed sector.
#[derive(Clone, Copy)]
pub struct Post<'a> {
    pub proof_type: RegisteredPoStProof,
    pub randomness: [u8; 32],
    pub sectors: &'a [u64],
}

impl<'a> Post<'a> {
    pub fn new(proof_type: RegisteredPoStProof, sectors: &'a [u64]) -> Self {
        Self { proof_type, randomness: [4; 32], sectors }
    }

    pub fn input(self) -> Value {
        let Self { proof_type, randomness, sectors } = self;
        let ids = Vec::from_iter(sectors.iter().copied().map(SectorId::from));
        let challenges =
            post::generate_fallback_sector_challenges(proof_type, &randomness, &ids, PROVER_ID).unwrap();
        let replica = PrivateReplicaInfo::new(
            proof_type,
            SECTOR.commit1.comm_r,
            SECTOR.cache.clone(),
            SECTOR.replica.clone(),
        );
        let open = |id: &SectorId| {
            base64(post::generate_single_vanilla_proof(proof_type, *id, &replica, &challenges[id]).unwrap())
        };
        let vanilla_proofs = Vec::from_iter(ids.iter().map(open));
        json!({ "proof_type": proof_type, "randomness": base64(randomness), "vanilla_proofs": vanilla_proofs })
    }

    /// The verdict of the Filecoin crates' verifier.
    pub fn is_proved_by(self, proof: &[u8]) -> bool {
        let Self { proof_type, randomness, sectors } = self;
        let replica = |&id: &u64| (id.into(), PublicReplicaInfo::new(proof_type, SECTOR.commit1.comm_r));
        let replicas = sectors.iter().map(replica).collect();
        let verdict = match proof_type.typ() {
            PoStType::Winning => post::verify_winning_post(&randomness, proof, &replicas, PROVER_ID),
            PoStType::Window => {
                post::verify_window_post(&randomness, &[(proof_type, proof)], &replicas, PROVER_ID)
            }
        };
        verdict.unwrap()
    }
}

/// The input of a SnapDeals update that puts new data into the sealed sector.
pub static SNAP: LazyLock<Value> = LazyLock::new(|| {
    let [staged, replica, cache] = ["new-staged", "new-replica", "new-cache"].map(|name| folder().join(name));
    fs::create_dir(&cache).and_then(|()| fs::write(&replica, [0; 2048])).unwrap();
    let (old_replica, old_cache, pieces) = (&SECTOR.replica, &SECTOR.cache, [stage(&staged, 11)]);
    let new = update::empty_sector_update_encode_into(
        UPDATE,
        &replica,
        &cache,
        old_replica,
        old_cache,
        &staged,
        &pieces,
    );
    let (comm_r_old, new) = (SECTOR.commit1.comm_r, new.unwrap());
    let partitions = update::generate_partition_proofs(
        UPDATE,
        comm_r_old,
        new.comm_r_new,
        new.comm_d_new,
        old_replica,
        old_cache,
        &replica,
        &cache,
    );
    json!({
        "proof_type": UPDATE,
        "comm_r_old": base64(comm_r_old),
        "comm_r_new": base64(new.comm_r_new),
        "comm_d_new": base64(new.comm_d_new),
        "vanilla_proofs": Vec::from_iter(partitions.unwrap().iter().map(|partition| base64(&partition.0))),
    })
});

/// The verdict of the Filecoin crates' verifier, for the commitments in an update's input.
pub fn is_updated_by(input: &Value, proof: &[u8]) -> bool {
    let [old, new, data] =
        ["comm_r_old", "comm_r_new", "comm_d_new"].map(|field| bytes_of(&input[field]).try_into().unwrap());
    update::verify_empty_sector_update_proof(UPDATE, proof, old, new, data).unwrap()
}

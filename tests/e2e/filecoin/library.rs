//! WinningPoSt and WindowPoSt, through the library.

use crate::support::execute_json;
use crate::support::filecoin::{command, folder, refusal, with_filecoin_folder};
use crate::support::sector::{ID, PROVER_ID, SECTOR};
use filecoin_proofs::parameters::{window_post_public_params, winning_post_public_params};
use filecoin_proofs::{
    self as filecoin, PoStConfig, PoStType, PrivateReplicaInfo, PublicReplicaInfo, SectorShape2KiB as Tree,
    as_safe_commitment,
};
use filecoin_proofs_api::{RegisteredPoStProof, SectorId};
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_post::fallback::{FallbackPoStCircuit, FallbackPoStCompound, PublicInputs, PublicSector};

/// The circuit of each partition, for copies of the sector under these ids.
fn circuits(config: &PoStConfig, randomness: &[u8; 32], ids: &[SectorId]) -> Vec<FallbackPoStCircuit<Tree>> {
    let (comm_r, is_winning) = (SECTOR.commit1.comm_r, config.typ == PoStType::Winning);
    let replica =
        PrivateReplicaInfo::<Tree>::new(SECTOR.replica.clone(), comm_r, SECTOR.cache.clone()).unwrap();
    let challenges =
        filecoin::generate_fallback_sector_challenges::<Tree>(config, randomness, ids, PROVER_ID).unwrap();
    let open = |id: &SectorId| {
        filecoin::generate_single_vanilla_proof(config, *id, &replica, &challenges[id]).unwrap()
    };
    let vanilla: Vec<_> = ids.iter().map(open).collect();
    let inputs = PublicInputs {
        randomness: as_safe_commitment(randomness, "randomness").unwrap(),
        prover_id: as_safe_commitment(&PROVER_ID, "prover id").unwrap(),
        sectors: vanilla
            .iter()
            .map(|proof| PublicSector { id: proof.sector_id, comm_r: proof.comm_r })
            .collect(),
        k: None,
    };
    let params = if is_winning {
        winning_post_public_params::<Tree>(config)
    } else {
        window_post_public_params::<Tree>(config)
    }
    .unwrap();
    let partitions = filecoin::partition_vanilla_proofs(
        config,
        &params,
        &inputs,
        ids.len().div_ceil(config.sector_count),
        &vanilla,
    );
    let circuit = |(k, proof)| {
        FallbackPoStCompound::circuit(&inputs, Default::default(), &proof, &params, Some(k)).unwrap()
    };
    partitions.unwrap().into_iter().enumerate().map(circuit).collect()
}

/// Makes a test key, and holds two proofs to `verify`: one that records the circuit, and one that does not.
fn check(
    proof_type: RegisteredPoStProof,
    ids: &[SectorId],
    verify: impl Fn(&PoStConfig, &[u8; 32], &[u8]) -> bool,
) {
    let setup = format!("setup --filecoin {proof_type:?}");
    let made = execute_json(0, command(&setup).env("XDG_CACHE_HOME", folder().join("elsewhere")));
    assert!(refusal(&mut command(&setup)).contains("it exists"));
    let refused = proofrack::Prover::new().unwrap().open_key(proof_type.cache_params_path().unwrap());
    assert!(refused.unwrap_err().to_string().contains("allow_test_keys"));
    std::fs::write(folder().join("test-keys.toml"), "filecoin.allow_test_keys = true").unwrap();
    let prover = proofrack::Prover::with_config(folder().join("test-keys.toml")).unwrap();
    let config = proof_type.as_v1_config();
    assert_eq!(made["key"].as_str(), proof_type.cache_params_path().unwrap().to_str());
    let key = prover.open_key(proof_type.cache_params_path().unwrap()).unwrap();
    for randomness in [[4; 32], [5; 32]] {
        let mut bytes = Vec::new();
        let proofs = prover.prove_batch(circuits(&config, &randomness, ids), &key).unwrap();
        proofs.iter().for_each(|proof| proof.write(&mut bytes).unwrap());
        assert!(verify(&config, &randomness, &bytes) && !verify(&config, &[6; 32], &bytes));
    }
}

fn public(id: SectorId) -> (SectorId, PublicReplicaInfo) {
    (id, PublicReplicaInfo::new(SECTOR.commit1.comm_r).unwrap())
}

#[test]
fn the_winning_post_verifier_accepts_our_proofs() {
    with_filecoin_folder(|| {
        check(RegisteredPoStProof::StackedDrgWinning2KiBV1, &[ID.into()], |config, randomness, proof| {
            filecoin::verify_winning_post::<Tree>(config, randomness, &[public(ID.into())], PROVER_ID, proof)
                .unwrap()
        });
    });
}

#[test]
fn the_window_post_verifier_accepts_our_proofs_of_two_partitions() {
    with_filecoin_folder(|| {
        let ids = [ID, ID + 1, ID + 5].map(SectorId::from);
        check(RegisteredPoStProof::StackedDrgWindow2KiBV1_2, &ids, |config, randomness, proof| {
            assert_eq!(proof.len(), 2 * 192);
            filecoin::verify_window_post::<Tree>(
                config,
                randomness,
                &ids.map(public).into(),
                PROVER_ID,
                proof,
            )
            .unwrap()
        });
    });
}

#[test]
fn a_test_key_is_never_put_where_real_ones_lie_by_default() {
    with_filecoin_folder(|| {
        let setup = || command("setup --filecoin StackedDrgWinning2KiBV1");
        assert!(refusal(setup().env_remove("FIL_PROOFS_PARAMETER_CACHE")).contains("to a folder of its own"));
        assert!(refusal(&mut command("setup --filecoin Drg2KiB")).contains("is not a registered proof"));
    });
}

//! Small sectors, sealed by the Filecoin crates up to commit phase 1.

use crate::oracle::scratch;
use filecoin_proofs::{self as filecoin, MerkleTreeTrait, PoRepConfig, SealCommitPhase1Output};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::fs::{self, File};
use storage_proofs_core::api_version::ApiFeature;

pub fn seal<Tree: MerkleTreeTrait + 'static>(config: &PoRepConfig) -> SealCommitPhase1Output<Tree> {
    let folder = tempfile::tempdir_in(scratch()).unwrap();
    let [staged, replica, cache] = ["staged", "replica", "cache"].map(|name| folder.path().join(name));
    fs::create_dir(&cache).and_then(|()| File::create(&replica)).unwrap();

    let (mut rng, size) = (ChaCha8Rng::from_seed(config.porep_id), config.unpadded_bytes_amount());
    let data: Vec<u8> = (0..size.0).map(|_| rng.r#gen()).collect();
    let (piece, _) = filecoin::add_piece(&data[..], File::create(&staged).unwrap(), size, &[]).unwrap();
    let (pieces, prover, id, ticket, seed) = ([piece], [1; 32], 7.into(), rng.r#gen(), rng.r#gen());

    let labelled =
        filecoin::seal_pre_commit_phase1(config, &cache, &staged, &replica, prover, id, ticket, &pieces);
    let sealed =
        filecoin::seal_pre_commit_phase2::<_, _, Tree>(config, labelled.unwrap(), &cache, &replica).unwrap();
    if config.feature_enabled(ApiFeature::SyntheticPoRep) {
        let sealed = sealed.clone();
        filecoin::generate_synth_proofs::<_, Tree>(
            config, &cache, &replica, prover, id, ticket, sealed, &pieces,
        )
        .unwrap();
    }
    filecoin::seal_commit_phase1(config, &cache, &replica, prover, id, ticket, seed, sealed, &pieces).unwrap()
}

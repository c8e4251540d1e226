//! PoRep, on sealed sectors.

use crate::oracle::{assert_witness_of, refusal, scratch};
use crate::sealing::seal;
use filecoin_proofs::parameters::public_params;
use filecoin_proofs::{DefaultPieceDomain, DefaultTreeDomain, DefaultTreeHasher, MerkleTreeTrait};
use filecoin_proofs::{LAYERS, PoRepConfig, SealCommitPhase1Output, VanillaSealProof};
use filecoin_proofs::{SectorShapeBase, SectorShapeSub8, SectorShapeTop2};
use filecoin_proofs_api::seal;
use proofrack_filecoin::native::porep_witness;
use proofrack_filecoin::{Input, Kind};
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use storage_proofs_core::api_version::{ApiFeature, ApiVersion};
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::{PublicInputs, StackedCompound, Tau};

type Inputs = PublicInputs<DefaultTreeDomain, DefaultPieceDomain>;

fn config(kibibytes: u64, version: ApiVersion, features: &[ApiFeature]) -> PoRepConfig {
    // Each case has a graph, data and challenges of its own.
    let mut porep_id = [0; 32];
    porep_id[..3].copy_from_slice(&[kibibytes as u8, version.as_semver().minor as u8, features.len() as u8]);
    PoRepConfig::new_groth16_with_features(kibibytes << 10, porep_id, version, features.to_vec()).unwrap()
}

fn inputs<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher>>(
    sector: &SealCommitPhase1Output<Tree>,
) -> Inputs {
    let tau = Tau { comm_d: sector.comm_d.into(), comm_r: sector.comm_r.into() };
    Inputs { replica_id: sector.replica_id, seed: Some(sector.seed), tau: Some(tau), k: None }
}

fn check_partition<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(
    config: &PoRepConfig,
    sector: &SealCommitPhase1Output<Tree>,
    partition: usize,
) {
    let (params, inputs) = (public_params::<Tree>(config).unwrap(), inputs(sector));
    let proofs = &sector.vanilla_proofs[partition];
    let circuit = StackedCompound::circuit(&inputs, (), proofs, &params, Some(partition)).unwrap();
    assert_witness_of(porep_witness(&params, &inputs, proofs), circuit);
}

fn check<Tree: MerkleTreeTrait<Hasher = DefaultTreeHasher> + 'static>(config: PoRepConfig) {
    check_partition(&config, &seal::<Tree>(&config), 0);
}

#[test]
fn a_base_tree_matches_the_circuit_in_each_api_version() {
    for version in [ApiVersion::V1_0_0, ApiVersion::V1_1_0, ApiVersion::V1_2_0] {
        check::<SectorShapeBase>(config(2, version, &[]));
    }
}

#[test]
fn synthetic_porep_matches_the_circuit() {
    check::<SectorShapeBase>(config(2, ApiVersion::V1_2_0, &[ApiFeature::SyntheticPoRep]));
}

#[test]
fn a_tree_of_subtrees_with_eleven_layers_matches_the_circuit() {
    // That is the shape of a 32 GiB sector. No other test here seals this size.
    LAYERS.write().unwrap().insert(16 << 10, 11);
    check::<SectorShapeSub8>(config(16, ApiVersion::V1_1_0, &[]));
}

#[test]
fn a_tree_with_a_top_level_matches_the_circuit() {
    check::<SectorShapeTop2>(config(32, ApiVersion::V1_2_0, &[]));
}

fn fixture_32_gib() -> Option<String> {
    let Some(folder) = std::env::var_os("PROOFRACK_FIXTURES").filter(|folder| !folder.is_empty()) else {
        // The harness hides what `eprintln!` prints in a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED 32 GiB PoRep: PROOFRACK_FIXTURES is not set");
        return None;
    };
    let path = Path::new(&folder).join("filecoin/commit1-32GiB.json.xz");
    let unpacked = Command::new("xz").arg("-dc").arg(path).output().expect("xz should be installed");
    assert!(unpacked.status.success(), "{}", String::from_utf8_lossy(&unpacked.stderr));
    Some(String::from_utf8(unpacked.stdout).unwrap())
}

#[test]
fn a_32_gib_sector_is_taken_unless_a_label_of_its_last_layer_is_changed() {
    let Some(text) = fixture_32_gib() else { return };
    scratch();
    let check = |text: &str| Input::parse("input", Kind::PoRep, text, None).unwrap().check();
    assert_eq!(check(&text).unwrap().count(), 10);
    // No label depends on an expander parent's last one, so only the column's hash can show this.
    let mut input: Value = serde_json::from_str(&text).unwrap();
    let column =
        &mut input["vanilla_proofs"]["StackedDrg32GiBV1"][9][17]["replica_column_proofs"]["exp_parents"][7];
    column["column"]["rows"][10] = column["column"]["rows"][9].clone();
    assert_eq!(
        check(&input.to_string()).err().unwrap().to_string(),
        "input: partition 10: challenge 18: expander parent 8: its labels do not hash to its leaf"
    );
}

fn check_32_gib_fixture(partition: usize) {
    let Some(text) = fixture_32_gib() else { return };
    let seal::SealCommitPhase1Output {
        registered_proof,
        vanilla_proofs,
        comm_r,
        comm_d,
        replica_id,
        seed,
        ticket,
    } = serde_json::from_str(&text).unwrap();
    let seal::VanillaSealProof::StackedDrg32GiBV1(vanilla_proofs) = vanilla_proofs else {
        panic!("the fixture is of another size");
    };
    let sector = SealCommitPhase1Output { vanilla_proofs, comm_r, comm_d, replica_id, seed, ticket };
    check_partition(&registered_proof.as_v1_config(), &sector, partition);
}

#[test]
#[ignore = "slow: a circuit of 130 million wires"]
fn the_first_partition_of_a_32_gib_sector_matches_the_circuit() {
    check_32_gib_fixture(0);
}

#[test]
#[ignore = "slow: a circuit of 130 million wires"]
fn the_last_partition_of_a_32_gib_sector_matches_the_circuit() {
    check_32_gib_fixture(9);
}

#[test]
fn a_proof_of_another_shape_is_refused_with_the_part_and_the_cause() {
    let config = config(2, ApiVersion::V1_1_0, &[]);
    let (params, sector) = (public_params(&config).unwrap(), seal::<SectorShapeBase>(&config));
    let columns = "/1/replica_column_proofs";
    let level = "/1/comm_d_proofs/data/Single/path/path/0";
    for (pointer, value, message) in [
        ("".into(), json!([]), "the challenge count is 0, and the circuit takes 2"),
        ("/0/labeling_proofs".into(), json!([]), "challenge 1: the labeling proof count is 0,"),
        (format!("{columns}/drg_parents"), json!([]), "challenge 2: the DRG parent count is 0,"),
        (
            format!("{columns}/exp_parents/7/column/rows"),
            json!([]),
            "challenge 2: expander parent 8: the label count",
        ),
        (
            format!("{columns}/c_x/inclusion_proof/data/Single/path/path"),
            json!([]),
            "own column: the level count is 0",
        ),
        (format!("{level}/hashes"), json!([]), "challenge 2: the path to comm_d: the sibling count is 0"),
        (format!("{level}/index"), json!(2), "a level of arity 2 has the index 2"),
        (format!("{level}/hashes/0"), json!(vec![255; 32]), "a hash is not below the field's modulus"),
    ] {
        let mut proofs: Value = json!(sector.vanilla_proofs[0]);
        *proofs.pointer_mut(&pointer).expect(&pointer) = value;
        let proofs: Vec<VanillaSealProof<SectorShapeBase>> = serde_json::from_value(proofs).unwrap();
        let refusal = refusal(porep_witness(&params, &inputs(&sector), &proofs));
        assert!(refusal.contains(message), "{refusal}");
    }
}

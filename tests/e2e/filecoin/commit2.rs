//! Commit phase 2, from the command, the service and gRPC.

use crate::support::filecoin::{command, folder, on, proof_of, refusal, serve, setup, with_filecoin_folder};
use crate::support::grpc::Grpc;
use crate::support::sector::{PROOF_TYPE, SECTOR, is_sealed_by};
use crate::support::{TestFarm, TestService, causes, eventually, execute, execute_json, honest};
use base64::prelude::{BASE64_STANDARD, Engine};
use proofrack_filecoin::{Input, Kind};
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

fn bare() -> Value {
    json!(SECTOR.commit1)
}

fn encoded() -> String {
    BASE64_STANDARD.encode(bare().to_string())
}

fn changed(pointer: &str, value: Value) -> Value {
    let mut input = bare();
    *input.pointer_mut(pointer).unwrap() = value;
    input
}

fn flipped(pointer: &str) -> Value {
    changed(pointer, json!(bare().pointer(pointer).unwrap().as_u64().unwrap() ^ 1))
}

/// The input in which the first of some parents has the second's path.
fn with_other_path(parents: &str) -> Value {
    changed(
        &format!("{parents}/0/inclusion_proof"),
        bare().pointer(parents).unwrap()[1]["inclusion_proof"].clone(),
    )
}

fn curios_job(miner: u64, sector: u64) -> Value {
    let wrapper = json!({ "SectorNum": sector, "Phase1Out": encoded(), "SectorSize": 2048 }).to_string();
    let vanilla_proof = BASE64_STANDARD.encode(wrapper);
    json!({ "proof_kind": "KIND_POREP", "vanilla_proof": vanilla_proof, "miner_id": miner, "sector_number": sector })
}

fn without_keys(command: &mut Command) -> &mut Command {
    command.env("FIL_PROOFS_PARAMETER_CACHE", folder().join("empty"))
}

#[test]
fn each_form_of_the_input_gets_as_far_as_the_missing_key_which_is_named() {
    with_filecoin_folder(|| {
        let forms =
            [bare(), json!(encoded()), json!({ "SectorNum": 7, "Phase1Out": encoded(), "SectorSize": 2048 })];
        let ((_service, server), key) = (serve(without_keys), PROOF_TYPE.cache_params_path().unwrap());
        let expected = format!(
            "{}: the key for StackedDrg2KiBV1_1 is missing",
            folder().join("empty").join(key.file_name().unwrap()).display()
        );
        for (form, arguments) in
            forms.iter().flat_map(|form| ["commit2".into(), format!("submit {server}")].map(|it| (form, it)))
        {
            let message = refusal(without_keys(&mut on("form", form, &arguments)));
            assert!(message.starts_with(&expected), "{message}");
        }
    });
}

/// The pointer to each number in a value, but only to the first byte or limb of a hash.
fn pointers(value: &Value, at: String) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| pointers(it, format!("{at}/{name}"))).collect()
        }
        Value::Array(items) if items.first().is_some_and(Value::is_number) => vec![at + "/0"],
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(i, it)| pointers(it, format!("{at}/{i}"))).collect()
        }
        Value::Number(_) => vec![at],
        _ => Vec::new(),
    }
}

#[test]
fn a_change_to_any_hash_or_index_of_a_challenge_is_refused() {
    with_filecoin_folder(|| {
        let challenge = "/vanilla_proofs/StackedDrg2KiBV1/0/1";
        let is_taken = |input: Value| {
            Input::parse("input", Kind::PoRep, &input.to_string(), None).and_then(Input::check).is_ok()
        };
        // Neither the circuit nor the Filecoin crates read a column's own index.
        let mut pointers = pointers(bare().pointer(challenge).unwrap(), challenge.into());
        pointers.retain(|pointer| !pointer.ends_with("/column/index"));
        assert!(pointers.len() > 400 && is_taken(bare()));
        pointers.retain(|pointer| is_taken(flipped(pointer)));
        assert_eq!(pointers, [""; 0]);
    });
}

#[test]
fn input_that_could_not_give_a_valid_seal_is_refused_with_the_cause() {
    with_filecoin_folder(|| {
        let challenge = "/vanilla_proofs/StackedDrg2KiBV1/0/0";
        let non_interactive = "StackedDrg2KiBV1_2_Feat_NonInteractivePoRep";
        for (input, words) in [
            (changed("/registered_proof", json!(non_interactive)), non_interactive),
            (changed("/registered_proof", json!("StackedDrg8MiBV1_1")), "another size of sector"),
            (changed("/seed/0", json!(9)), "the replica id and the seed challenge node"),
            (
                changed("/comm_r/0", json!(!SECTOR.commit1.comm_r[0])),
                "partition 1: challenge 1: its comm_c and comm_r_last do not give comm_r",
            ),
            (changed("/comm_d", json!(vec![0; 32])), "all zeros"),
            (changed("/comm_r", json!(vec![255; 32])), "comm_r"),
            (
                changed("/vanilla_proofs/StackedDrg2KiBV1", json!([])),
                "the partition count is 0, and the circuit takes 1",
            ),
            (changed(&format!("{challenge}/labeling_proofs"), json!([])), "the labeling proof count is 0"),
            (
                changed(&format!("{challenge}/replica_column_proofs/c_x/column/rows"), json!([])),
                "its own column: the label count is 0",
            ),
            (
                flipped(&format!("{challenge}/comm_d_proofs/data/Single/leaf/0")),
                "the path to comm_d: it does not lead",
            ),
            (
                flipped(&format!("{challenge}/comm_r_last_proof/data/Single/path/path/1/hashes/0/0")),
                "the path to comm_r_last: it does not lead",
            ),
            (
                flipped(&format!("{challenge}/replica_column_proofs/exp_parents/3/column/rows/0/0")),
                "its label in layer 2 is not",
            ),
            (
                flipped(&format!("{challenge}/replica_column_proofs/exp_parents/3/column/rows/1/0")),
                "expander parent 4: its labels do not hash to its leaf",
            ),
            (
                flipped(&format!(
                    "{challenge}/replica_column_proofs/drg_parents/5/inclusion_proof/data/Single/path/path/0/hashes/6/0"
                )),
                "DRG parent 6: it does not lead",
            ),
            (
                flipped(&format!("{challenge}/labeling_proofs/1/parents/0/0")),
                "its labeling proof for layer 2",
            ),
            (flipped(&format!("{challenge}/encoding_proof/parents/0/0")), "its encoding proof"),
            (
                with_other_path(&format!("{challenge}/replica_column_proofs/drg_parents")),
                "DRG parent 1: it opens node",
            ),
            (
                with_other_path(&format!("{challenge}/replica_column_proofs/exp_parents")),
                "expander parent 1: it opens node",
            ),
            (json!({ "Phase1Out": encoded(), "SectorSize": 4096 }), "SectorSize is 4096"),
            (json!({ "Phase1Out": "?" }), "not base64"),
            (json!({ "pi_a": [] }), "not the output of commit phase 1"),
        ] {
            let message = refusal(without_keys(&mut on("bad", &input, "commit2")));
            assert!(message.starts_with("bad: ") && message.contains(words), "{words}: {message}");
            assert!(!folder().join("bad.proof").exists());
        }
        for arguments in ["commit2", "submit"].map(|it| format!("filecoin {it} --input bad --proof p.json")) {
            assert!(refusal(&mut command(&arguments)).starts_with("p.json: a sector's proof is only bytes"));
        }
    });
}

#[test]
fn the_miner_the_sector_and_the_ticket_must_give_the_replica_id() {
    with_filecoin_folder(|| {
        let (service, server) = serve(|serve| serve.args(["--cuzk", "127.0.0.1:0"]));
        let (passes, fails) = ("the key for StackedDrg2KiBV1_1 is missing", "do not give its replica id");
        for (input, name, words) in [
            (bare(), "--miner 1000 --sector 7", passes),
            (flipped("/ticket/0"), "--miner 1000 --sector 7", fails),
            (bare(), "--miner 1001 --sector 7", fails),
            (bare(), "--miner 1000 --sector 8", fails),
        ] {
            for arguments in [format!("commit2 {name}"), format!("submit {server} {name}")] {
                let message = refusal(&mut on("named", &input, &arguments));
                assert!(message.contains(words), "{arguments}: {message}");
            }
        }
        service.request("POST /v1/filecoin/commit2?miner=1000", &[], b"{}").refuses(400, "go together");
        if cfg!(has_grpcurl) {
            let grpc = Grpc::of(&service);
            // Miner 0 is none, and so nothing is checked.
            for (miner, sector, words) in [(1000, 7, passes), (1000, 0, fails), (0, 8, passes)] {
                grpc.refuses("SubmitProof", curios_job(miner, sector), "InvalidArgument", words);
            }
        }
    });
}

/// Makes the key, which takes minutes, and so only one test of a run calls this.
fn prove_by_command_and_service(serve_arguments: &[&str]) -> TestService {
    let made = setup(&format!("{PROOF_TYPE:?}"));
    assert_eq!(made["constraints"], 2_687_921);
    let output = execute(&mut on("sealed", &bare(), "commit2 --miner 1000 --sector 7 --json")).exits(0);
    let (outcome, progress) = (output.json(), output.stderr);
    assert_eq!(outcome["partitions"][0]["backend"], "cpu");
    let steps: Vec<_> = progress.lines().filter_map(|line| line.strip_prefix("partition 1 of 1: ")).collect();
    assert_eq!(steps, ["computing the witness", "proved and verified"]);
    assert_seals("sealed");

    // The route matches only by the key's name, and its first backend gives every job an attempt.
    let backends = format!("[backends.absent]\nlibrary = 'absent.so'\n{}", honest("cpu"));
    let route =
        "[[routes]]\nkeys = ['porep-2KiB']\nbackends = ['absent', 'cpu']\n[synthesis]\ncache = 'empty-cache'";
    fs::write(folder().join("service.toml"), backends + route).unwrap();
    let (service, server) = serve(|serve| {
        serve.args(["--config", "service.toml", "--cuzk", "127.0.0.1:0"]).args(serve_arguments)
    });
    let job = execute_json(0, &mut on("served", &json!(encoded()), &format!("submit {server}")));
    assert_eq!((&job["key"], &job["progress"]), (&json!("porep-2KiB"), &json!({ "proved": 1, "total": 1 })));
    assert_seals("served");
    if cfg!(has_grpcurl) {
        assert!(is_sealed_by(&SECTOR.commit1, &Grpc::of(&service).prove(&curios_job(1000, 7))));
    }
    assert_a_cancelled_sector_keeps_its_attempts(&service);
    service
}

fn assert_seals(name: &str) {
    let proof = proof_of(name);
    assert!(proof.len() == 192 && is_sealed_by(&SECTOR.commit1, &proof));
}

fn assert_a_cancelled_sector_keeps_its_attempts(service: &TestService) {
    let job = service.request("POST /v1/filecoin/commit2", &[], bare().to_string().as_bytes()).is(202);
    let path = format!("/v1/jobs/{}", job["id"].as_str().unwrap());
    eventually(|| service.get(&path)["backend"] == "cpu");
    let job = service.call(&format!("DELETE {path}")).is(200);
    assert_eq!((&job["state"], causes(&job)), (&json!("cancelled"), vec!["unavailable"]));
}

#[test]
#[cfg(not(has_nats))]
fn verify_seal_accepts_the_proofs_of_the_command_and_of_the_service() {
    with_filecoin_folder(|| drop(prove_by_command_and_service(&[])));
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn verify_seal_accepts_the_proofs_of_the_command_of_the_service_and_of_a_farm() {
    with_filecoin_folder(|| {
        let farm = TestFarm::start();
        let _node = prove_by_command_and_service(&["--nats", &farm.url()]);
        let job = execute_json(0, &mut on("farmed", &bare(), &format!("submit --nats {}", farm.url())));
        assert!(job["node"].is_string() && job["progress"]["proved"] == 1, "{job}");
        assert_seals("farmed");
        farm.await_cleanup();
    });
}

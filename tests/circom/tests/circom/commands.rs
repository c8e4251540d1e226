//! The commands, on zkeys.

use crate::scene::{Scene, ZKEY, built, section};
use proofrack_engine::KeyFiles;
use proofrack_groth16::CurveKind;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A config with two copies of the CPU backend, after the entries in `first`.
fn write_config(scene: &Scene, first: &str) {
    let entry = |name| format!("[backends.{name}]\nlibrary = {:?}\n", built("libproofrack_cpu.so"));
    scene.write("rack.toml", [first.into(), entry("one"), entry("two"), entry("three")].concat());
}

fn spoil_witness(scene: &Scene) {
    scene.edit("witness.wtns", |witness| {
        let values = section(witness, 2).start;
        witness[values + 4 * 32] ^= 1;
    });
}

#[test]
fn a_zkey_proves_with_no_circuit_and_each_form_of_its_proof_verifies() {
    for (curve, bytes) in [(CurveKind::Bls12_381, 192), (CurveKind::Bn254, 256)] {
        let scene = Scene::of("dense:5", curve);
        scene.run(0, "groth16 prove");
        assert_eq!(scene.run(0, "groth16 verify"), "OK!\n");
        scene.run(0, &format!("prove --key {ZKEY} --witness witness.wtns --proof proof.bin"));
        assert_eq!(scene.read("proof.bin").len(), bytes);
        scene.run(0, &format!("verify --key {ZKEY} --proof proof.bin --public public.json"));
        scene.write("public.json", r#"["1"]"#);
        assert!(scene.run(1, "g16v").starts_with("Invalid proof"));
    }
}

struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn the_service_takes_a_zkey_on_either_curve_and_blames_no_backend_for_a_bad_witness() {
    for curve in CurveKind::ALL {
        let (scene, mut line) = (Scene::of("dense:5", curve), String::new());
        write_config(&scene, &format!("[keys.k]\nkey = {ZKEY:?}\n"));
        let mut serve = Command::new(built("proofrack"));
        serve.args("serve -q --config rack.toml --listen 127.0.0.1:0".split(' ')).current_dir(scene.folder());
        let mut service = Service(serve.stdout(Stdio::piped()).spawn().unwrap());
        BufReader::new(service.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let server = line.trim().trim_start_matches("listening on ");
        let submit = format!(
            "submit --server {server} --key k --witness witness.wtns --proof proof.json --public public.json"
        );
        scene.run(0, &submit);
        assert_eq!(scene.run(0, "groth16 verify"), "OK!\n");
        spoil_witness(&scene);
        let failure = scene.run_json(1, &submit);
        assert_eq!(failure["error"]["kind"], "bad_witness_or_key");
        assert!(
            failure["attempts"].as_array().unwrap().iter().all(|attempt| attempt["cause"] != "wrong_proof")
        );
    }
}

#[test]
fn groth16_prove_writes_json_whatever_the_names() {
    let scene = Scene::new();
    scene.run(0, &format!("g16p {ZKEY} witness.wtns p i"));
    assert_eq!(scene.json("p")["curve"], "bn128");
    scene.run(0, "groth16 verify verification_key.json i p");
}

#[test]
fn a_proof_and_a_key_as_other_tools_leave_them_are_read() {
    let scene = Scene::new();
    scene.run(0, "groth16 prove");
    let (mut proof, mut key) = (scene.json("proof.json"), scene.json("verification_key.json"));
    proof.as_object_mut().unwrap().remove("curve");
    scene.write("proof.json", format!("{proof}\0\0"));
    key["curve"] = "BN254".into();
    let wide = format!("\u{feff}{key}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    scene.write("verification_key.json", wide);
    scene.run(0, "groth16 verify");
    scene.run(0, "groth16 calldata");
}

#[test]
fn calldata_has_c1_before_c0_and_is_only_for_bn254() {
    let scene = Scene::new();
    let generators = json!({
        "pi_a": ["1", "2", "1"],
        "pi_b": [
            ["0x1800deef121f1e76426a00665e5c4479674322d4f75edadd46debd5cd992f6ed", "0x198e9393920d483a7260bfb731fb5d25f1aa493335a9e71297e485b7aef312c2"],
            ["0x12c85ea5db8c6deb4aab71808dcb408fe3d1e7690c43d37b4ce6cc0166fa7daa", "0x090689d0585ff075ec9e99ad690c3395bc4b313370b38ef355acdadcd122975b"],
            ["1", "0"],
        ],
        "pi_c": ["0", "1", "0"],
    });
    scene.write("proof.json", generators.to_string());
    scene.write("public.json", r#"["255"]"#);
    let (word, b) = (|value: u8| format!("0x{value:064x}"), &generators["pi_b"]);
    let expected = json!({
        "a": [word(1), word(2)],
        "b": [[b[0][1], b[0][0]], [b[1][1], b[1][0]]],
        "c": [word(0), word(0)],
        "public_inputs": [word(255)],
    });
    assert_eq!(scene.run_json(0, "groth16 calldata"), expected);

    let scene = Scene::of("dense:4", CurveKind::Bls12_381);
    scene.run(0, "groth16 prove");
    scene.refuses("groth16 calldata", "proof.json: this proof is on BLS12-381");
}

#[test]
fn a_bad_witness_with_no_circuit_is_blamed_on_no_backend() {
    let scene = Scene::new();
    spoil_witness(&scene);
    write_config(&scene, "");
    // Two backends that agree may share a fault, so the third is asked too.
    for (arguments, tried) in [("", 3), ("--backend three", 1)] {
        let result = scene.run_json(1, &format!("--config rack.toml groth16 prove {arguments}"));
        assert_eq!(result["error"]["kind"], "bad_witness_or_key");
        assert!(result["error"]["message"].as_str().unwrap().contains("--r1cs"));
        let causes: Vec<_> =
            result["attempts"].as_array().unwrap().iter().map(|tried| &tried["cause"]).collect();
        assert_eq!(causes, vec!["undetermined"; tried]);
    }
    assert!(!scene.path("proof.json").exists() && !scene.path("public.json").exists());
}

#[test]
fn a_circuit_beside_a_zkey_names_the_constraint_or_clears_the_witness() {
    let (scene, prove) = (Scene::new(), "--config rack.toml groth16 prove --r1cs circuit.r1cs");
    write_config(&scene, "");
    scene.edit(ZKEY, |key| {
        let h = section(key, 9).start;
        key.copy_within(h..h + 64, h + 64);
    });
    assert_eq!(scene.run_json(2, prove)["error"]["kind"], "bad_key");
    spoil_witness(&scene);
    assert_eq!(scene.run_json(1, prove)["error"]["constraint"], 1);
}

#[test]
fn a_plugin_that_lacks_the_curve_is_passed_over_with_the_reason() {
    let scene = Scene::new();
    let library = built("libversion_1_plugin.so");
    write_config(&scene, &format!("[backends.narrow]\nlibrary = {library:?}\n"));
    let result = scene.run_json(0, "--config rack.toml groth16 prove");
    assert_eq!([&result["backend"], &result["attempts"][0]["cause"]], ["one", "unsupported"]);
    assert!(result["attempts"][0]["message"].as_str().unwrap().contains("curve"), "{result}");
}

#[test]
fn a_zkey_in_the_config_is_held_to_its_verification_key() {
    let scene = Scene::new();
    scene
        .write("rack.toml", format!("[keys.app]\nkey = '{ZKEY}'\nverifying_key = 'verification_key.json'\n"));
    scene.run(0, "--config rack.toml groth16 prove app");
    scene.write(ZKEY, Scene::of("dense:4", CurveKind::Bn254).read(ZKEY));
    let text = scene.run(2, "--config rack.toml groth16 prove app");
    assert!(text.contains("its verifying key is not the pinned one"), "{text}");
}

#[test]
fn a_keys_digest_follows_its_content_and_not_its_name() {
    let digest = |scene: &Scene, name| {
        let key = KeyFiles { key: scene.path(name), ..KeyFiles::default() }.open().unwrap();
        let digest = key.digest();
        assert_eq!(key.read(None).unwrap().digest(), digest);
        digest
    };
    let (scene, other) = (Scene::new(), Scene::of("dense:4", CurveKind::Bn254));
    other.write("copy", scene.read(ZKEY));
    assert_eq!(digest(&scene, ZKEY), digest(&other, "copy"));
    assert_ne!(digest(&scene, ZKEY), digest(&other, ZKEY));
}

#[test]
fn inspect_tells_each_kind_of_file_and_its_sizes() {
    let scene = Scene::of("dense:5", CurveKind::Bls12_381);
    scene.run(0, "groth16 prove");
    let inspect = |file, fields: &[&str]| {
        let facts = scene.run_json(0, &format!("inspect {file}"));
        json!(fields.iter().map(|field| &facts[field]).collect::<Vec<_>>())
    };
    let sizes = ["kind", "curve", "public_inputs", "wires", "constraints", "domain"];
    assert_eq!(inspect(ZKEY, &sizes), json!(["zkey", "bls12-381", 1, 27, 25, 32]));
    assert_eq!(inspect("circuit.r1cs", &sizes), json!(["circuit", "bls12-381", 1, 27, 25, 32]));
    assert_eq!(inspect("circuit.params", &sizes), json!(["parameters", "bls12-381", 1, 27, null, 32]));
    assert_eq!(inspect("verification_key.json", &sizes[..3]), json!(["verifying_key", "bls12-381", 1]));
    assert_eq!(inspect("witness.wtns", &["kind", "wires", "wide_wires"]), json!(["witness", 27, 26]));
    assert_eq!(inspect("proof.json", &sizes[..2]), json!(["proof", "bls12-381"]));
    assert_eq!(inspect("public.json", &["kind", "public_inputs"]), json!(["public_inputs", 1]));
    // 32 points in H, 25 in L, 27 in A, and 17 of twice the size in B.
    assert_eq!(inspect(ZKEY, &["memory"])[0]["points_bytes"], (32 + 25 + 27 + 2 * 17) * 96);
    scene.write("notes.txt", "notes");
    scene.refuses("inspect notes.txt", "notes.txt: this is not a key, circuit");
}

#[test]
fn bench_times_a_workload_on_each_curve_and_a_zkey() {
    let scene = Scene::new();
    let bench = "bench --backend cpu --runs 1";
    let results =
        &scene.run_json(0, &format!("{bench} --workload dense:4 --curve bls12-381,bn254"))["results"];
    assert_eq!([&results[0]["workload"], &results[1]["workload"]], ["dense:4", "dense:4:bn254"]);
    let results = &scene.run_json(0, &format!("{bench} --key {ZKEY} --witness witness.wtns"))["results"];
    assert_eq!(results[0]["constraints"], 25);
}

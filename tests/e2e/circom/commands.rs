//! The commands, on zkeys.

use crate::support::{TestService, Workdir, ZKEY, built, honest, section};
use proofrack_groth16::CurveKind;
use proofrack_prover::KeyFiles;
use serde_json::json;

/// A config with three copies of the CPU backend, after the entries in `first`.
fn write_config(dir: &Workdir, first: &str) {
    dir.write("config.toml", [first.into(), honest("one"), honest("two"), honest("three")].concat());
}

fn spoil_witness(dir: &Workdir) {
    dir.edit("witness.wtns", |witness| {
        let values = section(witness, 2).start;
        witness[values + 4 * 32] ^= 1;
    });
}

#[test]
fn a_zkey_proves_with_no_circuit_and_each_form_of_its_proof_verifies() {
    for (curve, bytes) in [(CurveKind::Bls12_381, 192), (CurveKind::Bn254, 256)] {
        let dir = Workdir::with_zkey("dense:5", curve);
        dir.run("groth16 prove").exits(0);
        assert_eq!(dir.run("groth16 verify").exits(0).stdout, "OK!\n");
        dir.run(&format!("prove --key {ZKEY} --witness witness.wtns --proof proof.bin")).exits(0);
        assert_eq!(dir.read("proof.bin").len(), bytes);
        dir.run(&format!("verify --key {ZKEY} --proof proof.bin --public public.json")).exits(0);
        dir.write("public.json", r#"["1"]"#);
        assert!(dir.run("g16v").exits(1).stdout.starts_with("Invalid proof"));
    }
}

#[test]
fn the_service_takes_a_zkey_on_either_curve_and_blames_no_backend_for_a_bad_witness() {
    for curve in CurveKind::ALL {
        let dir = Workdir::with_zkey("dense:5", curve);
        write_config(&dir, &format!("[keys.k]\nkey = {ZKEY:?}\n"));
        let mut serve = dir.command(&built("proofrack"), "serve --config config.toml --listen 127.0.0.1:0");
        let service = TestService::spawn(dir, &mut serve);
        let (dir, server) = (&service.dir, &service.address);
        let submit = format!(
            "submit --server {server} --key k --witness witness.wtns --proof proof.json --public public.json"
        );
        dir.run(&submit).exits(0);
        assert_eq!(dir.run("groth16 verify").exits(0).stdout, "OK!\n");
        spoil_witness(dir);
        let failure = dir.run_json(1, &submit);
        assert_eq!(failure["error"]["kind"], "bad_witness_or_key");
        assert!(
            failure["attempts"].as_array().unwrap().iter().all(|attempt| attempt["cause"] != "wrong_proof")
        );
    }
}

#[test]
fn groth16_prove_writes_json_whatever_the_names() {
    let dir = Workdir::with_small_zkey();
    dir.run(&format!("g16p {ZKEY} witness.wtns p i")).exits(0);
    assert_eq!(dir.json("p")["curve"], "bn128");
    dir.run("groth16 verify verification_key.json i p").exits(0);
}

#[test]
fn a_proof_and_a_key_as_other_tools_leave_them_are_read() {
    let dir = Workdir::with_small_zkey();
    dir.run("groth16 prove").exits(0);
    let (mut proof, mut key) = (dir.json("proof.json"), dir.json("verification_key.json"));
    proof.as_object_mut().unwrap().remove("curve");
    dir.write("proof.json", format!("{proof}\0\0"));
    key["curve"] = "BN254".into();
    let wide = format!("\u{feff}{key}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    dir.write("verification_key.json", wide);
    dir.run("groth16 verify").exits(0);
    dir.run("groth16 calldata").exits(0);
}

#[test]
fn calldata_has_c1_before_c0_and_is_only_for_bn254() {
    let dir = Workdir::with_small_zkey();
    let generators = json!({
        "pi_a": ["1", "2", "1"],
        "pi_b": [
            ["0x1800deef121f1e76426a00665e5c4479674322d4f75edadd46debd5cd992f6ed", "0x198e9393920d483a7260bfb731fb5d25f1aa493335a9e71297e485b7aef312c2"],
            ["0x12c85ea5db8c6deb4aab71808dcb408fe3d1e7690c43d37b4ce6cc0166fa7daa", "0x090689d0585ff075ec9e99ad690c3395bc4b313370b38ef355acdadcd122975b"],
            ["1", "0"],
        ],
        "pi_c": ["0", "1", "0"],
    });
    dir.write("proof.json", generators.to_string());
    dir.write("public.json", r#"["255"]"#);
    let (word, b) = (|value: u8| format!("0x{value:064x}"), &generators["pi_b"]);
    let expected = json!({
        "a": [word(1), word(2)],
        "b": [[b[0][1], b[0][0]], [b[1][1], b[1][0]]],
        "c": [word(0), word(0)],
        "public_inputs": [word(255)],
    });
    assert_eq!(dir.run_json(0, "groth16 calldata"), expected);

    let dir = Workdir::with_zkey("dense:4", CurveKind::Bls12_381);
    dir.run("groth16 prove").exits(0);
    dir.run("groth16 calldata").is_refused("proof.json: this proof is on BLS12-381");
}

#[test]
fn a_bad_witness_with_no_circuit_is_blamed_on_no_backend() {
    let dir = Workdir::with_small_zkey();
    spoil_witness(&dir);
    write_config(&dir, "");
    // Two backends that agree may share a fault, so the third is asked too.
    for (arguments, tried) in [("", 3), ("--backend three", 1)] {
        let result = dir.run_json(1, &format!("--config config.toml groth16 prove {arguments}"));
        assert_eq!(result["error"]["kind"], "bad_witness_or_key");
        assert!(result["error"]["message"].as_str().unwrap().contains("--r1cs"));
        let causes: Vec<_> =
            result["attempts"].as_array().unwrap().iter().map(|tried| &tried["cause"]).collect();
        assert_eq!(causes, vec!["undetermined"; tried]);
    }
    assert!(!dir.path("proof.json").exists() && !dir.path("public.json").exists());
}

#[test]
fn a_circuit_beside_a_zkey_names_the_constraint_or_clears_the_witness() {
    let (dir, prove) = (Workdir::with_small_zkey(), "--config config.toml groth16 prove --r1cs circuit.r1cs");
    write_config(&dir, "");
    dir.edit(ZKEY, |key| {
        let h = section(key, 9).start;
        key.copy_within(h..h + 64, h + 64);
    });
    assert_eq!(dir.run_json(2, prove)["error"]["kind"], "bad_key");
    spoil_witness(&dir);
    assert_eq!(dir.run_json(1, prove)["error"]["constraint"], 1);
}

#[test]
fn a_plugin_that_lacks_the_curve_is_passed_over_with_the_reason() {
    let dir = Workdir::with_small_zkey();
    let library = built("libversion_1_plugin.so");
    write_config(&dir, &format!("[backends.narrow]\nlibrary = {library:?}\n"));
    let result = dir.run_json(0, "--config config.toml groth16 prove");
    assert_eq!([&result["backend"], &result["attempts"][0]["cause"]], ["one", "unsupported"]);
    assert!(result["attempts"][0]["message"].as_str().unwrap().contains("curve"), "{result}");
}

#[test]
fn a_zkey_in_the_config_is_held_to_its_verification_key() {
    let dir = Workdir::with_small_zkey();
    dir.write(
        "config.toml",
        format!("[keys.app]\nkey = '{ZKEY}'\nverifying_key = 'verification_key.json'\n"),
    );
    dir.run("--config config.toml groth16 prove app").exits(0);
    dir.write(ZKEY, Workdir::with_zkey("dense:4", CurveKind::Bn254).read(ZKEY));
    let text = dir.run("--config config.toml groth16 prove app").exits(2).stderr;
    assert!(text.contains("its verifying key is not the pinned one"), "{text}");
}

#[test]
fn a_keys_digest_follows_its_content_and_not_its_name() {
    let digest = |dir: &Workdir, name| {
        dir.prover("")
            .open_key(KeyFiles { key: dir.path(name), ..KeyFiles::default() }, None)
            .unwrap()
            .digest()
    };
    let (dir, other) = (Workdir::with_small_zkey(), Workdir::with_zkey("dense:4", CurveKind::Bn254));
    other.write("copy", dir.read(ZKEY));
    assert_eq!(digest(&dir, ZKEY), digest(&other, "copy"));
    assert_ne!(digest(&dir, ZKEY), digest(&other, ZKEY));
}

#[test]
fn inspect_tells_each_kind_of_file_and_its_sizes() {
    let dir = Workdir::with_zkey("dense:5", CurveKind::Bls12_381);
    dir.run("groth16 prove").exits(0);
    let inspect = |file, fields: &[&str]| {
        let facts = dir.run_json(0, &format!("inspect {file}"));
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
    dir.write("notes.txt", "notes");
    dir.run("inspect notes.txt").is_refused("notes.txt: this is not a key, circuit");
}

#[test]
fn bench_times_a_workload_on_each_curve_and_a_zkey() {
    let dir = Workdir::with_small_zkey();
    let bench = "bench --backend cpu --runs 1";
    let results = &dir.run_json(0, &format!("{bench} --workload dense:4 --curve bls12-381,bn254"))["results"];
    assert_eq!([&results[0]["workload"], &results[1]["workload"]], ["dense:4", "dense:4:bn254"]);
    let results = &dir.run_json(0, &format!("{bench} --key {ZKEY} --witness witness.wtns"))["results"];
    assert_eq!(results[0]["constraints"], 25);
}

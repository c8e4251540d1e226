//! circom compiles the circuits beside this file, and each prover's proofs go to the other's verifier.

use crate::scene::{Scene, ZKEY, expect};
use serde_json::{Value, json};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each circuit, with what `inspect` must find in it: wires, public inputs, constraints and domain.
const CIRCUITS: [(&str, [u64; 4]); 4] = [
    ("corners", [18, 5, 11, 32]),
    ("secret", [2, 0, 1, 2]),
    ("linear", [4, 3, 1, 8]),
    ("full", [32, 1, 30, 32]),
];

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn tools_are_installed(test: &str) -> bool {
    if here("node_modules/snarkjs").exists() && Command::new("node").arg("--version").output().is_ok() {
        return true;
    }
    let reason = "it needs Node.js, and `npm install` in tests/circom";
    assert!(std::env::var_os("PROOFRACK_TEST_NO_SKIP").is_none(), "{reason}");
    // The harness hides what `eprintln!` prints in a test that passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
    false
}

/// With no simplification, unused wires and linear constraints reach the key.
fn compile(circuit: &str, curve: &str) -> Scene {
    let (scene, read) =
        (Scene::empty(), |end| std::fs::read(here(&format!("circuits/{circuit}.{end}"))).unwrap());
    scene.write("circuit.circom", read("circom"));
    scene.write("input.json", read("json"));
    let mut circom = Command::new(here("node_modules/.bin/circom2"));
    expect(
        0,
        circom
            .args(["circuit.circom", "--r1cs", "--wasm", "--O0", "--prime", curve])
            .current_dir(scene.folder()),
    );
    scene.write("circuit.wasm", scene.read("circuit_js/circuit.wasm"));
    scene
}

fn snarkjs(action: &str, curve: &str, scenes: &[Scene]) -> String {
    let folders = scenes.iter().map(Scene::folder);
    expect(0, Command::new("node").arg(here("snarkjs.js")).args([action, curve]).args(folders))
}

fn each_accepts_the_others_proofs(curve: &str) {
    if !tools_are_installed(&format!("snarkjs on {curve}")) {
        return;
    }
    let scenes = CIRCUITS.map(|(circuit, _)| compile(circuit, curve));
    snarkjs("ceremony", curve, &scenes);
    for (scene, (circuit, sizes)) in scenes.iter().zip(CIRCUITS) {
        let facts = scene.run_json(0, &format!("inspect --check {ZKEY}"));
        let found = ["wires", "public_inputs", "constraints", "domain"].map(|field| &facts[field]);
        assert_eq!(json!(found), json!(sizes), "{circuit}");
        scene.run(0, "groth16 verify verification_key.json their_public.json their_proof.json");
        assert!(scene.run(0, "groth16 prove circuit_0.zkey").contains("anyone can forge proofs"));
        assert!(!scene.run(0, "groth16 prove --r1cs circuit.r1cs").contains("warning"));
        assert_eq!(scene.json("public.json"), scene.json("their_public.json"), "{circuit}");
    }
    let verdicts = snarkjs("verify", curve, &scenes);
    assert_eq!(verdicts.lines().count(), scenes.len(), "{verdicts}");
    for (scene, verdict) in scenes.iter().zip(verdicts.lines()) {
        let verdict: Value = serde_json::from_str(verdict).unwrap();
        assert_eq!([&verdict["valid"], &verdict["swapped"]], [true, false]);
        if curve == "bn128" {
            assert_eq!(scene.run(0, "groth16 calldata").trim_end(), verdict["calldata"]);
        }
    }

    // snarkjs proves with the keys of `proofrack setup` too.
    for scene in &scenes {
        std::fs::remove_file(scene.path(ZKEY)).unwrap();
        scene.run(0, &format!("setup --r1cs circuit.r1cs --key {ZKEY}"));
    }
    snarkjs("prove", curve, &scenes);
    for scene in &scenes {
        scene.run(0, &format!("groth16 verify {ZKEY} their_public.json their_proof.json"));
    }
}

#[test]
fn snarkjs_and_proofrack_accept_each_others_proofs_on_bn254() {
    each_accepts_the_others_proofs("bn128");
}

#[test]
fn snarkjs_and_proofrack_accept_each_others_proofs_on_bls12_381() {
    each_accepts_the_others_proofs("bls12381");
}

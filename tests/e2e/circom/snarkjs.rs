//! circom compiles the circuits in `tests/circom`, and each prover's proofs go to the other's verifier.

use crate::support::{Workdir, ZKEY, execute, program, repository};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::Command;

/// Each circuit, with what `inspect` must find in it: wires, public inputs, constraints and domain.
const CIRCUITS: [(&str, [u64; 4]); 4] = [
    ("corners", [18, 5, 11, 32]),
    ("secret", [2, 0, 1, 2]),
    ("linear", [4, 3, 1, 8]),
    ("full", [32, 1, 30, 32]),
];

fn circom_file(path: &str) -> PathBuf {
    repository("tests/circom").join(path)
}

/// With no simplification, unused wires and linear constraints reach the key.
fn compile(circuit: &str, curve: &str) -> Workdir {
    let (dir, read) =
        (Workdir::empty(), |end| std::fs::read(circom_file(&format!("circuits/{circuit}.{end}"))).unwrap());
    dir.write("circuit.circom", read("circom"));
    dir.write("input.json", read("json"));
    let mut circom = Command::new(circom_file("node_modules/.bin/circom2"));
    execute(
        circom
            .args(["circuit.circom", "--r1cs", "--wasm", "--O0", "--prime", curve])
            .current_dir(dir.folder()),
    )
    .exits(0);
    dir.write("circuit.wasm", dir.read("circuit_js/circuit.wasm"));
    dir
}

fn snarkjs(action: &str, curve: &str, dirs: &[Workdir]) -> String {
    let folders = dirs.iter().map(Workdir::folder);
    execute(Command::new(program("node")).arg(circom_file("snarkjs.js")).args([action, curve]).args(folders))
        .exits(0)
        .stdout
}

fn each_accepts_the_others_proofs(curve: &str) {
    assert!(circom_file("node_modules/snarkjs").exists(), "run `npm install` in tests/circom");
    let dirs = CIRCUITS.map(|(circuit, _)| compile(circuit, curve));
    snarkjs("ceremony", curve, &dirs);
    for (dir, (circuit, sizes)) in dirs.iter().zip(CIRCUITS) {
        let facts = dir.run_json(0, &format!("inspect --check {ZKEY}"));
        let found = ["wires", "public_inputs", "constraints", "domain"].map(|field| &facts[field]);
        assert_eq!(json!(found), json!(sizes), "{circuit}");
        dir.run("groth16 verify verification_key.json their_public.json their_proof.json").exits(0);
        assert!(dir.run("groth16 prove circuit_0.zkey").exits(0).stderr.contains("anyone can forge proofs"));
        dir.run("groth16 verify circuit_0.zkey").is_refused("circuit_0.zkey: anyone can forge proofs");
        assert!(!dir.run("groth16 prove --r1cs circuit.r1cs").exits(0).stderr.contains("warning"));
        assert_eq!(dir.json("public.json"), dir.json("their_public.json"), "{circuit}");
    }
    let verdicts = snarkjs("verify", curve, &dirs);
    assert_eq!(verdicts.lines().count(), dirs.len(), "{verdicts}");
    for (dir, verdict) in dirs.iter().zip(verdicts.lines()) {
        let verdict: Value = serde_json::from_str(verdict).unwrap();
        assert_eq!([&verdict["valid"], &verdict["swapped"]], [true, false]);
        if curve == "bn128" {
            assert_eq!(dir.run("groth16 calldata").exits(0).stdout.trim_end(), verdict["calldata"]);
        }
    }

    // snarkjs proves with the keys of `proofrack setup` too.
    for dir in &dirs {
        std::fs::remove_file(dir.path(ZKEY)).unwrap();
        dir.run(&format!("setup --r1cs circuit.r1cs --key {ZKEY}")).exits(0);
    }
    snarkjs("prove", curve, &dirs);
    for dir in &dirs {
        dir.run(&format!("groth16 verify {ZKEY} their_public.json their_proof.json")).exits(0);
    }
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn snarkjs_and_proofrack_accept_each_others_proofs_on_bn254() {
    each_accepts_the_others_proofs("bn128");
}

#[test]
#[cfg_attr(not(has_snarkjs), ignore = "it needs Node.js, and `npm install` in tests/circom")]
fn snarkjs_and_proofrack_accept_each_others_proofs_on_bls12_381() {
    each_accepts_the_others_proofs("bls12381");
}

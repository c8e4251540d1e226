//! circom compiles the circuits in `tests/circom`, and each prover's proofs go to the other's verifier.

use crate::support::{CommandOutput, Workdir, ZKEY, execute, program, repository, section};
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

/// Runs snarkjs' own command line.
fn their_command(dir: &Workdir, arguments: &str) -> CommandOutput {
    execute(&mut dir.command(&circom_file("node_modules/.bin/snarkjs"), arguments))
}

/// With no file names, so that the defaults are compared too.
fn the_other_commands_do_as_snarkjs_does(dir: &Workdir) {
    their_command(dir, "zkey export verificationkey").exits(0);
    std::fs::rename(dir.path("circuit_vk.json"), dir.path("their_vk.json")).unwrap();
    dir.run("zkey export verificationkey").exits(0);
    assert!(dir.read("circuit_vk.json") == dir.read("their_vk.json"));

    let calldata = "zkey export soliditycalldata";
    assert_eq!(dir.run(calldata).exits(0).stdout, their_command(dir, calldata).exits(0).stdout);

    // The witness is spoilt, and then put right again.
    for code in [0, 1] {
        let (ours, theirs) =
            (dir.run("wtns check").exits(code), their_command(dir, "wtns check").exits(code));
        let log = theirs.stdout + &theirs.stderr;
        let is_logged = |ours| log.lines().any(|line| line.ends_with(ours));
        assert!(ours.stdout.lines().count() >= 2 && ours.stdout.lines().all(is_logged), "{ours:#?}\n{log}");
        dir.edit("witness.wtns", |witness| {
            let values = section(witness, 2).start;
            witness[values + 32] ^= 1;
        });
    }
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
        dir.run(&format!("zkey export verificationkey {ZKEY} our_vk.json")).exits(0);
        assert!(dir.read("our_vk.json") == dir.read("verification_key.json"), "{circuit}");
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

    if curve == "bn128" {
        the_other_commands_do_as_snarkjs_does(&dirs[3]);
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

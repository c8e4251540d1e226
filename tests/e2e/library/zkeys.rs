//! circom's circuits, from Rust.

use crate::support::{Workdir, ZKEY, faulty, fixtures, honest, in_own_process, section};
use proofrack::{Cause, ErrorKind, Prover, ZkeyProved};
use proofrack_groth16::CurveKind;
use rayon::prelude::*;
use std::time::Instant;

fn prover(dir: &Workdir, config: &str) -> Prover {
    dir.write("config.toml", config);
    Prover::with_config(dir.path("config.toml")).unwrap()
}

fn assert_verifies(dir: &Workdir, proved: &ZkeyProved) {
    dir.write("public.json", proved.public_json());
    for proof in [proved.proof_json.as_bytes(), &proved.proof_bytes] {
        dir.write("proof", proof);
        dir.run("groth16 verify verification_key.json public.json proof").exits(0);
    }
}

#[test]
fn a_zkey_in_a_file_or_in_memory_proves_a_witness_in_either_form() {
    for curve in CurveKind::ALL {
        let dir = Workdir::with_zkey("dense:5", curve);
        let prover = prover(&dir, &honest("cpu"));
        let keys =
            [prover.open_zkey(dir.path(ZKEY)), prover.zkey_from_bytes(&dir.read(ZKEY))].map(Result::unwrap);
        let witnesses = [dir.read("witness.wtns"), dir.witness_json("witness.wtns").to_string().into()];
        for (key, witness) in keys.iter().zip(witnesses) {
            assert_verifies(&dir, &prover.prove_witness(&witness, key).unwrap());
            assert!(key.verifying_key_json().as_bytes() == dir.read("verification_key.json"));
        }
    }
}

#[test]
fn a_job_falls_back_takes_options_and_names_what_is_wrong() {
    let dir = Workdir::with_small_zkey();
    let entry = format!("[keys.app]\nkey = '{ZKEY}'\nr1cs = 'circuit.r1cs'\n");
    let prover = prover(&dir, &[faulty("gpu", "no-driver", ""), honest("spare"), entry].concat());
    let (key, mut witness) = (prover.open_zkey("app").unwrap(), dir.read("witness.wtns"));
    let proved = prover.prove_witness(&witness, &key).unwrap();
    assert_eq!((proved.backend.as_str(), proved.attempts.len()), ("spare", 1));
    assert!(matches!(proved.attempts[0].fault.cause, Cause::Unavailable | Cause::Resting));

    let job = prover.zkey_job(&key);
    assert_eq!(job.backend("gpu").prove_witness(&witness).unwrap_err().kind(), ErrorKind::NoBackend);
    assert_eq!(
        job.deadline(Instant::now()).prove_witness(&witness).unwrap_err().kind(),
        ErrorKind::DeadlinePassed
    );
    for cut in [0, witness.len() - 1] {
        assert_eq!(job.prove_witness(&witness[..cut]).unwrap_err().kind(), ErrorKind::BadInput);
    }
    for not_a_zkey in [&[][..], &witness] {
        assert_eq!(prover.zkey_from_bytes(not_a_zkey).unwrap_err().kind(), ErrorKind::BadInput);
    }
    let values = section(&witness, 2).start;
    witness[values + 4 * 32] ^= 1;
    let error = job.prove_witness(&witness).unwrap_err();
    assert_eq!(
        (error.kind(), error.constraint(), error.index()),
        (ErrorKind::UnsatisfiedWitness, Some(1), None)
    );
}

#[test]
#[cfg_attr(not(has_fixtures), ignore = "it needs PROOFRACK_FIXTURES")]
fn an_input_is_proved_with_the_circuits_wasm() {
    let (dir, file) = (Workdir::empty(), |name| fixtures().join("apps/semaphore-20").join(name));
    let read = |name| std::fs::read_to_string(file(name)).unwrap();
    dir.write("verification_key.json", read("verification_key.json"));
    let prover = prover(&dir, &(honest("cpu") + "[synthesis]\ncache = 'cache'"));
    let key = prover.open_zkey_for_inputs(file("circuit.zkey"), file("circuit.wasm")).unwrap();
    let proved = prover.prove_input(&read("input.json"), &key).unwrap();
    assert_verifies(&dir, &proved);
    assert_eq!(proved.public_inputs, serde_json::from_str::<Vec<String>>(&read("public.json")).unwrap());

    let error = prover.prove_input(r#"{"misspelt": 1}"#, &key).unwrap_err();
    assert!(error.kind() == ErrorKind::BadInput && error.to_string().contains("misspelt"), "{error}");
    let plain = prover.open_zkey(file("circuit.zkey")).unwrap();
    assert_eq!(prover.prove_input(&read("input.json"), &plain).unwrap_err().kind(), ErrorKind::BadInput);
}

#[test]
fn callers_may_fill_rayons_global_pool() {
    in_own_process(|| {
        let dir = Workdir::with_zkey("dense:8", CurveKind::Bn254);
        let (prover, witness) = (prover(&dir, &honest("cpu")), dir.read("witness.wtns"));
        let key = prover.open_zkey(dir.path(ZKEY)).unwrap();
        let calls = (0..4 * rayon::current_num_threads()).into_par_iter().with_max_len(1);
        let proofs: Vec<_> = calls.map(|_| prover.prove_witness(&witness, &key).unwrap()).collect();
        assert_verifies(&dir, proofs.last().unwrap());
    });
}

//! "Verified" means that the user's own verifier accepts the proof, and that the proof means something.

use crate::support::{TestService, Workdir, ZKEY, honest, section, verifying_key};
use proofrack_circuits::{Trapdoor, Workload, write_test_zkey};
use proofrack_cpu_backend::CpuBackend;
use proofrack_formats::{ProofJson, Source, read_verifying_key};
use proofrack_groth16::{CurveKind, Proof};
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_plugin_api::curve::{Bn254, Curve, Point};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

const FORGEABLE: &str = "anyone can forge proofs";
const SUBMIT: &str = "submit --config client.toml --key k --witness w.wtns --proof p.json --public j.json";

#[test]
fn a_forged_proof_is_not_called_valid_unless_its_key_is_allowed() {
    let dir = Workdir::with_small_zkey();
    let key = read_verifying_key(&Source::open(&dir.path(ZKEY)).unwrap()).unwrap();
    let (alpha, beta) = (Point::from_limbs(&key.alpha_g1), Point::from_limbs(&key.beta_g2));
    let (constant, gamma) =
        (<Bn254 as Curve>::G1::from_limbs(&key.ic[0]), <Bn254 as Curve>::G2::from_limbs(&key.gamma_g2));
    let spell = |b, c| json!(ProofJson::of(&Proof::new::<Bn254>(alpha, b, c)));
    dir.write("public.json", r#"["0"]"#);
    // For δ = ±γ and the input 0, (α, β, ∓IC₀) is valid.
    for (delta, c) in [(gamma, -constant), (-gamma, constant)] {
        let mut weak = dir.json("verification_key.json");
        weak["vk_delta_2"] = spell(delta, c)["pi_b"].take();
        dir.write("weak.json", weak.to_string());
        dir.write("proof.json", spell(beta, c).to_string());
        assert_eq!(dir.run_json(0, "inspect weak.json")["forgeable"], true);
        for verify in
            ["verify --key weak.json --proof proof.json --public public.json", "groth16 verify weak.json"]
        {
            let refusal = dir.run(verify);
            assert!(refusal.stderr.contains("--allow-forgeable-key"), "{refusal:#?}");
            refusal.is_refused(&format!("weak.json: {FORGEABLE}"));
            let allowed = dir.run(&format!("{verify} --allow-forgeable-key --json")).exits(0);
            assert!(allowed.stderr.contains(FORGEABLE) && allowed.json()["warning"].is_string());
        }
    }
}

#[test]
fn proving_with_a_forgeable_key_goes_on_with_a_warning_in_the_json_too() {
    let dir = Workdir::with_small_zkey();
    assert!(dir.run_json(0, "groth16 prove").get("warning").is_none());
    let r1cs = "dense:5".parse::<Workload>().unwrap().on(CurveKind::Bn254).r1cs();
    let cpu = Plugin::linked::<CpuBackend>().open(&Settings::default()).unwrap();
    let (trapdoor, file) = (Trapdoor::from_seed(1).without_phase_2(), File::create(dir.path(ZKEY)).unwrap());
    write_test_zkey(r1cs.view(), &trapdoor, &file, |task| cpu.fixed_base(task, &Call::default())).unwrap();
    let run = dir.run("groth16 prove --json").exits(0);
    assert!(run.stderr.contains(FORGEABLE) && run.json()["warning"].as_str().unwrap().contains(FORGEABLE));
    dir.run(&format!("groth16 verify {ZKEY}")).is_refused(&format!("{ZKEY}: {FORGEABLE}"));
    dir.run(&format!("groth16 verify {ZKEY} --allow-forgeable-key")).exits(0);
}

#[test]
fn a_client_refuses_the_proof_of_another_key_of_the_same_name() {
    let service = TestService::start(&honest("cpu"));
    let (dir, other) = (&service.dir, Workdir::of("dense:6", 2));
    let id = service.run("submit --key k --witness w.wtns --detach").exits(0).stdout;
    let fetch = format!("fetch {id} --config client.toml --proof p.json --public j.json");
    for (key, is_the_services) in [(other.read("k.params"), false), (dir.read("k.params"), true)] {
        dir.write("own.params", &key);
        dir.write("own.vk", verifying_key(&key));
        for entry in ["key = 'own.params'", "key = 'own.vk'", "key = 'absent'\nverifying_key = 'own.vk'"] {
            dir.write("client.toml", format!("[keys.k]\n{entry}"));
            for command in [SUBMIT, &fetch] {
                let run = service.run(&format!("{command} --json"));
                if is_the_services {
                    run.exits(0);
                    dir.run("verify --key own.vk --proof p.json --public j.json").exits(0);
                } else {
                    assert!(run.stderr.contains("the service has another key named \"k\""), "{run:#?}");
                    assert_eq!(run.exits(2).json()["error"]["kind"], "bad_key");
                    assert!(!dir.path("p.json").exists() && !dir.path("j.json").exists());
                }
            }
        }
    }
    dir.write("client.toml", "[keys.k]\nkey = 'absent'");
    assert!(service.run(SUBMIT).exits(0).stderr.contains("only the service checks the proof"));
}

/// Runs `submit` against a stand-in for a service, which answers one request with this job.
fn submit_to_stand_in(dir: &Workdir, job: &Value) -> crate::support::CommandOutput {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, body) = (listener.local_addr().unwrap(), job.to_string());
    std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> =
            stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length =
            head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        stream.read_exact(&mut vec![0; length.unwrap()]).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    dir.run(&format!("{SUBMIT} --server {address}"))
}

#[test]
fn a_client_writes_only_what_it_has_verified_for_its_own_witness() {
    let service = TestService::start(&honest("cpu"));
    let (dir, mut job) = (&service.dir, service.prove(""));
    dir.write("client.toml", "[keys.k]\nkey = 'k.params'");
    job["proof"]["pi_a"] = job["proof"]["pi_c"].clone();
    submit_to_stand_in(dir, &job).exits(0);
    dir.run("verify --key k.params --proof p.json --public j.json").exits(0);

    dir.edit("w.wtns", |witness| {
        let values = section(witness, 2).start;
        witness[values + 32] ^= 1;
    });
    let refusal = submit_to_stand_in(dir, &job).exits(2);
    assert!(refusal.stderr.contains("is for other public inputs than the witness has"), "{refusal:#?}");
}

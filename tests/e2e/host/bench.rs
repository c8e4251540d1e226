//! `bench`, `setup` and `--trace`.

use crate::support::{PROVE, Workdir, faulty, honest};
use bellperson::groth16::{self, Parameters};
use blstrs::{Bls12, Scalar};
use proofrack_circuits::Workload;
use serde_json::Value;

fn lanes(dir: &Workdir) -> Vec<String> {
    let trace: Value = serde_json::from_slice(&dir.read("t.json")).unwrap();
    let spans = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    spans.map(|span| span["cat"].as_str().unwrap().into()).collect()
}

#[test]
fn bench_reports_each_backend_on_each_workload_and_reuses_its_cache() {
    let dir = Workdir::new();
    dir.write("config.toml", honest("one") + &honest("two"));
    let command =
        "bench --workload dense:5,dense:7 --cache kept --runs 3 --config config.toml --trace t.json --json";
    let json = dir.run(command).exits(0).json();
    let results = json["results"].as_array().unwrap();
    let pairs: Vec<_> =
        results.iter().map(|result| format!("{} {}", result["backend"], result["workload"])).collect();
    assert_eq!(pairs.join(",").replace('"', ""), "one dense:5,two dense:5,one dense:7,two dense:7");
    for result in results {
        let number = |field: &str| result[field].as_f64().unwrap();
        assert!(number("min_ms") <= number("median_ms") && number("median_ms") <= number("max_ms"));
        assert!(number("unaccounted_ms") < number("median_ms") && number("proofs_per_second") > 0.0);
        assert!(number("peak_host_bytes") > 0.0 && result["peak_device_bytes"].is_null());
        assert!(result["phases"].as_array().unwrap().iter().any(|phase| phase["lane"] == "cpu"));
    }
    assert!(lanes(&dir).contains(&"cpu".into()));
    let key = dir.read("kept/dense-5/circuit.params");
    dir.run(command).exits(0);
    assert!(dir.read("kept/dense-5/circuit.params") == key);
}

#[test]
fn bench_fails_on_a_backend_that_lies() {
    let dir = Workdir::new();
    dir.write("config.toml", faulty("liar", "wrong-proof", "") + &honest("spare"));
    let files = "bench --key k.params --r1cs c.r1cs --witness w.wtns --config config.toml";
    assert!(dir.run(&format!("{files} --backend spare")).exits(0).stdout.contains("5 verified proofs"));
    assert!(dir.run(&format!("{files} --backend liar")).exits(3).stdout.is_empty());
    dir.run(&format!("{files} --backend absent")).is_refused("no backend is named");
}

#[test]
fn a_soak_samples_memory_up_to_its_last_proof() {
    let json =
        Workdir::new().run("bench --workload dense:4,dense:5 --soak 25 --backend cpu --json").exits(0).json();
    assert_eq!(json["results"][0]["memory"].as_array().unwrap().last().unwrap()["proofs"], 25);
}

#[test]
fn a_trace_of_prove_has_the_hosts_lane_and_the_plugins() {
    let dir = Workdir::new();
    dir.run(&format!("{PROVE} --trace t.json")).exits(0);
    assert!(["host", "cpu"].iter().all(|&lane| lanes(&dir).contains(&lane.into())));
    dir.run(&format!("{PROVE} --trace w.wtns")).is_refused("w.wtns: this output would overwrite");
}

#[test]
fn bellperson_and_proofrack_prove_with_a_key_from_setup() {
    let dir = Workdir::new();
    let setup = "setup --r1cs c.r1cs --key k.params";
    dir.run(setup).is_refused("k.params: it exists");
    std::fs::remove_file(dir.path("k.params")).unwrap();
    assert!(dir.run(setup).exits(0).stdout.contains("not a ceremony"));
    dir.run(PROVE).exits(0);

    let key = Parameters::<Bls12>::read(&dir.read("k.params")[..], true).unwrap();
    let workload: Workload = "dense:6".parse().unwrap();
    let proof = groth16::create_random_proof(workload, &key, &mut rand::thread_rng()).unwrap();
    let public = workload.witness().view().expand::<Scalar>().unwrap()[1];
    assert!(groth16::verify_proof(&groth16::prepare_verifying_key(&key.vk), &proof, &[public]).unwrap());
}

#[test]
fn setup_passes_over_a_backend_that_cannot_multiply() {
    let dir = Workdir::new();
    dir.write("config.toml", faulty("plain", "wrong-proof", "") + &honest("able"));
    let setup = "setup --r1cs c.r1cs --key new.params --config config.toml --json";
    dir.run(&format!("{setup} --backend plain")).exits(3);
    assert!(!dir.path("new.params").exists());
    assert_eq!(dir.run(setup).exits(0).json()["backend"], "able");
}

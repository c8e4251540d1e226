//! The host's trouble is never the client's fault, and costs no job.

use crate::support::{
    TestService, Workdir, ZKEY, causes, eventually, faulty, gated, has_ended, honest, signal,
};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::fs;

/// Ends a backend's worker, so that the next job reads the key's file again.
fn restart(service: &TestService, backend: &str) {
    let pid = service.worker(backend)["pid"].take();
    assert!(signal(pid.as_u64().unwrap(), Signal::KILL));
    eventually(|| has_ended(&pid));
}

fn fallbacks(service: &TestService) -> Vec<String> {
    let metrics = service.call("GET /metrics").text;
    metrics.lines().filter(|line| line.starts_with("proofrack_fallbacks_total")).map(String::from).collect()
}

#[test]
fn a_key_that_is_overwritten_in_use_is_the_hosts_trouble_until_it_is_put_back() {
    let service = TestService::start(&[honest("main"), honest("spare")].concat());
    let good = service.dir.read("k.params");
    let mut damaged = good.clone();
    damaged[good.len() / 2] ^= 1;
    for other in [Workdir::of("dense:6", 2).read("k.params"), good[..good.len() / 2].into(), damaged] {
        service.prove("");
        service.dir.write("k.params", other);
        restart(&service, "main");
        let job = service.post("&wait=true", &[]).json();
        assert_eq!(job["error"]["kind"], "no_backend", "{job}");
        assert!(job["error"]["message"].as_str().unwrap().contains("k.params: the key was overwritten"));
        assert!(service.call("GET /healthz").is(503)["reason"].as_str().unwrap().contains("overwritten"));

        service.dir.write("k.params", &good);
        service.call("GET /healthz").is(200);
        assert_eq!(service.prove("")["backend"], "main");
        // Only `main` is to hold the key in the next round.
        service.call("POST /v1/keys/k/evict").is(200);
    }
}

#[test]
fn a_key_that_is_put_back_with_its_date_or_by_renaming_fails_no_witness() {
    let service = TestService::start(&honest("main"));
    let (key, good) = (service.dir.path("k.params"), service.dir.read("k.params"));
    let date = key.metadata().unwrap().modified().unwrap();
    let fail_with_another_key = || {
        service.prove("");
        service.dir.write("k.params", Workdir::of("dense:6", 2).read("k.params"));
        restart(&service, "main");
        assert_eq!(service.post("&wait=true", &[]).json()["error"]["kind"], "no_backend");
    };
    fail_with_another_key();
    service.dir.write("k.params", &good);
    fs::File::open(&key).unwrap().set_modified(date).unwrap();
    service.prove("");

    fail_with_another_key();
    service.dir.write("backup", &good);
    fs::rename(service.dir.path("backup"), &key).unwrap();
    assert_eq!(service.post("&wait=true", &[]).json()["error"]["kind"], "no_backend");
    service.call("POST /v1/reload").is(200);
    service.prove("");
}

#[test]
fn a_liar_is_still_blamed_after_the_key_was_copied_over_itself() {
    let service = TestService::start(&[faulty("liar", "wrong-proof", ""), honest("spare")].concat());
    service.call("POST /v1/keys/k/preload").is(200);
    service.dir.edit("k.params", |_| ());
    service.prove("");
    assert_eq!(causes(&service.prove("")), ["wrong_proof"]);
}

#[test]
fn a_hung_proof_times_out_while_an_eviction_waits_for_it() {
    let service =
        TestService::start(&faulty("main", "hang", "options.once = 'hung'\nprove_timeout_ms = 2000"));
    let job = service.submit("");
    eventually(|| service.dir.path("hung").exists());
    service.call("POST /v1/keys/k/evict").is(200);
    assert_eq!(causes(&service.proof_of(&job)), ["timeout"]);
}

#[test]
fn a_backend_is_not_blamed_for_a_key_that_changed_under_it() {
    let service = TestService::start(&[honest("main"), honest("spare")].concat());
    service.prove("&backend=spare");
    service.dir.write("k.params", Workdir::of("dense:6", 2).read("k.params"));
    let job = service.post("&wait=true", &[]).json();
    assert_eq!((&job["backend"], causes(&job)), (&json!("spare"), vec!["undetermined"]));
}

#[test]
fn a_bad_witness_is_still_named_after_its_key_was_copied_over_itself() {
    let service = TestService::start(&honest("main"));
    service.prove("");
    ["k.params", "c.r1cs"].into_iter().for_each(|name| service.dir.edit(name, |_| ()));
    service.dir.edit("w.wtns", |witness| *witness.iter_mut().nth_back(31).unwrap() ^= 1);
    assert_eq!(service.post("&wait=true", &[]).json()["error"]["kind"], "unsatisfied_witness");
    service.call("GET /healthz").is(200);
}

#[test]
fn a_key_that_is_renamed_over_before_its_first_job_serves_until_a_reload_names_it() {
    let service = TestService::start(&honest("main"));
    let old = Workdir::new();
    service.dir.write("new", Workdir::of("dense:6", 2).read("k.params"));
    fs::rename(service.dir.path("new"), service.dir.path("k.params")).unwrap();
    crate::support::assert_proves(&old, &service.post("&wait=true", &[]).json(), &old.witness());
    assert_eq!(service.run("reload").exits(0).stdout, "main: unchanged\nkey k: swapped\n");
    service.prove("");
    assert_eq!(service.call("POST /v1/reload").is(200)["keys"], json!([]));
}

#[test]
fn a_job_whose_only_worker_is_stopped_is_proved_on_the_next_one() {
    let service = TestService::start(&format!("{}prove_timeout_ms = 3000", honest("main")));
    service.prove("");
    assert!(signal(service.worker("main")["pid"].as_u64().unwrap(), Signal::STOP));
    assert_eq!(causes(&service.prove("")), ["timeout"]);
}

#[test]
fn time_for_which_the_host_was_paused_does_not_count_against_a_proof() {
    let service = TestService::start(&gated("main", "prove_timeout_ms = 4000"));
    let job = service.hold();
    service.signal(Signal::STOP);
    std::thread::sleep(std::time::Duration::from_millis(4200));
    service.signal(Signal::CONT);
    assert_eq!(service.state(&job), "running");
    service.let_one_through();
    assert_eq!(service.proof_of(&job)["attempts"], json!([]));
}

#[test]
fn a_job_that_ended_just_before_sigterm_can_still_be_collected() {
    let mut service = TestService::start(&gated("main", ""));
    let job = service.hold();
    service.let_one_through();
    eventually(|| service.get("/v1/jobs")["jobs"][0]["state"] == "done");
    service.signal(Signal::TERM);
    eventually(|| service.call("GET /healthz").status == 503);
    std::thread::sleep(std::time::Duration::from_millis(200));
    service.proof_of(&job);
    assert!(service.process.wait().unwrap().success());
}

#[test]
fn a_bad_witness_for_a_zkey_counts_against_no_backend_and_may_stop_at_the_first() {
    let (dir, zkey) = (Workdir::new(), Workdir::with_small_zkey());
    dir.write(ZKEY, zkey.read(ZKEY));
    zkey.edit("witness.wtns", |witness| *witness.iter_mut().nth_back(31).unwrap() ^= 1);
    let keys =
        format!("[keys.all]\nkey = '{ZKEY}'\n[keys.first]\nkey = '{ZKEY}'\nstop_at_invalid_proof = true");
    let config = [honest("main"), honest("spare"), keys].concat();
    let service = TestService::launch(dir, &config, |it| it.args(["--listen", "127.0.0.1:0"])).settled();
    for (key, attempts) in [("all", 2), ("first", 1)] {
        let line = format!("POST /v1/jobs?key={key}&wait=true");
        let job: Value = service.request(&line, &[], &zkey.read("witness.wtns")).json();
        assert_eq!((&job["error"]["kind"], causes(&job).len()), (&json!("bad_witness_or_key"), attempts));
    }
    assert_eq!(fallbacks(&service), [""; 0]);
    assert!(!service.log().lines().any(|line| line.contains("job ") && line.contains("backend main")));
}

//! Keys and priorities on one card: the CUDA plugin, on the emulated driver, with little memory.

use crate::support::{TestService, Workdir, built, causes, eventually, loaded_its_key};
use serde_json::Value;

/// With the key `k` of this workload, and another that is a copy of `other`'s.
fn start(workload: &str, other: &Workdir, options: &str) -> TestService {
    let (library, [key, r1cs]) =
        (built("libproofrack_cuda.so"), ["k.params", "c.r1cs"].map(|name| other.path(name)));
    let config = format!(
        "[backends.gpu]\nlibrary = {library:?}\noptions = {{ {options} }}\n[keys.other]\nkey = {key:?}\nr1cs = {r1cs:?}"
    );
    let service = TestService::launch(Workdir::of(workload, 1), &config, |command| {
        command.env("LD_LIBRARY_PATH", proofrack_emulator::folder()).args(["--listen", "127.0.0.1:0"])
    });
    service.settled()
}

/// Returns the job's path.
fn submit_other(service: &TestService, other: &Workdir, more: &str) -> String {
    let job = service.request(&format!("POST /v1/jobs?key=other{more}"), &[], &other.read("w.wtns")).json();
    format!("/v1/jobs/{}", job["id"].as_str().unwrap())
}

#[track_caller]
fn proved_at_first_try(service: &TestService, path: &str) -> Value {
    let job = service.get(&format!("{path}?wait=true"));
    assert!(job["state"] == "done" && causes(&job).is_empty(), "{job}");
    job
}

fn key_bytes(service: &TestService) -> Vec<u64> {
    service.worker("gpu")["keys"]
        .as_array()
        .unwrap()
        .iter()
        .map(|key| key["bytes"].as_u64().unwrap())
        .collect()
}

#[test]
fn an_urgent_job_goes_ahead_of_a_running_batch_which_keeps_its_work() {
    let other = Workdir::of("dense:4", 2);
    let service = start("dense:4", &other, "chunk = 64, resident = 0");
    service.call("POST /v1/keys/k/preload").is(200);
    let jobs = [(); 5].map(|()| service.submit(""));
    eventually(|| service.state(&jobs[4]) == "running");
    let urgent = [submit_other(&service, &other, "&priority=urgent"), service.submit("&priority=urgent")];
    urgent.iter().for_each(|job| drop(proved_at_first_try(&service, job)));
    assert_eq!(service.state(&jobs[4]), "running");
    assert!(jobs.iter().all(|job| !loaded_its_key(&proved_at_first_try(&service, job))));
}

#[test]
fn two_keys_that_do_not_fit_together_are_each_loaded_once_for_jobs_that_alternate() {
    let (other, no_tables) = (Workdir::of("dense:4", 2), "quotient_copies = 1, witness_copies = 1");
    let unlimited = start("dense:4", &other, no_tables);
    unlimited.call("POST /v1/keys/k/preload").is(200);
    let service =
        start("dense:4", &other, &format!("{no_tables}, memory = {}", key_bytes(&unlimited)[0] * 3 / 2));
    let jobs = [(); 3].map(|()| [service.submit(""), submit_other(&service, &other, "")]).concat();
    let loads = jobs.iter().filter(|job| loaded_its_key(&proved_at_first_try(&service, job))).count();
    // A third, if the first key's later jobs were sent too slowly for its turn.
    assert!((2..=3).contains(&loads) && key_bytes(&service).len() == 1, "{loads}");
}

#[test]
fn a_small_key_stays_beside_one_that_fills_the_card_whichever_is_loaded_first() {
    let small = Workdir::of("dense:4", 2);
    for order in [["k", "other"], ["other", "k"]] {
        let service = start("dense:14", &small, "memory = '10 MiB'");
        order.iter().for_each(|key| drop(service.call(&format!("POST /v1/keys/{key}/preload")).is(200)));
        let bytes = key_bytes(&service);
        assert!(bytes.len() == 2 && bytes.iter().any(|&bytes| bytes > 8 << 20), "{order:?}: {bytes:?}");
        assert!(!loaded_its_key(&proved_at_first_try(
            &service,
            &submit_other(&service, &small, "&priority=urgent")
        )));
    }
}

#[test]
fn a_small_key_is_loaded_again_after_one_that_turns_out_too_large_for_the_card() {
    let small = Workdir::of("dense:4", 2);
    let service = start("dense:13", &small, "memory = '2 MiB'");
    service.call("POST /v1/keys/other/preload").is(200);
    assert!(
        service.call("POST /v1/keys/k/preload").json()["error"]["message"]
            .as_str()
            .unwrap()
            .contains("the key needs")
    );
    assert_eq!(service.worker("gpu")["keys"][0]["name"], "other");
}

//! Farms whose nodes differ, and servers that refuse.

use super::nodes::{SUBMIT, tries};
use crate::support::{TestFarm, Workdir, eventually, faulty, honest};

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_job_goes_only_to_nodes_that_could_do_it_and_waits_for_no_other() {
    let farm = TestFarm::start();
    let only = |priority: &str, backend: &str| {
        format!("[[routes]]\npriorities = ['{priority}']\nbackends = ['{backend}']")
    };
    let _down =
        farm.node("down", &(faulty("gpu", "no-driver", "") + &honest("cpu") + &only("low", "gpu")), "");
    assert!(
        farm.run(SUBMIT).exits(3).stderr.contains("no node with the key k has a route at normal priority")
    );
    farm.detach("--priority low");
    assert!(farm.run("status").stdout.contains("queue: 0 running, 1 queued"));

    let _sick = farm.node("sick", &(faulty("main", "out-of-memory", "") + &only("normal", "main")), "");
    assert!(farm.run(SUBMIT).exits(3).stderr.contains("given up after 3 tries"));
    assert!(
        farm.run(&format!("{SUBMIT} --backend rare")).exits(3).stderr.contains("a backend named \"rare\"")
    );

    let _rare = farm.node("rare", &honest("rare"), "");
    let jobs = [(); 6].map(|()| farm.detach("--backend rare"));
    assert!(jobs.iter().all(|id| tries(&farm.proof_of(id)) == ["rare"]));
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_witness_that_the_server_or_the_key_has_no_room_for_is_refused_and_leaves_nothing() {
    let farm = TestFarm::with(Workdir::new(), "max_payload: 16384\njetstream { max_file_store: 100000 }");
    let _node = farm.node("one", &honest("cpu"), "");
    let submit = |workload: &str| {
        let packed = workload.parse::<proofrack_circuits::Workload>().unwrap().witness();
        let file = std::fs::File::create(farm.dir.path("w.wtns")).unwrap();
        proofrack_circuits::write_wtns(packed.view(), file).unwrap();
        farm.run(SUBMIT)
    };
    assert!(submit("dense:13").exits(3).stderr.contains("NATS failed"));
    farm.await_cleanup();
    // Together these are over the server's limit, so each must have been given back.
    for _ in 0..5 {
        submit("dense:10").is_refused("the witness is too large for the key's");
        farm.await_cleanup();
    }
    submit("dense:6").exits(0);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_result_that_the_server_would_refuse_ends_its_job_with_the_reason() {
    let farm = TestFarm::with(Workdir::new(), "max_payload: 2048\nauthorization { token: sesame }");
    farm.dir.write("token", "sesame\n");
    let token = format!("token_file = {:?}", farm.dir.path("token"));
    farm.dir.write("client.toml", format!("[nats]\n{token}"));
    let _node = farm.launch_node(Workdir::new(), "one", &honest("cpu"), &token);
    eventually(|| farm.run("status --config client.toml").stdout.contains(": ready"));
    farm.run(&format!("{SUBMIT} --config client.toml")).is_refused("the result is larger than");
}

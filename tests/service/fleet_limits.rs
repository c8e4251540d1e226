//! Farms whose nodes differ, and servers that refuse.

use crate::farm::Farm;
use crate::fleet::{SUBMIT, tries};
use crate::rig::has_program;
use crate::scene::{Scene, eventually, faulty, honest};

#[test]
fn a_job_goes_only_to_nodes_that_could_do_it_and_waits_for_no_other() {
    let Some(farm) = Farm::start("a mixed farm") else { return };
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
fn a_witness_that_the_server_or_the_key_has_no_room_for_is_refused_and_leaves_nothing() {
    if !has_program("nats-server", "a full server") {
        return;
    }
    let farm = Farm::with(Scene::new(), "max_payload: 16384\njetstream { max_file_store: 100000 }");
    let _node = farm.node("one", &honest("cpu"), "");
    let submit = |workload: &str| {
        let packed = workload.parse::<proofrack_circuits::Workload>().unwrap().witness();
        let file = std::fs::File::create(farm.scene.path("w.wtns")).unwrap();
        proofrack_circuits::write_wtns(packed.view(), file).unwrap();
        farm.run(SUBMIT)
    };
    assert!(submit("dense:13").exits(3).stderr.contains("NATS failed"));
    farm.await_tidiness();
    // Together these are over the server's limit, so each must have been given back.
    for _ in 0..5 {
        submit("dense:10").is_refused("the witness is too large for the key's");
        farm.await_tidiness();
    }
    submit("dense:6").exits(0);
}

#[test]
fn a_result_that_the_server_would_refuse_ends_its_job_with_the_reason() {
    if !has_program("nats-server", "a server with small messages") {
        return;
    }
    let farm = Farm::with(Scene::new(), "max_payload: 2048\nauthorization { token: sesame }");
    farm.scene.write("token", "sesame\n");
    let token = format!("token_file = {:?}", farm.scene.path("token"));
    farm.scene.write("client.toml", format!("[nats]\n{token}"));
    let _node = farm.launch_node(Scene::new(), "one", &honest("cpu"), &token);
    eventually(|| farm.run("status --config client.toml").stdout.contains(": ready"));
    farm.run(&format!("{SUBMIT} --config client.toml")).is_refused("the result is larger than");
}

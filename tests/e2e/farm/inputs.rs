//! Storing, reading and deleting inputs when the server refuses, is overloaded or sends damaged bytes.

use super::link::Link;
use super::nodes::{SUBMIT, tries};
use crate::support::{TestFarm, Workdir, eventually, honest};
use serde_json::json;
use std::time::Duration;

const STORE: &str = "OBJ_proofrack_witnesses";

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_deletion_that_the_server_denies_is_reported_and_the_job_still_ends() {
    let farm = TestFarm::start();
    let node = farm.node("one", &honest("cpu"), "");
    farm.edit_stream(STORE, json!({ "deny_delete": true }));
    let id = farm.detach("--idempotency-key a");
    farm.proof_of(&id);
    let warning = format!("warning: job {id}: its input stays in NATS");
    eventually(|| node.log().contains(&warning) && farm.stream("proofrack_queue")["messages"] == 0);
    // A client deletes the input of a duplicate.
    let again = farm.run(&format!("{SUBMIT} --idempotency-key a")).exits(0).stderr;
    assert!(again.contains(&warning) && again.contains("`deny_delete`"), "{again}");
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_chunk_that_is_already_gone_is_no_denied_deletion() {
    let farm = TestFarm::start();
    let _idle = farm.idle_node();
    let id = farm.detach("");
    assert_eq!(farm.api(&format!("STREAM.MSG.DELETE.{STORE}"), &json!({ "seq": 1 }))["success"], true);
    let node = farm.node("one", &honest("cpu"), "max_tries = 1");
    assert!(farm.run(&format!("fetch {id} --proof p.json")).exits(3).stderr.contains("submit it again"));
    farm.await_cleanup();
    assert!(!node.log().contains("stays in NATS"));
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn an_upload_that_meets_too_many_requests_is_repeated_and_leaves_nothing() {
    let farm = TestFarm::start();
    let (_node, link) = (farm.node("one", &honest("cpu"), ""), Link::to(&farm, Duration::ZERO));
    // The rest of the acknowledgement, which is its sequence number, stays as it is.
    let acknowledgement = format!(r#"{{"stream":"{STORE}""#);
    let overloaded = format!("{:1$}", r#"{"error":{"code":429}"#, acknowledgement.len());
    link.replace_once(acknowledgement.as_bytes(), overloaded.as_bytes());
    farm.dir.run(&format!("{SUBMIT} --nats {}", link.url())).exits(0);
    assert!(link.has_replaced() && link.count("PUB $O.proofrack_witnesses.C.") >= 2);
    farm.await_cleanup();
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn an_input_that_arrives_damaged_fails_its_digest_and_is_read_again() {
    let farm = TestFarm::start();
    let _idle = farm.idle_node();
    let (id, link) = (farm.detach(""), Link::to(&farm, Duration::ZERO));
    link.replace_once(&farm.message(STORE, &json!({ "seq": 1 }))[100..116], &[0; 16]);
    let _node = TestFarm::launch_node_at(&link.url(), Workdir::new(), "one", &honest("cpu"), "");
    let job = farm.proof_of(&id);
    assert_eq!(tries(&job), ["one", "one"]);
    assert!(job["tries"][0]["problem"].as_str().unwrap().contains("does not have its stored digest"));
}

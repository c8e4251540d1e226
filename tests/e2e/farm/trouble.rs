//! Nodes whose own copy of a key is damaged.

use super::nodes::tries;
use crate::support::{TestFarm, Workdir, ZKEY, eventually, gated, honest, section, wire_offset};
use serde_json::{Value, json};

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_job_outlasts_a_node_that_cannot_read_its_key_and_its_client_is_told_why_it_waits() {
    let farm = TestFarm::start();
    let broken = farm.node("broken", &honest("cpu"), "max_tries = 1");
    broken.dir.edit("c.r1cs", |circuit| circuit.truncate(200));
    let id = farm.detach("");
    let waited = farm.run(&format!("fetch {id} --proof p.json")).exits(3).stderr;
    assert!(
        ["has handed it back: node broken-", "c.r1cs", "it stays queued"]
            .iter()
            .all(|it| waited.contains(it)),
        "{waited}"
    );
    eventually(|| broken.log().matches("was not proved here").count() >= 3);

    let _well = farm.node("well", &honest("cpu"), "max_tries = 1");
    let job = farm.proof_of(&id);
    assert!(tries(&job) == ["broken", "well"], "{job}");
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_job_for_a_key_that_was_overwritten_is_proved_once_the_key_is_put_back() {
    let farm = TestFarm::start();
    let node = farm.node("one", &honest("cpu"), "max_tries = 1");
    node.dir.write("k.params", Workdir::of("dense:6", 2).read("k.params"));
    let id = farm.detach("");
    eventually(|| node.log().matches("was not proved here").count() >= 2);
    node.dir.write("k.params", farm.dir.read("k.params"));
    node.call("POST /v1/reload").is(200);
    assert_eq!(tries(&farm.proof_of(&id)), ["one"]);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_second_node_tells_a_damaged_zkey_from_a_bad_witness() {
    let (farm, files) = (TestFarm::start(), Workdir::with_small_zkey());
    let start = |name: &str, backend: String, zkey: Vec<u8>| {
        let dir = Workdir::new();
        dir.write("z.zkey", zkey);
        let node = farm.launch_node(dir, name, &format!("{backend}\n[keys.z]\nkey = 'z.zkey'"), "");
        farm.await_node(name);
        node
    };
    let submit = || {
        farm.dir.write("z.wtns", files.read("witness.wtns"));
        farm.run("submit --key z --witness z.wtns --detach").exits(0).stdout.trim().to_owned()
    };
    let fetch = |id: &str| -> Value { json!(farm.client().fetch(id).unwrap()) };

    // The points of H change places, so each is still on the curve.
    let mut zkey = files.read(ZKEY);
    let h = section(&zkey, 9);
    zkey[h].rotate_left(64);
    let damaged = start("damaged", honest("cpu"), zkey);
    let well = start("well", gated("main", ""), files.read(ZKEY));
    // While its slots are full, the other node gets the job first.
    let local = [well.hold(), well.hold()];
    let id = submit();
    eventually(|| farm.record(&id)["report"]["tries"][0]["problem"].is_string());
    (0..=local.len()).for_each(|_| well.let_one_through());
    let job = fetch(&id);
    assert!(job["state"] == "done" && tries(&job) == ["damaged", "well"], "{job}");

    drop((damaged, well));
    let _nodes = ["a", "b"].map(|name| start(name, honest("cpu"), files.read(ZKEY)));
    files.edit("witness.wtns", |witness| witness[wire_offset(20)] ^= 1);
    let job = fetch(&submit());
    assert_eq!(job["error"]["kind"], "bad_witness_or_key");
    assert!(matches!(tries(&job)[..], ["a", "b"] | ["b", "a"]), "{job}");
}

//! Who sets a farm's streams.

use crate::support::{TestFarm, eventually, faulty, honest};
use serde_json::{Value, json};

const STREAMS: [&str; 4] =
    ["proofrack_queue", "KV_proofrack_jobs", "OBJ_proofrack_witnesses", "KV_proofrack_nodes"];

const NANOS_PER_MS: u64 = 1_000_000;

fn ack_wait_ms(farm: &TestFarm) -> u64 {
    let consumers = farm.api("CONSUMER.LIST.proofrack_queue", &json!({}));
    consumers["consumers"][0]["config"]["ack_wait"].as_u64().unwrap() / NANOS_PER_MS
}

/// A farm with a result and a queued job, whose streams an operator has tuned. A server before 2.10 ignores
/// `compression`, and async-nats does not know of it. Returns the jobs' ids too.
fn tuned_farm() -> (TestFarm, [String; 2]) {
    let farm = TestFarm::start();
    let low_is_down = "[[routes]]\npriorities = ['low']\nbackends = ['gpu']\n[[routes]]\nbackends = ['cpu']";
    let backends = faulty("gpu", "no-driver", "") + &honest("cpu") + low_is_down;
    let _node = farm.node("first", &backends, "lease_ms = 3000");
    let ids = [farm.detach(""), farm.detach("--priority low")];
    farm.proof_of(&ids[0]);
    for stream in STREAMS {
        farm.edit_stream(stream, json!({ "description": "ours", "max_bytes": 1 << 26, "compression": "s2" }));
    }
    (farm, ids)
}

fn configs(farm: &TestFarm) -> [Value; 4] {
    STREAMS.map(|stream| farm.stream_config(stream))
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_node_whose_config_differs_changes_nothing_says_so_and_goes_by_the_farms_lease() {
    let (farm, ids) = tuned_farm();
    let before = configs(&farm);
    let node = farm.node("second", &honest("cpu"), "lease_ms = 1000\nttl_ms = 1000\nreplicas = 3");
    ids.iter().for_each(|id| drop(farm.proof_of(id)));
    farm.proof_of(&farm.detach(""));
    assert_eq!((configs(&farm), ack_wait_ms(&farm)), (before, 3000));
    let log = node.log();
    assert!(log.contains("lease_ms = 3000, not the config's 1000"), "{log}");
    assert!(log.contains("`proofrack farm configure --lease-ms 1000 --ttl-ms 1000 --replicas 3`"), "{log}");
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn the_command_changes_only_what_it_names_and_deletes_data_only_when_told_to() {
    let (farm, ids) = tuned_farm();
    let _node = farm.node("second", &honest("cpu"), "");
    let mut expected = configs(&farm);
    assert_eq!(
        farm.run("farm configure").exits(0).stdout,
        "lease_ms = 3000\nttl_ms = 86400000\nreplicas = 1\n"
    );
    farm.run("farm configure --lease-ms 999").is_refused("`lease_ms` must be at least 1000");
    // The jobs must be older than the time to live that is asked for.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let shorten = "farm configure --lease-ms 1000 --ttl-ms 1000";
    farm.run(shorten).is_refused("the farm would delete its jobs and results older than 1000 ms");
    assert_eq!(configs(&farm), expected);

    farm.run("farm configure --lease-ms 4000 --ttl-ms 600000").exits(0);
    for (config, ms) in expected.iter_mut().zip([600_000, 600_000, 600_000, 4000]) {
        config["max_age"] = json!(ms * NANOS_PER_MS);
    }
    expected[0]["duplicate_window"] = expected[0]["max_age"].clone();
    assert_eq!(configs(&farm), expected);
    ids.iter().for_each(|id| drop(farm.proof_of(id)));
    // A node that is running takes up the new lease.
    eventually(|| {
        ["low", "normal"]
            .iter()
            .for_each(|it| drop(farm.proof_of(&farm.detach(&format!("--priority {it}")))));
        ack_wait_ms(&farm) == 4000
    });

    farm.run(&format!("{shorten} --allow-data-loss")).exits(0);
    eventually(|| farm.stream("KV_proofrack_jobs")["messages"] == 0);
}

//! A node with a thousand keys, 20 ms from a server that takes only small messages.

use super::link::Link;
use super::queue_cost::busy_ms;
use crate::support::{TestFarm, TestService, Workdir, eventually, honest, submission};
use blstrs::G1Projective;
use group::{Curve, Group};
use proofrack_engine::Priority;
use proofrack_service::{JobState, Submission};
use std::time::{Duration, Instant};

const KEYS: usize = 1000;
const PRIORITIES: [Priority; 4] = [Priority::Low, Priority::Normal, Priority::High, Priority::Urgent];

/// Where the first point of IC lies in a parameter file.
const IC: std::ops::Range<usize> = 868..868 + 96;

const PULL: &str = "CONSUMER.MSG.NEXT";
const HEARTBEAT: &str = "PUB $KV.proofrack_nodes.";

/// All keys but `k` are copies of it with another verifying key, and so another digest.
fn start(nats: &str) -> (TestFarm, Link, TestService) {
    let farm = TestFarm::with(Workdir::new(), "max_payload: 32768");
    let (link, dir) = (Link::to(&farm, Duration::from_millis(20)), Workdir::new());
    let (mut key, mut point, mut config) = (dir.read("k.params"), G1Projective::generator(), honest("cpu"));
    for index in 1..KEYS {
        point += G1Projective::generator();
        key[IC].copy_from_slice(&point.to_affine().to_uncompressed());
        dir.write(&format!("{index}.params"), &key);
        config += &format!("[keys.k{index}]\nkey = '{index}.params'\nr1cs = 'c.r1cs'\n");
    }
    let node = TestFarm::launch_node_at(&link.url(), dir, "far", &config, nats);
    farm.await_node("far");
    (farm, link, node)
}

/// How long a job of each priority takes, from its submission to its proof.
fn prove_at_each_priority(farm: &TestFarm) -> [Duration; 4] {
    let (client, witness) = (farm.client(), farm.dir.witness().to_message());
    PRIORITIES.map(|priority| {
        let start = Instant::now();
        let job = client.submit(&Submission { priority, ..submission() }, None, &witness, None, true);
        assert_eq!(job.unwrap().state, JobState::Done);
        start.elapsed()
    })
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_node_pulls_only_from_lanes_that_hold_jobs_and_sends_its_keys_only_when_they_change() {
    let (farm, link, _node) = start("lease_ms = 4000");
    let status = farm.run("status --json").exits(0).json();
    assert_eq!(status["nodes"][0]["keys"].as_array().unwrap().len(), KEYS);
    assert!(farm.run("submit --key x --witness w.wtns --detach").exits(3).stderr.contains("and 980 more"));

    eventually(|| farm.run("status --json").json()["nodes"][0]["keys"][0]["pulled"][0] == "urgent");
    assert_eq!(link.count(PULL), 0);
    link.take_sent();
    eventually(|| link.count(HEARTBEAT) >= 3);
    let idle = link.take_sent();
    assert!(!idle.contains(PULL) && !idle.contains("proofrack_keys"), "{idle}");
    assert!(idle.len() < 4096 * idle.matches(HEARTBEAT).count(), "{idle}");

    prove_at_each_priority(&farm);
    assert_eq!(farm.stream("proofrack_queue")["consumer_count"], PRIORITIES.len());
    assert!(link.count(PULL) < 100);
}

#[test]
#[cfg_attr(not(all(slow_tests, has_nats)), ignore = "a slow benchmark, which needs nats-server")]
fn every_priority_is_proved_within_a_second_and_an_idle_node_takes_next_to_nothing() {
    const IDLE: Duration = Duration::from_secs(15);
    let (farm, _link, node) = start("lease_ms = 15000");
    let times = prove_at_each_priority(&farm);
    farm.await_cleanup();
    let processes = [node.process.id(), farm.server.id()];
    let before = processes.map(busy_ms);
    std::thread::sleep(IDLE);
    let [node, server] =
        [0, 1].map(|it| (busy_ms(processes[it]) - before[it]) / IDLE.as_millis() as f64 * 100.0);
    println!("from low to urgent: {times:.0?}; idle: node {node:.2}% and server {server:.2}% of a core");
    assert!(times.iter().all(|time| *time < Duration::from_secs(1)) && node < 3.0);
}

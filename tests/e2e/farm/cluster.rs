//! A cluster of three servers, one of which goes silent.

use crate::support::{TestFarm, Workdir, assert_proves, eventually, honest, signal, submission};
use rustix::process::Signal;
use serde_json::json;
use std::net::TcpListener;
use std::time::{Duration, Instant};

/// Each server is a [`TestFarm`] of its own, and all are ways into the same farm.
fn cluster() -> [TestFarm; 3] {
    let ports = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = ports.map(|listener| listener.local_addr().unwrap());
    let routes = addresses.map(|address| format!("\"nats://{address}\"")).join(", ");
    addresses.map(|address| {
        let cluster = format!("cluster {{ name: test, listen: \"{address}\", routes: [{routes}] }}");
        TestFarm::with(Workdir::new(), &format!("server_name: s{}\n{cluster}", address.port()))
    })
}

/// Freezes the server of a node and a client. Returns how long the node took to reach another server, and how long
/// the client took to get a proof.
fn freeze_a_server(lease_ms: u32) -> [Duration; 2] {
    let [frozen, other, third] = cluster();
    eventually(|| {
        let peers =
            |server: &TestFarm| server.monitor("jsz")["meta_cluster"]["replicas"].as_array().map(Vec::len);
        [&frozen, &other, &third].map(peers).contains(&Some(2))
    });
    let _node = frozen.node("one", &honest("cpu"), &format!("lease_ms = {lease_ms}"));
    assert_eq!(other.run("farm configure --json").exits(0).json()["replicas"], 3);
    let (client, witness) = (frozen.client(), frozen.dir.witness());
    let prove = || {
        let job = client.submit(&submission(), None, &witness.to_message(), None, true).unwrap();
        assert_proves(&frozen.dir, &json!(job), &witness);
    };
    prove();

    assert!(signal(frozen.server.id().into(), Signal::STOP));
    let start = Instant::now();
    std::thread::scope(|scope| {
        let proved = scope.spawn(|| {
            prove();
            start.elapsed()
        });
        // Only a node listens for wakeups. With the library's own timers it would move after three minutes.
        let has_the_node =
            |server: &TestFarm| server.monitor("connz?subs=1").to_string().contains("proofrack.bell");
        eventually(|| has_the_node(&other) || has_the_node(&third));
        [start.elapsed(), proved.join().unwrap()]
    })
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_node_and_a_client_leave_a_silent_server_and_the_job_is_proved() {
    freeze_a_server(5000);
}

#[test]
#[cfg_attr(not(all(slow_tests, has_nats)), ignore = "a slow benchmark, which needs nats-server")]
fn a_node_leaves_a_silent_server_within_a_lease() {
    let [moved, proved] = freeze_a_server(15_000);
    println!("after the freeze: the node moved in {moved:.1?}, and the client had a proof in {proved:.1?}");
    assert!(moved < Duration::from_secs(15));
}

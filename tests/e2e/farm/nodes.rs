//! Nodes that share a queue.

use crate::support::{
    KEY, TestFarm, TestService, VERIFY, Workdir, assert_proves, built, eventually, execute, faulty, gated,
    honest, program, submission, wire_offset,
};
use proofrack_circuits::Workload;
use proofrack_formats::Witness;
use proofrack_groth16::CurveKind;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

pub const SUBMIT: &str = "submit --key k --witness w.wtns --proof p.json --public j.json";

fn running(node: &TestService) -> Value {
    node.get("/v1/jobs")["queue"]["running"].take()
}

/// The nodes that tried a job, without the part of each name that is drawn at random.
pub fn tries(job: &Value) -> Vec<&str> {
    job["tries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["node"].as_str().unwrap().split('-').next().unwrap())
        .collect()
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn three_nodes_survive_a_killed_node_a_restarted_server_and_a_client_that_goes_away() {
    let mut farm = TestFarm::start();
    let doomed = farm.node("doomed", &gated("main", ""), "");
    let mut leaver = farm
        .dir
        .command(&built("proofrack"), &format!("{SUBMIT} --idempotency-key left --nats {}", farm.url()));
    let (mut leaver, stranded) = (leaver.stdout(Stdio::null()).spawn().unwrap(), farm.detach(""));
    eventually(|| running(&doomed) == 2);
    let _ = (leaver.kill(), leaver.wait());
    let _nodes = [
        farm.node("a", &honest("cpu"), ""),
        farm.node("b", &(faulty("liar", "wrong-proof", "options.every = 3") + &honest("cpu")), ""),
    ];

    let (clients, done, allowed) =
        ([(); 4].map(|()| farm.client()), AtomicUsize::new(0), AtomicUsize::new(10));
    let jobs: Vec<_> = std::thread::scope(|scope| {
        let work = |(index, client): (u64, proofrack_service::FarmClient)| {
            let (done, allowed) = (&done, &allowed);
            let job = move |number: u64| {
                let packed = "dense:6".parse::<Workload>().unwrap().with_seed(100 * index + number).witness();
                let witness = Witness::copy_of("w", CurveKind::Bls12_381, packed.view()).unwrap();
                eventually(|| (number as usize) < allowed.load(SeqCst));
                let job =
                    json!(client.submit(&submission(), None, &witness.to_message(), None, true).unwrap());
                done.fetch_add(1, SeqCst);
                (job, witness)
            };
            scope.spawn(move || Vec::from_iter((0..15).map(job)))
        };
        let clients: Vec<_> = (0..).zip(clients).map(work).collect();
        eventually(|| done.load(SeqCst) >= 8);
        doomed.signal(Signal::KILL);
        eventually(|| done.load(SeqCst) >= 20);
        farm.kill_server();
        allowed.store(15, SeqCst);
        farm.restart_server();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let client = farm.client();
    for (job, witness) in &jobs {
        assert_proves(&farm.dir, job, witness);
        assert_eq!(json!(client.fetch(job["id"].as_str().unwrap()).unwrap())["proof"], job["proof"]);
    }
    for id in [stranded, farm.detach("--idempotency-key left")] {
        assert!(matches!(tries(&farm.proof_of(&id))[..], ["doomed", .., "a" | "b"]));
    }
    // A server that was killed may keep messages that had been acknowledged, but never delivers them.
    eventually(|| client.status().unwrap()["queue"] == json!({ "queued": 0, "running": 0, "lanes": [] }));
    assert_eq!(farm.stream("KV_proofrack_jobs")["messages"], jobs.len() + 2);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_job_is_proved_once_however_often_it_is_submitted_and_its_witness_is_deleted() {
    let farm = TestFarm::start();
    assert!(farm.run(SUBMIT).exits(3).stderr.contains("no node has joined the farm"));
    let node = farm.node("one", &honest("cpu"), "");
    assert!(farm.run(SUBMIT).exits(0).stdout.starts_with("proved by cpu on one-"));
    farm.dir.run(VERIFY).exits(0);

    let twins = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| farm.detach("--idempotency-key a"))).map(|id| id.join().unwrap())
    });
    let fetched = farm.run(&format!("fetch {} --proof p.json --json", twins[0])).exits(0).json();
    assert_eq!(
        twins.map(|id| farm.proof_of(&id)["proof"].take()),
        [(); 3].map(|()| fetched["proof"].clone())
    );
    assert_eq!(
        farm.run(&format!("{SUBMIT} --idempotency-key a --json")).exits(0).json()["proof"],
        fetched["proof"]
    );
    farm.run(&format!("{SUBMIT} --idempotency-key a --priority low"))
        .is_refused("the idempotency key was used");
    farm.run(&format!("fetch {} --proof p.json", "0".repeat(32))).is_refused("there is no such job");
    farm.run("fetch > --proof p.json").is_refused("\">\" is not a job's id");
    farm.await_cleanup();
    assert_eq!(node.get("/v1/jobs")["jobs"].as_array().unwrap().len(), 2);

    let status = farm.run("status").exits(0).stdout;
    assert!(
        ["node one-", "cpu (cpu 0.", "keys      k (", "queue: 0 running, 0 queued"]
            .iter()
            .all(|it| status.contains(it)),
        "{status}"
    );
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_node_takes_only_what_it_has_room_for_urgent_first_and_keeps_its_leases() {
    let farm = TestFarm::start();
    let mut node = farm.node("slow", &gated("main", ""), "");
    let held = [farm.detach(""), farm.detach("")];
    eventually(|| running(&node) == 2);
    let queued = ["low", "urgent", "normal"].map(|priority| farm.detach(&format!("--priority {priority}")));
    assert!(farm.run("status").stdout.contains("queue: 2 running, 3 queued"));
    assert_eq!(
        farm.run(&format!("{SUBMIT} --priority low --deadline-ms 50 --json")).exits(3).json()["error"]["kind"],
        "deadline_passed"
    );
    for next in [1, 2, 0] {
        node.let_one_through();
        eventually(|| node.call(&format!("GET /v1/jobs/{}", queued[next])).status == 200);
    }
    // Another node would take over any job whose lease ran out meanwhile.
    let _other = farm.node("other", &honest("cpu"), "");
    std::thread::sleep(std::time::Duration::from_millis(3500));
    node.signal(Signal::TERM);
    (0..2).for_each(|_| node.let_one_through());
    assert!(node.process.wait().unwrap().success());
    assert!(held.iter().chain(&queued).all(|id| tries(&farm.proof_of(id)) == ["slow"]));
    assert_eq!(farm.run("status --json").json()["nodes"].as_array().unwrap().len(), 1);
    farm.await_cleanup();
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_bad_witness_fails_once_and_a_sick_node_hands_its_job_to_another() {
    let farm = TestFarm::start();
    let sick = farm.node("sick", &faulty("main", "out-of-memory", ""), "max_tries = 2");
    let failure = farm.run(SUBMIT).exits(3).stderr;
    assert!(
        failure.contains("given up after 2 tries: node sick-") && failure.contains("the device is full"),
        "{failure}"
    );

    let well = farm.node("well", &gated("main", ""), "");
    let local = [well.hold(), well.hold()];
    let id = farm.detach("");
    eventually(|| sick.call(&format!("GET /v1/jobs/{id}")).status == 200);
    (0..=local.len()).for_each(|_| well.let_one_through());
    assert_eq!(tries(&farm.proof_of(&id)), ["sick", "well"]);

    drop(sick);
    farm.dir.edit("w.wtns", |witness| witness[wire_offset(20)] ^= 1);
    let id = farm.detach("");
    well.let_one_through();
    let job = json!(farm.client().fetch(&id).unwrap());
    assert!(job["error"]["kind"] == "unsatisfied_witness" && tries(&job) == ["well"], "{job}");
    farm.await_cleanup();
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_job_that_kills_nodes_is_given_up_with_their_names() {
    let farm = TestFarm::start();
    let rules = "max_tries = 2\nlease_ms = 1000";
    let start = |name| {
        farm.launch_node(Workdir::new(), name, &faulty("main", "segfault", "isolation = 'none'"), rules)
    };
    let mut first = start("first");
    farm.await_node("first");
    let id = farm.detach("");
    assert!(!first.process.wait().unwrap().success() && !start("second").process.wait().unwrap().success());
    let survivor = start("third");
    let failure = farm.run(&format!("fetch {id} --proof p.json")).exits(3).stderr;
    assert!(
        ["after 2 tries: node first-", "; node second-", "it died"].iter().all(|it| failure.contains(it)),
        "{failure}"
    );
    farm.await_cleanup();
    survivor.call("GET /healthz").is(200);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn keys_are_told_apart_by_content_and_a_reload_changes_what_a_node_takes() {
    let farm = TestFarm::start();
    let stranger = farm.launch_node(Workdir::of("dense:6", 2), "stranger", &honest("cpu"), "");
    farm.await_node("stranger");
    farm.dir.write("mine.toml", KEY.replace("keys.k", "keys.mine"));
    let mine = || farm.run("submit --config mine.toml --key mine --witness w.wtns --proof p.json --json");
    assert!(mine().exits(3).stderr.contains("no node has the key mine ("));
    assert!(
        farm.run(&SUBMIT.replace("key k", "key x"))
            .exits(3)
            .stderr
            .contains("no node has a key named \"x\"; they have: k (")
    );

    let friend = farm.node("friend", &honest("cpu"), "");
    farm.run(SUBMIT).is_refused("the nodes have different keys named \"k\"");
    assert!((0..3).all(|_| tries(&mine().exits(0).json()) == ["friend"]));

    drop(friend);
    stranger.dir.write("k.params", farm.dir.read("k.params"));
    stranger.call("POST /v1/reload").is(200);
    eventually(|| mine().code == Some(0));
    let job = mine().exits(0).json();
    assert_proves(&farm.dir, &job, &farm.dir.witness());
    assert_eq!(tries(&job), ["stranger"]);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_witness_larger_than_the_servers_messages_arrives_and_results_expire() {
    let farm = TestFarm::with(Workdir::of("dense:10", 1), "max_payload: 8192");
    assert!(farm.dir.witness().to_message().len() > 3 * 8192);
    let _node = farm.launch_node(Workdir::of("dense:10", 1), "one", &honest("cpu"), "ttl_ms = 5000");
    farm.await_node("one");
    let job = farm.run(&format!("{SUBMIT} --json")).exits(0).json();
    farm.dir.run(VERIFY).exits(0);
    eventually(|| farm.stream("KV_proofrack_jobs")["messages"] == 0);
    farm.run(&format!("fetch {} --proof p.json", job["id"].as_str().unwrap()))
        .is_refused("there is no such job");
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_node_serves_locally_while_nats_is_away_and_joins_when_it_comes_even_with_nothing_stored() {
    let mut farm = TestFarm::start();
    farm.kill_server();
    let node = farm.launch_node(Workdir::new(), "early", &honest("cpu"), "").settled();
    node.prove("");
    assert!(farm.run("status").exits(3).stderr.contains("cannot connect to NATS"));
    for _ in 0..2 {
        farm.restart_server();
        farm.await_node("early");
        farm.run(SUBMIT).exits(0);
        farm.kill_server();
        std::fs::remove_dir_all(farm.dir.path("store")).unwrap();
    }
}

#[test]
#[cfg_attr(not(all(has_nats, has_openssl)), ignore = "it needs nats-server and openssl")]
fn a_password_and_certificates_come_from_the_config() {
    let dir = Workdir::new();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let leaf =
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for rest in [
        "-subj /CN=ca -out ca.pem -keyout ca.key".into(),
        format!("-subj /CN=peer -out peer.pem -keyout peer.key {leaf}"),
    ] {
        execute(
            Command::new(program("openssl"))
                .args(format!("{new} {rest}").split(' '))
                .current_dir(dir.path("")),
        )
        .exits(0);
    }
    let tls = "tls { cert_file: peer.pem, key_file: peer.key, ca_file: ca.pem, verify: true }";
    let farm =
        TestFarm::with(dir, &format!("{tls}\nauthorization {{ user: prover, password: \"open sesame\" }}"));
    let files = [
        ("ca_file", "ca.pem"),
        ("cert_file", "peer.pem"),
        ("key_file", "peer.key"),
        ("password_file", "password"),
    ];
    let table =
        files.map(|(key, file)| format!("{key} = {:?}\n", farm.dir.path(file))).concat() + "user = 'prover'";
    farm.dir.write("password", "open sesame\r\n");
    let node = farm.launch_node(Workdir::new(), "one", &honest("cpu"), &table);

    farm.dir.write("client.toml", format!("[nats]\nurl = '{}'\n{table}", farm.url()));
    let submit = || farm.dir.run(&format!("{SUBMIT} --config client.toml"));
    eventually(|| submit().code == Some(0));
    assert!(farm.run("status").exits(3).stderr.contains("cannot connect") && !node.log().contains("sesame"));
    farm.dir.write("password", "wrong");
    assert!(submit().exits(3).stderr.contains("authorization"));
    farm.dir
        .run(&format!("status --nats {}", farm.url().replace("//", "//a:b@")))
        .is_refused("credentials go in the config");
}

//! The farm's secret, and what NATS holds without it.

use super::nodes::{SUBMIT, tries};
use crate::support::{TestFarm, TestService, Workdir, built, eventually, execute, honest, wire_offset};
use serde_json::json;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const OTHER_SECRET: &str = "a secret of another farm, which is long enough\n";

/// The contents of all files under a folder.
fn read_all(path: &Path) -> Vec<u8> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| read_all(&entry.path())).collect(),
        Err(_) => fs::read(path).unwrap_or_default(),
    }
}

fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle)
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn the_servers_files_hold_no_witness_no_secret_and_no_plain_hash_of_an_idempotency_key() {
    let farm = TestFarm::start();
    let _idle = farm.idle_node();
    let id = farm.detach("--idempotency-key abc");
    let record = farm.record(&id);
    let input = record["witness"].as_str().unwrap();
    eventually(|| contains(&read_all(&farm.dir.path("store")), format!(r#""nuid":"{input}""#).as_bytes()));

    let (stored, witness) = (read_all(&farm.dir.path("store")), farm.dir.read("w.wtns"));
    let packed = farm.dir.witness().to_message();
    let wide_wires = witness[wire_offset(0)..].chunks(32).filter(|wire| wire[31] != 0);
    assert!(wide_wires.clone().count() > 20);
    assert!(wide_wires.into_iter().all(|wire| contains(&packed, wire) && !contains(&stored, wire)));
    assert!(!contains(&stored, fs::read(TestFarm::secret_file()).unwrap().trim_ascii()));
    // This is how SHA-256("abc") begins.
    assert!(record["version"] == 2 && !contains(&stored, b"ba7816bf8f01cfea"));

    let _node = farm.node("one", &honest("cpu"), "");
    farm.proof_of(&id);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn nodes_that_start_at_once_make_one_private_secret_and_need_no_home_folder() {
    let farm = TestFarm::start();
    let state = farm.dir.path("state");
    let start = |name: &str| {
        let config = format!("{}\n[nats]\nnode = '{name}'\nurl = '{}'", honest("cpu"), farm.url());
        TestService::launch(Workdir::new(), &config, |command| {
            command
                .args(["--listen", "127.0.0.1:0"])
                .env("HOME", "/nonexistent")
                .env("XDG_STATE_HOME", &state)
        })
    };
    let _nodes = std::thread::scope(|scope| {
        ["a", "b"].map(|name| scope.spawn(move || start(name))).map(|node| node.join().unwrap())
    });
    ["a", "b"].into_iter().for_each(|name| farm.await_node(name));
    let secret = state.join("proofrack/proofrack.secret");
    assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let submit = |state: &Path| {
        let mut command = farm.dir.command(&built("proofrack"), &format!("{SUBMIT} --nats {}", farm.url()));
        execute(command.env("XDG_STATE_HOME", state))
    };
    submit(&state).exits(0);
    let elsewhere = farm.dir.path("elsewhere");
    let missing = elsewhere.join("proofrack/proofrack.secret");
    submit(&elsewhere).is_refused(&format!(
        "{}: the farm's secret is not here: copy {} from the host",
        missing.display(),
        secret.display()
    ));
    assert!(!elsewhere.exists());
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_node_or_client_with_another_secret_is_told_what_to_copy_and_touches_no_job() {
    let farm = TestFarm::start();
    let _idle = farm.idle_node();
    let id = farm.detach("");
    let advice =
        format!("this is not the farm's secret: copy {} from the host", TestFarm::secret_file().display());

    farm.dir.write("other.secret", OTHER_SECRET);
    farm.dir.write("client.toml", "[nats]\nsecret_file = 'other.secret'");
    assert!(farm.run(&format!("{SUBMIT} --config client.toml")).exits(2).stderr.contains(&advice));
    assert_eq!(farm.stream("KV_proofrack_jobs")["messages"], 1);

    let dir = Workdir::new();
    dir.write("s", OTHER_SECRET);
    let node = farm.launch_node(dir, "stranger", &honest("cpu"), "secret_file = 's'").settled();
    eventually(|| node.log().contains(&advice));
    node.prove("");
    assert!(farm.record(&id)["report"]["tries"].is_null() && !farm.run("status").stdout.contains("stranger"));

    fs::copy(TestFarm::secret_file(), node.dir.path("s")).unwrap();
    assert_eq!(tries(&farm.proof_of(&id)), ["stranger"]);
    farm.run(&format!("fetch {id} --proof p.json --config client.toml")).exits(0);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn a_secret_is_replaced_only_on_purpose_and_then_the_old_one_is_refused() {
    let farm = TestFarm::start();
    let idle = farm.idle_node();
    let id = farm.detach("");
    let table = format!("secret_file = {:?}", farm.dir.path("new.secret"));
    farm.dir.write("new.toml", format!("[nats]\n{table}"));
    let replace = "farm configure --replace-secret --config new.toml";
    farm.run(replace).is_refused("a new secret would fail the jobs in the queue, which has 1");
    farm.run(&format!("{replace} --allow-data-loss")).exits(0);
    eventually(|| idle.log().contains("new.secret from the host"));

    let _node = farm.node("new", &honest("cpu"), &table);
    farm.run(&format!("fetch {id} --proof p.json")).is_refused("its input was encrypted with a secret that");
    assert!(farm.run(SUBMIT).exits(2).stderr.contains("this is not the farm's secret"));
    farm.run(&format!("{SUBMIT} --config new.toml")).exits(0);
}

#[test]
#[cfg_attr(not(has_nats), ignore = "it needs nats-server")]
fn an_input_that_is_moved_to_another_job_is_not_proved() {
    let farm = TestFarm::start();
    let _idle = farm.idle_node();
    let ids = [farm.detach(""), farm.detach("")];
    let records = ids.each_ref().map(|id| farm.record(id));
    for (index, id) in ids.iter().enumerate() {
        let mut record = records[index].clone();
        record["witness"] = records[1 - index]["witness"].clone();
        farm.request(&format!("$KV.proofrack_jobs.{id}"), record.to_string().as_bytes());
    }
    let _node = farm.node("one", &honest("cpu"), "max_tries = 1");
    for id in ids {
        let job = json!(farm.client().fetch(&id).unwrap());
        assert!(job["error"]["message"].as_str().unwrap().contains("not the one that its client encrypted"));
    }
}

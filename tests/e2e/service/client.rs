//! The commands that talk to a service.

use crate::support::{KEY, TestService, VERIFY, Workdir, faulty, honest, wire_offset};
use rustix::process::Signal;
use std::os::unix::fs::PermissionsExt;

const SUBMIT: &str = "submit --key k --witness w.wtns";

#[test]
fn submit_and_fetch_write_what_prove_would() {
    let service = TestService::start(&(faulty("gpu", "no-driver", "") + &honest("cpu")));
    let run = service.run(&format!("{SUBMIT} --proof p.json --public j.json --priority urgent")).exits(0);
    assert!(
        run.stdout.starts_with("passed over gpu: there is no driver") && run.stdout.contains("proved by cpu")
    );
    service.dir.run(VERIFY).exits(0);

    let [id, again] =
        [(); 2].map(|()| service.run(&format!("{SUBMIT} --detach --idempotency-key a")).exits(0).stdout);
    assert_eq!(id, again);
    assert_eq!(service.run(&format!("fetch {id} --proof p.bin --json")).exits(0).json()["id"], id.trim());
    assert_eq!(service.dir.read("p.bin").len(), 192);
    service.dir.run(&VERIFY.replace("p.json", "p.bin")).exits(0);
}

#[test]
fn each_failure_has_the_exit_code_that_it_has_in_prove() {
    let service = TestService::start(&(honest("cpu") + &faulty("gpu", "no-driver", "")));
    let submit = |more: &str| service.run(&format!("{SUBMIT} --proof p.json {more}"));
    assert!(submit("--backend gpu").exits(3).stderr.contains("\n  gpu: there is no driver"));
    assert_eq!(submit("--deadline-ms 0 --json").exits(3).json()["error"]["kind"], "deadline_passed");
    submit("--backend tpu").is_refused("no backend is named");
    submit("--public w.wtns").is_refused("w.wtns: this output would overwrite");
    service.run("fetch ../keys --proof p.json").is_refused("there is no such");
    service.dir.edit("w.wtns", |witness| witness[wire_offset(20)] ^= 1);
    assert!(submit("--json").exits(1).json()["error"]["constraint"].is_u64());
    assert!(!service.dir.path("p.json").exists());
    let absent = service.dir.run("status --server unix:absent").exits(3);
    assert!(absent.stderr.starts_with("error: no answer from a service at unix:absent"), "{absent:#?}");
}

#[test]
fn the_config_leads_the_client_to_a_unix_socket_that_a_killed_service_may_have_left() {
    let (dir, config) =
        (Workdir::new(), |more| format!("{}{more}\n[service]\nlisten = 'unix:s'", honest("cpu")));
    drop(std::os::unix::net::UnixListener::bind(dir.path("s")).unwrap());
    let mut service = TestService::launch(dir, &config(""), |command| command);
    let run = |command: &str| service.dir.run(&format!("{command} --config config.toml"));
    assert_eq!(service.dir.path("s").metadata().unwrap().permissions().mode() & 0o777, 0o660);
    assert!(run("serve").exits(2).stderr.contains("in use"));
    run(&format!("{SUBMIT} --proof p.json")).exits(0);

    service.dir.write("config.toml", format!("{}\n{}", config("threads = 1"), KEY));
    assert_eq!(run("reload").exits(0).stdout, "cpu: swapped\n");
    let status = run("status").exits(0).stdout;
    for words in
        ["backend cpu: ready, cpu 0.", "worker 0: ready, pid ", "on bls12-381, in cpu/0", "queue: 0 running"]
    {
        assert!(status.contains(words), "{status}");
    }
    service.signal(Signal::INT);
    assert!(service.process.wait().unwrap().success() && !service.dir.path("s").exists());
}

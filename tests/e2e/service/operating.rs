//! What an operator sees: health, labels, stages, the log and the metrics.

use crate::support::{KEY, TestService, Workdir, built, eventually, faulty, gated, honest};
use serde_json::json;

const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];

#[test]
fn a_running_job_shows_its_label_its_stage_and_its_age() {
    let service = TestService::start(&gated("main", ""));
    let path = service.submit("&label=block+7%0A%1B%5B31m");
    eventually(|| service.get(&path)["stage"] == "proving");
    let (job, status) = (service.get(&path), service.run("status").exits(0).stdout);
    assert!(job["label"] == "block 7  [31m" && job["elapsed_ms"].is_f64(), "{job}");
    assert!(status.contains("(block 7  [31m) for k: proving, on main, "), "{status}");
    service.let_one_through();
    let job = service.proof_of(&path);
    assert_eq!([job.get("stage"), job.get("elapsed_ms")], [None; 2]);
    let metrics = service.call("GET /metrics").text;
    assert!(
        metrics.contains("proofrack_phase_seconds_count{backend=\"main\",phase=\"prove\"} 1"),
        "{metrics}"
    );
}

#[test]
fn the_default_log_has_a_line_for_each_job_that_ends_or_is_refused_and_for_each_swap() {
    let (dir, config) = (Workdir::new(), |more| [honest("idle"), honest("cpu")].concat() + more);
    dir.write("config.toml", config("") + KEY);
    let mut serve = dir.command(&built("proofrack"), "serve --config config.toml");
    let service = TestService::spawn(dir, serve.args(LISTEN)).settled();
    let logged = |count| eventually(|| service.log().lines().count() == count);
    service.run("submit --key k --witness w.wtns --proof p.json --label rent --backend cpu").exits(0);
    logged(1);
    service.post("&deadline_ms=0&wait=true", &[]).is(200);
    logged(2);
    service.post("&backend=tpu", &[]).is(400);
    service.call("GET /v1/jobs/absent").is(404);
    service.reload(&config("threads = 1")).is(200);
    let expected = [
        ["info: job ", " (rent) for k: done after ", " s on cpu"],
        ["warning: job ", " for k: failed after ", " s: the job's deadline passed"],
        ["warning: refused POST /v1/jobs?key=k&backend=tpu", "no backend is named", "idle, cpu"],
        ["info: reload", "backend cpu", "was swapped"],
    ];
    let log = service.log();
    assert_eq!(log.lines().count(), expected.len(), "{log}");
    for (line, [start, middle, end]) in log.lines().zip(expected) {
        assert!(line.starts_with(start) && line.contains(middle) && line.ends_with(end), "{line}");
    }
}

#[test]
fn health_and_a_metric_say_while_the_first_backend_of_a_route_is_unusable() {
    let dir = Workdir::new();
    dir.write("busy", "");
    let gpu = faulty("gpu", "no-driver-while-the-file-exists", "options.path = 'busy'");
    let config = [faulty("last", "no-driver", ""), honest("cpu"), gpu].concat();
    let config = config + "[[routes]]\nbackends = ['gpu', 'cpu', 'last']";
    let service = TestService::launch(dir, &config, |command| command.args(LISTEN)).settled();
    let gauge = |value| {
        service.call("GET /metrics").text.contains(&format!("route_degraded{{backend=\"gpu\"}} {value}"))
    };
    let warning = "backend gpu is first on a route, and is unusable";
    assert_eq!(service.get("/healthz")["warnings"], json!([warning]));
    assert!(gauge(1) && service.run("status").exits(0).stdout.contains(warning));
    std::fs::remove_file(service.dir.path("busy")).unwrap();
    eventually(|| service.get("/healthz")["warnings"] == json!([]) && gauge(0));
}

#[test]
fn the_service_says_at_its_start_which_keys_to_preload_cannot_fit() {
    let start = |room: u32| {
        let backends = faulty("gpu", "", &format!("options.room = {room}")) + &honest("cpu");
        let other = KEY.replace("keys.k", "keys.other");
        let service = TestService::start(&format!("{backends}{other}[service]\npreload = ['k', 'other']"));
        eventually(|| service.call("GET /healthz").status == 200);
        (service.log(), service.get("/healthz")["warnings"].take())
    };
    let (log, warnings) = start(0);
    let reason = log.lines().find(|line| line.starts_with("warning: key k was not preloaded in backend gpu"));
    assert!(reason.is_some_and(|line| line.ends_with("it cannot fit: the device is full")), "{log}");
    assert!(warnings[0].as_str().unwrap().contains("could not preload the key k"), "{warnings}");
    let (log, warnings) = start(1);
    assert!(log.contains("key k cannot fit beside other in backend gpu") && warnings == json!([]), "{log}");
}

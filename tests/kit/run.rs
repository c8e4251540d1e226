//! Where things are, and how to run them.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Something that `make test` builds.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    let cure = "run `make test`, or `cargo build --workspace` and then that with `--examples`";
    assert!(path.exists(), "{} is missing: {cure}", path.display());
    path
}

pub fn proofrack() -> Command {
    let mut command = Command::new(built("proofrack"));
    command.env_remove("RUST_LOG").env_remove("CUDA_VISIBLE_DEVICES").env_remove("LD_LIBRARY_PATH");
    command
}

pub fn conform(library: &Path, arguments: &str) -> Command {
    let mut command = proofrack();
    command.arg("conform").arg(library).args(arguments.split_whitespace());
    command
}

/// Standard output and standard error.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(status.code(), Some(code), "{command:?}\n{stdout}\n{stderr}");
    (stdout, stderr)
}

#[track_caller]
pub fn json(code: i32, command: &mut Command) -> Value {
    serde_json::from_str(&exits(code, command.arg("--json")).0).unwrap()
}

/// The names of a report's cases that have a status.
pub fn cases<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let all = report["cases"].as_array().unwrap().iter();
    all.filter(|case| case["status"] == status).map(|case| case["name"].as_str().unwrap()).collect()
}

/// Requires a pass with no key refused, and with only these checks skipped.
#[track_caller]
pub fn assert_certified(command: &mut Command, skipped: &[&str]) -> Value {
    let report = json(0, command);
    let check = |name: &str| name.rsplit('/').next().unwrap().to_owned();
    assert_eq!(cases(&report, "skipped").into_iter().map(check).collect::<Vec<_>>(), skipped);
    assert!(report["cases"].as_array().unwrap().iter().all(|case| case["refusals"] == serde_json::json!([])));
    assert!(report["passed"] == true && cases(&report, "passed").len() > 20, "{report}");
    report
}

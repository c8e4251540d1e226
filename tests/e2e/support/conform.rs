//! Running `proofrack conform`, and reading its report.

use super::{execute_json, proofrack};
use serde_json::Value;
use std::path::Path;
use std::process::Command;

/// The checks of extensions that the CPU plugin may not use. The tests of backends hold the CUDA plugin to them.
const CUDA_ONLY: [&str; 2] = ["encoded-points", "preemption"];

pub fn conform(library: &Path, arguments: &str) -> Command {
    let mut command = proofrack("conform");
    command.arg(library).args(arguments.split_whitespace()).env_remove("CUDA_VISIBLE_DEVICES");
    command
}

/// The names of a report's cases that have a status.
pub fn cases<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let all = report["cases"].as_array().unwrap().iter();
    all.filter(|case| case["status"] == status).map(|case| case["name"].as_str().unwrap()).collect()
}

/// Requires a pass with no key refused, and with only these checks skipped.
#[track_caller]
pub fn assert_certified(command: &mut Command, skipped: &[&str]) -> Value {
    let report = execute_json(0, command);
    let check = |name: &str| name.rsplit('/').next().unwrap().to_owned();
    let found =
        cases(&report, "skipped").into_iter().map(check).filter(|name| !CUDA_ONLY.contains(&name.as_str()));
    assert_eq!(found.collect::<Vec<_>>(), skipped);
    assert!(report["cases"].as_array().unwrap().iter().all(|case| case["refusals"] == serde_json::json!([])));
    assert!(report["passed"] == true && cases(&report, "passed").len() > 20, "{report}");
    report
}

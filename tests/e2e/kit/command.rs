//! `proofrack conform` on the stock plugins, and on what is no plugin.

use crate::support::{
    CommandOutput, assert_certified, built, cases, conform, execute, execute_json, proofrack, repository,
};
use std::process::Stdio;

/// What the stock plugins skip, on each curve: only a key that streams takes batches.
const NO_BATCHES: [&str; 2] = ["batches"; 2];

#[test]
fn the_cpu_plugin_passes_on_both_curves() {
    let report = assert_certified(
        &mut conform(&built("libproofrack_cpu.so"), "--quick --max-log-domain 8"),
        &NO_BATCHES,
    );
    let passed = cases(&report, "passed");
    assert!(passed.contains(&"bls12-381/infinity") && passed.contains(&"bn254/coset-lagrange"));
    let speed = &report["cases"].as_array().unwrap().last().unwrap()["speed"];
    assert!(speed["log_domain"] == 8 && speed["plugin_ms"].is_f64() && speed["cpu_ms"].is_f64(), "{speed}");
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow")]
fn it_passes_a_full_run() {
    assert_certified(&mut conform(&built("libproofrack_cpu.so"), "--max-log-domain 15"), &NO_BATCHES);
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow")]
fn the_cuda_plugin_passes_on_the_emulated_driver() {
    let mut command = conform(&built("libproofrack_cuda.so"), "--quick --device 0 --timeout-ms 600000");
    assert_certified(command.env("LD_LIBRARY_PATH", proofrack_emulator::folder()), &NO_BATCHES);
}

#[test]
fn the_report_ends_with_the_speed_beside_the_cpu_backends() {
    let report =
        execute(&mut conform(&built("libproofrack_cpu.so"), "--case bn254/speed --max-log-domain 4"))
            .exits(0)
            .stdout;
    let last = report.lines().last().unwrap();
    assert!(last.starts_with("bn254/speed at 2^4: ") && last.contains("of the CPU backend"), "{report}");
}

#[test]
fn what_is_no_plugin_is_bad_input() {
    for (library, cause) in [
        (repository("missing.so"), "No such file"),
        (repository("Cargo.toml"), "invalid ELF header"),
        (built("libwrong_layout_plugin.so"), "another layout"),
    ] {
        let CommandOutput { stdout, stderr, .. } = execute(&mut conform(&library, "")).exits(2);
        assert!(stdout.is_empty() && stderr.contains(cause) && stderr.lines().count() == 1, "{stderr}");
    }
}

#[test]
fn so_are_an_unknown_case_and_an_unknown_option() {
    let cpu = built("libproofrack_cpu.so");
    assert!(
        execute(&mut conform(&cpu, "--case infinite"))
            .exits(2)
            .stderr
            .contains("no case `infinite`; it has description")
    );
    assert!(
        execute(&mut conform(&cpu, "--option window=3")).exits(2).stderr.contains("unknown option `window`")
    );
    assert!(execute(&mut conform(&cpu, "--option window")).exits(2).stderr.contains("NAME=VALUE"));
    assert!(
        execute(proofrack("conform-worker").stdin(Stdio::null())).exits(2).stderr.contains("only `conform`")
    );
}

#[test]
fn a_plugin_that_cannot_choose_its_device_is_shown_only_that_one() {
    let mut command = conform(&built("libsubtle_plugin.so"), "--device 1 --option fault=tells-device");
    let error = &execute_json(3, command.env("CUDA_VISIBLE_DEVICES", "5,7"))["error"];
    assert!(error["message"].as_str().unwrap().ends_with(r#"[0] of Ok("7")"#), "{error}");
}

//! Finding, signalling and waiting for other processes, and giving a test a process of its own.

use super::execute;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

/// Waits up to a minute for something that another thread or process does.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("it never happened");
}

/// The folders in `/proc` of the workers of a backend whose name no other test uses.
pub fn workers(backend: &str) -> Vec<PathBuf> {
    let is_worker = |process: &PathBuf| {
        let arguments = fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        arguments.starts_with("proofrack\0--proofrack-worker\0")
            && arguments.ends_with(&format!("\0{backend}\0"))
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_worker).collect()
}

/// Returns whether the process was there to be signalled.
pub fn signal(pid: u64, signal: Signal) -> bool {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).is_ok()
}

pub fn has_ended(pid: &Value) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

/// Runs the body of a test that changes or measures its whole process, in a process with no other test.
///
/// It starts this binary again for the calling test alone, so it must be the only call of its kind in that test.
#[track_caller]
pub fn in_own_process(test: impl FnOnce()) {
    in_own_process_with(&[], test);
}

/// Like [`in_own_process`], with these variables added to the new process's environment.
#[track_caller]
pub fn in_own_process_with(variables: &[(&str, PathBuf)], test: impl FnOnce()) {
    const IS_CHILD: &str = "PROOFRACK_TEST_OWN_PROCESS";
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    // The harness names each test's thread after the test.
    let name = thread::current().name().expect("this is a test's own thread").to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([&name, "--exact", "--include-ignored", "--nocapture", "--color=never"]);
    let output = execute(command.env(IS_CHILD, "1").envs(variables.iter().cloned())).exits(0);
    assert!(output.stdout.contains("test result: ok. 1 passed"), "{name} did not run: {output:#?}");
    print!("{}", output.stdout);
}

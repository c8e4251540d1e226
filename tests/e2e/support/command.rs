//! Running a command to its end, and checking what it printed.

use super::built;
use serde_json::Value;
use std::path::Path;
use std::process::Command;

/// A command whose result does not depend on the GPUs or the log settings of whoever runs the tests.
pub fn isolated_command(program: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.env("CUDA_VISIBLE_DEVICES", "").env_remove("RUST_LOG").env_remove("LD_LIBRARY_PATH");
    // A farm's secret is made there, and must stay out of the real home folder.
    command.env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.args(arguments.split_whitespace());
    command
}

pub fn proofrack(arguments: &str) -> Command {
    isolated_command(&built("proofrack"), arguments)
}

#[track_caller]
pub fn execute(command: &mut Command) -> CommandOutput {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    CommandOutput { command: format!("{command:?}"), code: output.status.code(), stdout, stderr }
}

/// Runs a `proofrack` command with `--json`, checks its exit code, and parses what it prints.
#[track_caller]
pub fn execute_json(code: i32, command: &mut Command) -> Value {
    execute(command.arg("--json")).exits(code).json()
}

#[derive(Debug)]
pub struct CommandOutput {
    command: String,
    /// `None` if a signal ended the command.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}\n{}", self.command, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:#?}"))
    }

    /// Checks for exit code 2 and a one-line error message, which starts as given.
    #[track_caller]
    #[allow(clippy::wrong_self_convention, reason = "it is an assertion that ends a chain")]
    pub fn is_refused(self, start: &str) {
        let output = self.exits(2);
        assert!(output.stdout.is_empty() && output.stderr.lines().count() == 1, "{output:#?}");
        assert!(output.stderr.starts_with(&format!("error: {start}")), "expected {start:?}: {output:#?}");
    }
}

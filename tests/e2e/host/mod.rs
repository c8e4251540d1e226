//! The engine and the command, with real workers and real shared libraries.

mod bad_input;
mod batches;
mod bench;
mod command;
mod cuda_fallback;
mod deadlines;
mod engine;
mod faults;
mod fixtures;
mod limits;
mod one_off;
mod outputs;
mod prepared;
mod prover;
mod systemd;

use crate::support::{CommandOutput, Workdir, built, execute};

/// Runs a shell script in which `proofrack` is the command under test.
#[track_caller]
fn shell(dir: &Workdir, script: &str) -> CommandOutput {
    let script = format!("proofrack() {{ \"$0\" \"$@\"; }}; {script}");
    execute(dir.command("sh".as_ref(), "-c").arg(script).arg(built("proofrack")))
}

//! A process and a folder of test keys for each test that calls the Filecoin crates, and the commands that run there.

use super::{TestService, Workdir, execute_json, in_own_process_with, proofrack};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const FOLDER_VARIABLE: &str = "PROOFRACK_TEST_FILECOIN_FOLDER";

/// Runs a test with its keys and caches in a new folder.
///
/// The Filecoin crates read their settings from the environment, once, so the test gets a process of its own.
#[track_caller]
pub fn with_filecoin_folder(test: impl FnOnce()) {
    let dir = Workdir::empty();
    let variables = [
        (FOLDER_VARIABLE, dir.folder().to_owned()),
        ("FIL_PROOFS_PARAMETER_CACHE", dir.path("keys")),
        ("FIL_PROOFS_PARENT_CACHE", dir.path("parents")),
        ("XDG_CACHE_HOME", dir.path("cache")),
    ];
    in_own_process_with(&variables, test);
}

/// The folder that [`with_filecoin_folder`] made.
pub fn folder() -> PathBuf {
    std::env::var_os(FOLDER_VARIABLE).expect("the test runs inside `with_filecoin_folder`").into()
}

/// A `proofrack` command that will run in [`folder`], and takes the test keys there.
pub fn command(arguments: &str) -> Command {
    strict_command(&format!("--allow-test-keys {arguments}"))
}

/// One that takes only the network's keys, unless its arguments say otherwise.
pub fn strict_command(arguments: &str) -> Command {
    let mut command = proofrack(arguments);
    command.current_dir(folder());
    command
}

/// The message of a command that must exit with 2.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    execute_json(2, command)["error"]["message"].as_str().unwrap().into()
}

/// A command that reads `input` from the file `name`, and writes `name.proof`.
pub fn on(name: &str, input: &Value, arguments: &str) -> Command {
    fs::write(folder().join(name), input.to_string()).unwrap();
    command(&format!("filecoin {arguments} --input {name} --proof {name}.proof"))
}

/// What the command that [`on`] made for `name` has written.
pub fn proof_of(name: &str) -> Vec<u8> {
    fs::read(folder().join(format!("{name}.proof"))).unwrap()
}

/// Makes a test key.
#[track_caller]
pub fn setup(proof_type: &str) -> Value {
    execute_json(0, &mut command(&format!("setup --filecoin {proof_type}")))
}

/// A service, and the argument that leads a client to it.
pub fn serve(adjust: impl FnOnce(&mut Command) -> &mut Command) -> (TestService, String) {
    let service = TestService::spawn(Workdir::empty(), adjust(&mut command("serve --listen 127.0.0.1:0")));
    let argument = format!("--server {}", service.address);
    (service, argument)
}

//! The folder of test keys that this process and its commands share.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The Filecoin crates read their settings once, so every test asks for this before it calls them.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("filecoin");
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        for (variable, name) in [
            ("FIL_PROOFS_PARAMETER_CACHE", "keys"),
            ("FIL_PROOFS_PARENT_CACHE", "parents"),
            ("XDG_CACHE_HOME", "cache"),
        ] {
            // SAFETY: the other tests wait for this, and only Rust's own functions read the environment meanwhile.
            unsafe { std::env::set_var(variable, folder.join(name)) };
        }
        folder
    });
    &FOLDER
}

pub fn command(arguments: &str) -> Command {
    let mut command =
        Command::new(std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("proofrack"));
    command.args(arguments.split_whitespace()).current_dir(folder());
    command.env("CUDA_VISIBLE_DEVICES", "").env_remove("RUST_LOG").env_remove("LD_LIBRARY_PATH");
    command
}

/// The JSON that a command prints, and its standard error.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> (Value, String) {
    let output = command.arg("--json").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    (serde_json::from_slice(&output.stdout).unwrap(), stderr)
}

#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    exits(2, command).0["error"]["message"].as_str().unwrap().into()
}

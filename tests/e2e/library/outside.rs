//! The library in a crate outside the checkout, with no `proofrack` binary to be found.

use crate::support::execute;
use std::fs;
use std::path::Path;
use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The first block of this language in the guide.
fn from_guide(language: &str) -> String {
    let guide = fs::read_to_string(format!("{ROOT}/docs/library.md")).unwrap();
    guide.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

fn cargo(folder: &Path, arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' ')).current_dir(folder).env("XDG_CACHE_HOME", folder);
    command.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR")).env_remove("LD_LIBRARY_PATH");
    execute(&mut command).exits(0).stdout
}

fn guides_crate() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let dependencies = from_guide("toml").replace("path/to/proofrack", ROOT);
    let manifest = format!(
        "[package]\nname = 'outside'\nedition = '2024'\n{dependencies}[[bin]]\nname = 'outside'\npath = 'main.rs'"
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("main.rs"), from_guide("rust")).unwrap();
    fs::copy(format!("{ROOT}/Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
    folder
}

#[test]
fn the_library_brings_in_neither_filecoin_nor_the_service() {
    let tree = cargo(guides_crate().path(), "tree --offline --prefix none");
    assert!(tree.contains("proofrack-cuda-backend"));
    assert!(
        ["filecoin", "storage-proofs", "tokio", "clap"].iter().all(|name| !tree.contains(name)),
        "{tree}"
    );
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow: it builds every dependency again")]
fn the_guides_program_builds_and_proves() {
    assert_eq!(cargo(guides_crate().path(), "run --offline --quiet"), "the proof is valid\n");
}

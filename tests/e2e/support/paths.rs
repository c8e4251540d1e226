//! Where the build's outputs, the repository, the fixtures and installed programs are.

use super::search_path::find_program;
use std::env;
use std::path::{Path, PathBuf};

/// A program or a shared library that `make test` builds.
#[track_caller]
pub fn built(name: &str) -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(path.exists(), "{} is missing: run `make test-build`", path.display());
    path
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The folder of files that other tools made. A test that calls this is ignored without the cfg `has_fixtures`.
#[track_caller]
pub fn fixtures() -> PathBuf {
    let folder = env::var_os("PROOFRACK_FIXTURES").filter(|folder| !folder.is_empty());
    folder.expect("PROOFRACK_FIXTURES is not set").into()
}

/// An installed program. A test that calls this is ignored without the program's cfg in `build.rs`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    find_program(name).unwrap_or_else(|| panic!("{name} is not on the PATH"))
}

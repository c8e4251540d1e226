//! Finds installed programs. The build script includes this file too.

use std::env;
use std::path::PathBuf;

/// The folders on the `PATH`, and `/usr/sbin`, where Debian puts servers.
pub fn program_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.filter(|folder| folder.is_absolute() && folder.is_dir()).collect()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    program_folders().iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

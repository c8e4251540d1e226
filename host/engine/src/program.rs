//! What the engine knows of the program that it is part of.

use crate::worker;
use proofrack_loader::Plugin;
use rustix::process::{Resource, Rlimit, setrlimit};
use std::path::{Path, PathBuf};

/// A stock backend that is linked into the program, for when its shared library is not installed.
#[derive(Clone)]
pub struct Builtin {
    /// The backend's name when there is no config.
    pub name: &'static str,
    /// The file name of the shared library that it stands in for.
    pub library: &'static str,
    /// The linked copy.
    pub plugin: Plugin,
}

/// A program's stock backends, in the order to try them, and the executable that its workers run.
#[derive(Clone)]
pub struct Program {
    pub(crate) builtins: Vec<Builtin>,
    /// Without one, backends run on its own threads.
    pub(crate) worker: Option<PathBuf>,
    /// Where a library that is named without a folder is looked for.
    pub(crate) library_folders: Vec<PathBuf>,
}

impl Program {
    /// The hook for a program that is its own worker. Call it first thing in `main`: in a process that
    /// an engine started as a worker, it serves that engine and never returns.
    pub fn enter(builtins: Vec<Builtin>) -> Self {
        if std::env::args_os().nth(1).is_some_and(|argument| argument == worker::ARGUMENT) {
            worker::main(&builtins);
        }
        // This path reaches the running executable even after an upgrade has replaced its file.
        Self { worker: Some("/proc/self/exe".into()), ..Self::without_worker(builtins) }
    }

    /// A program whose `main` must not be run again. Its config may still name a worker.
    pub fn without_worker(builtins: Vec<Builtin>) -> Self {
        let library_folders = std::env::current_exe().map(|exe| library_folders(&exe)).unwrap_or_default();
        Self { builtins, worker: None, library_folders }
    }
}

pub(crate) fn library_folders(executable: &Path) -> Vec<PathBuf> {
    let beside = executable.parent();
    let installed = beside.and_then(Path::parent).map(|prefix| prefix.join("lib/proofrack"));
    beside.map(PathBuf::from).into_iter().chain(installed).collect()
}

/// Keeps this process's memory, and so its witnesses, out of core dumps.
pub fn forbid_core_dumps() {
    // Lowering a limit cannot fail. A dump that is piped to a handler ignores it, but obeys the filter.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if let Err(cause) = std::fs::write("/proc/self/coredump_filter", "0") {
        log::debug!("cannot set the core dump filter: {cause}");
    }
}

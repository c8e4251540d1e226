//! Where recordings are kept. Losing one, or having nowhere to keep it, costs only time.

use rustix::fs::{AtFlags, CWD, MemfdFlags, Mode, OFlags, linkat, memfd_create};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// `~/.cache/proofrack/circuits`, or the same under `XDG_CACHE_HOME`.
pub(crate) fn default_folder() -> Option<PathBuf> {
    dirs::cache_dir().map(|folder| folder.join("proofrack/circuits"))
}

/// The name has the format's version, so that releases which share a folder do not replace each other's.
pub(crate) fn file_name(key_digest: &[u8; 32]) -> String {
    format!("{}.v1", hex::encode(key_digest))
}

/// Has `write` fill a file with no name, which goes with the process unless it is kept. It lies beside
/// `destination` if it can, and else in memory.
pub(crate) fn draft(destination: Option<&Path>, write: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
    let filled = |file: File| write(&file).map(|()| file);
    let on_disk = |folder: &Path| {
        fs::create_dir_all(folder)?;
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        filled(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?.into())
    };
    match destination.and_then(Path::parent).map(on_disk) {
        Some(Ok(file)) => Ok(file),
        _ => filled(memfd_create("proofrack-recording", MemfdFlags::CLOEXEC)?.into()),
    }
}

/// Puts a draft in place, whole or not at all. It is not synced: its checksums show what a crash has lost.
pub(crate) fn keep(mut draft: &File, destination: &Path) -> io::Result<()> {
    let staged = destination.with_extension(format!("{:016x}.part", rand::random::<u64>()));
    let own = format!("/proc/self/fd/{}", draft.as_raw_fd());
    let copy =
        |_| draft.rewind().and_then(|()| io::copy(&mut draft, &mut File::create_new(&staged)?)).map(drop);
    let kept = linkat(CWD, own, CWD, &staged, AtFlags::SYMLINK_FOLLOW).or_else(copy);
    kept.and_then(|()| fs::rename(&staged, destination)).inspect_err(|_| drop(fs::remove_file(&staged)))
}

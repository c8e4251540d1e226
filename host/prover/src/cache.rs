//! Where recordings are kept. Losing one costs only time.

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

/// A file with no name beside `destination`, which goes with the process unless it is kept.
pub(crate) fn draft_on_disk(destination: Option<&Path>) -> io::Result<File> {
    let folder =
        destination.and_then(Path::parent).ok_or_else(|| io::Error::other("there is no such folder"))?;
    fs::create_dir_all(folder)?;
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?.into())
}

pub(crate) fn draft_in_memory() -> io::Result<File> {
    Ok(memfd_create("proofrack-recording", MemfdFlags::CLOEXEC)?.into())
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

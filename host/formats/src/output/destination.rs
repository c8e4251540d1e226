//! Where an output's path leads, and how to write there with the effect that a plain write would have.

use super::staged::Staged;
use rustix::fs::{Access, OFlags, access, fcntl_getfl, fgetxattr};
use rustix::io::{Errno, FdFlags, fcntl_getfd};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

/// The symbolic links that Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(super) enum Destination {
    /// A descriptor that the process was started with, such as `/dev/stdout`. Opening its path again would lose its
    /// offset, and so overwrite a log that it appends to.
    Descriptor(File),
    /// A named pipe or a device. It is opened only to be written, because opening a pipe waits for its reader.
    Special(PathBuf),
    /// No file has this name yet.
    New(PathBuf, Staged),
    /// A file, with a staged one that has its owner and mode.
    Replace(PathBuf, Staged, File),
    /// A file that a new one cannot stand in for.
    InPlace(File),
}

pub(super) enum Target {
    Descriptor(RawFd),
    /// An absolute path that is not a link.
    Path(PathBuf),
}

impl Destination {
    /// Fails if a plain write would. It changes nothing.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let target = match follow_links(path)? {
            Target::Descriptor(number) => return inherited(path, number).map(Self::Descriptor),
            Target::Path(target) => target,
        };
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => {
                Ok(access(path, Access::WRITE_OK).map(|()| Self::Special(path.into()))?)
            }
            Ok(_) => {
                let old = File::options().write(true).open(path)?;
                Ok(match stand_in(&old, &target) {
                    Some(staged) => Self::Replace(target, staged, old),
                    None => Self::InPlace(old),
                })
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Staged::beside(&target).map(|staged| Self::New(target, staged))
            }
            Err(cause) => Err(cause),
        }
    }

    /// Does as much of the writing as nobody can see yet.
    pub(super) fn stage(&self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::New(_, staged) | Self::Replace(_, staged, _) => {
                staged.file().write_all(bytes).and_then(|()| staged.file().sync_data())
            }
            _ => Ok(()),
        }
    }

    /// Does the rest, with the same bytes.
    pub(super) fn commit(self, bytes: &[u8]) -> io::Result<()> {
        let in_place =
            |file: File| file.write_all_at(bytes, 0).and_then(|()| file.set_len(bytes.len() as u64));
        match self {
            Self::Descriptor(mut stream) => stream.write_all(bytes),
            Self::Special(path) => fs::write(path, bytes),
            Self::New(path, staged) => staged.replace(&path),
            // A file that is mounted into a container can be written, but not replaced.
            Self::Replace(path, staged, old) => staged.replace(&path).or_else(|_| in_place(old)),
            Self::InPlace(old) => in_place(old),
        }
    }
}

/// The path need not exist, and neither need the file that a link names.
pub(super) fn follow_links(path: &Path) -> io::Result<Target> {
    let (mut path, descriptors) = (std::path::absolute(path)?, fs::canonicalize("/proc/self/fd").ok());
    for _ in 0..MAX_LINKS {
        let name = path.file_name().filter(|_| !path.as_os_str().as_bytes().ends_with(b"/"));
        let (folder, name) = path.parent().zip(name).ok_or(ErrorKind::IsADirectory)?;
        let folder = folder.canonicalize().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            _ => cause,
        })?;
        if let Some(number) = name.to_str().and_then(|name| name.parse().ok())
            && descriptors.as_ref() == Some(&folder)
        {
            return Ok(Target::Descriptor(number));
        }
        match fs::read_link(folder.join(name)) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(Target::Path(folder.join(name))),
        }
    }
    Err(Errno::LOOP.into())
}

/// A copy of the descriptor that `path` names. Those that proofrack opened itself are refused: all are close-on-exec.
fn inherited(path: &Path, number: RawFd) -> io::Result<File> {
    fs::metadata(path)?;
    // SAFETY: the descriptor is open, since its path exists, and nothing in this process closes an inherited one. Of
    // any other, only the flags are read.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
    if fcntl_getfd(descriptor)?.contains(FdFlags::CLOEXEC)
        || !fcntl_getfl(descriptor)?.intersects(OFlags::WRONLY | OFlags::RDWR)
    {
        return Err(io::Error::other("it is not open for writing"));
    }
    Ok(descriptor.try_clone_to_owned()?.into())
}

/// An empty file that can take the place of `old` unnoticed. There is none if `old` has other names or an access
/// control list, if it belongs to someone else, or if its folder cannot be written.
fn stand_in(old: &File, path: &Path) -> Option<Staged> {
    let metadata = old.metadata().ok().filter(|metadata| metadata.nlink() == 1)?;
    if fgetxattr(old, "system.posix_acl_access", &mut [0u8; 0][..]).is_ok() {
        return None;
    }
    let staged = Staged::beside(path).ok()?;
    fchown(staged.file(), Some(metadata.uid()), Some(metadata.gid())).ok()?;
    staged.file().set_permissions(metadata.permissions()).ok()?;
    Some(staged)
}

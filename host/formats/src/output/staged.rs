//! A file that gets its name only when it is complete.

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;
use tempfile::NamedTempFile;

pub(super) enum Staged {
    /// It has no name (`O_TMPFILE`), so the kernel frees it however the process ends.
    Unnamed(File),
    /// A hidden file, on a file system that has no unnamed ones, such as NFS.
    Named(NamedTempFile),
}

impl Staged {
    /// An empty file in the folder of `path`, which is absolute.
    pub(super) fn beside(path: &Path) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        match rustix::fs::open(folder_of(path), flags, Mode::from_raw_mode(0o666)) {
            Err(Errno::OPNOTSUPP) => Self::named_beside(path),
            opened => Ok(Self::Unnamed(opened?.into())),
        }
    }

    fn named_beside(path: &Path) -> io::Result<Self> {
        hidden_beside(path, |hidden| File::create_new(hidden)).map(Self::Named)
    }

    pub(super) fn file(&self) -> &File {
        match self {
            Self::Unnamed(file) => file,
            Self::Named(named) => named.as_file(),
        }
    }

    /// Names it `path`, or fails with [`ErrorKind::AlreadyExists`]. The kernel checks and names in one step.
    pub(super) fn create(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Unnamed(file) => link(&file, path),
            Self::Named(named) => Ok(named.into_temp_path().persist_noclobber(path)?),
        }
    }

    /// Names it `path`, in place of any file of that name.
    pub(super) fn replace(self, path: &Path) -> io::Result<()> {
        let hidden = match self {
            Self::Unnamed(file) => match link(&file, path) {
                // Only a rename can replace a file, and it needs a name to start from.
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    hidden_beside(path, |hidden| link(&file, hidden))?.into_temp_path()
                }
                linked => return linked,
            },
            Self::Named(named) => named.into_temp_path(),
        };
        Ok(hidden.persist(path)?)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn hidden_beside<T>(path: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".proofrack").make_in(folder_of(path), make)
}

fn link(file: &File, path: &Path) -> io::Result<()> {
    Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::io::Write;

    #[test]
    fn either_kind_creates_only_a_new_file_and_replaces_any() {
        for stage in [Staged::beside, Staged::named_beside] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("file");
            let staged = |text: &str| {
                let staged = stage(&path).unwrap();
                staged.file().write_all(text.as_bytes()).map(|()| staged).unwrap()
            };
            let (first, second) = (staged("first"), staged("second"));
            first.create(&path).unwrap();
            assert_eq!(second.create(&path).unwrap_err().kind(), ErrorKind::AlreadyExists);
            assert_eq!(fs::read(&path).unwrap(), b"first");
            staged("third").replace(&path).unwrap();
            assert_eq!(fs::read(&path).unwrap(), b"third");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }
}

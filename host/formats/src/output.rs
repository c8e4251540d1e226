//! Writes outputs as a plain write would, except that a file appears whole or not at all, and never in place of a
//! key, a circuit or a witness.

mod destination;
mod protected;
mod staged;

use crate::{Error, FileKind, Result, json};
use destination::{Destination, Target, follow_links};
use serde::Serialize;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The contents of a file that is yet to be written.
pub struct Output {
    path: PathBuf,
    bytes: Vec<u8>,
    replaces: Option<FileKind>,
}

impl Output {
    /// A file of bytes.
    pub fn bytes(path: &Path, bytes: Vec<u8>) -> Self {
        Self { path: path.into(), bytes, replaces: None }
    }

    /// A file of JSON, laid out as snarkjs does.
    pub fn json(path: &Path, value: &impl Serialize) -> Self {
        Self::bytes(path, json::to_bytes(value))
    }

    /// Lets it replace a file of its own kind, as a new witness does the last one.
    pub fn replacing(self, kind: FileKind) -> Self {
        Self { replaces: Some(kind), ..self }
    }

    /// Fails now if `path` could not be written later, and leaves nothing behind.
    pub fn check(path: &Path) -> Result<()> {
        Self::check_replacing(path, None)
    }

    /// As [`Output::check`], for one that may be [replacing](Output::replacing) a file of this kind.
    pub fn check_replacing(path: &Path, kind: Option<FileKind>) -> Result<()> {
        protected::check(path, kind, None)?;
        Destination::of(path).map(drop).map_err(|cause| unwritable(path, cause))
    }

    /// As [`Output::check`], for [`Output::create`].
    pub fn check_new(path: &Path) -> Result<()> {
        Self::stage_new(path).map(drop)
    }

    /// The absolute path of the file that an output would make or replace, after any links.
    pub fn target(path: &Path) -> Option<PathBuf> {
        match follow_links(path).ok()? {
            Target::Path(target) => Some(target),
            Target::Descriptor(_) => None,
        }
    }

    /// Whether `path` names a descriptor that the process was started with, as `/dev/stdout` does.
    pub fn is_stream(path: &Path) -> bool {
        matches!(follow_links(path), Ok(Target::Descriptor(_)))
    }

    /// Whether `path` names such a descriptor, and that leads to the same place as `stream`.
    pub fn shares_stream(path: &Path, stream: impl AsFd) -> bool {
        let own = path.metadata().ok().filter(|_| Self::is_stream(path));
        let other = stream.as_fd().try_clone_to_owned().and_then(|other| File::from(other).metadata()).ok();
        own.zip(other).is_some_and(|(own, other)| (own.dev(), own.ino()) == (other.dev(), other.ino()))
    }

    /// Writes every file out of sight, and only then puts them all in place, in order.
    pub fn write_all(outputs: &[Self]) -> Result<()> {
        let destinations: Vec<_> = outputs.iter().map(Self::stage).collect::<Result<_>>()?;
        outputs.iter().zip(destinations).try_for_each(|(output, destination)| {
            destination.commit(&output.bytes).map_err(|cause| unwritable(&output.path, cause))
        })
    }

    /// Has `write` fill a new file, which may be too large to hold in memory. It replaces nothing, not even a file
    /// that has appeared in the meantime.
    pub fn create<T, E: From<Error>>(
        path: &Path,
        write: impl FnOnce(&File) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let (target, staged) = Self::stage_new(path)?;
        let written = write(staged.file())?;
        match staged.file().sync_data().and_then(|()| staged.create(&target)) {
            Ok(()) => Ok(written),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(exists(path).into()),
            Err(cause) => Err(unwritable(path, cause).into()),
        }
    }

    fn stage(&self) -> Result<Destination> {
        let failed = |cause| unwritable(&self.path, cause);
        let destination = Destination::of(&self.path).map_err(failed)?;
        protected::check(&self.path, self.replaces, Some(&self.bytes))?;
        destination.stage(&self.bytes).map_err(failed)?;
        Ok(destination)
    }

    fn stage_new(path: &Path) -> Result<(PathBuf, staged::Staged)> {
        match Destination::of(path) {
            Ok(Destination::New(target, staged)) => Ok((target, staged)),
            Err(cause) if !path.is_file() => Err(unwritable(path, cause)),
            _ => Err(exists(path)),
        }
    }
}

fn exists(path: &Path) -> Error {
    Error::new(path.display(), "it exists, and may be impossible to make again: move it away first")
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::io(path.display(), "cannot be written", &cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn when_one_file_cannot_be_written_none_appears() {
        let folder = tempfile::tempdir().unwrap();
        let outputs =
            ["proof", "missing/public"].map(|name| Output::bytes(&folder.path().join(name), vec![1]));
        let error = Output::write_all(&outputs).unwrap_err().to_string();
        assert!(error.ends_with("missing/public: cannot be written: its folder does not exist"), "{error}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_new_file_has_no_name_until_it_is_whole_and_yields_to_one_that_appears_first() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        let lose_the_race = |_: &File| {
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
            fs::write(&path, "theirs").map_err(|cause| unwritable(&path, cause))
        };
        assert!(Output::create(&path, lose_the_race).unwrap_err().to_string().contains("it exists"));
        assert_eq!(fs::read(&path).unwrap(), b"theirs");
    }

    #[test]
    fn a_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Output::write_all(&[Output::bytes(&link, b"new".to_vec())]).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }
}

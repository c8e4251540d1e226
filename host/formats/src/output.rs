//! Output files that appear whole or not at all.

use crate::{Error, Result, json};
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The contents of a file that is yet to be written.
pub struct Output {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Output {
    /// A file of bytes.
    pub fn bytes(path: &Path, bytes: Vec<u8>) -> Self {
        Self { path: path.into(), bytes }
    }

    /// A file of JSON, laid out as snarkjs does.
    pub fn json(path: &Path, value: &impl Serialize) -> Self {
        Self::bytes(path, json::to_bytes(value))
    }

    /// Fails now if `path` could not be written later, and leaves nothing behind.
    pub fn check(path: &Path) -> Result<()> {
        Self::bytes(path, Vec::new()).stage().map(drop).map_err(|cause| unwritable(path, cause))
    }

    /// Writes every file beside its destination, and only then renames them all into place.
    pub fn write_all(outputs: &[Self]) -> Result<()> {
        let stage = |output: &Self| output.stage().map_err(|cause| unwritable(&output.path, cause));
        let staged: Vec<_> = outputs.iter().map(stage).collect::<Result<_>>()?;
        for (output, staged) in outputs.iter().zip(staged) {
            let written = match staged {
                Some((file, destination)) => file.persist(destination).map(drop).map_err(io::Error::from),
                None => fs::write(&output.path, &output.bytes),
            };
            written.map_err(|cause| unwritable(&output.path, cause))?;
        }
        Ok(())
    }

    /// Has `write` fill a file that is too large to hold in memory, and then renames it into place.
    pub fn stream<E: From<Error>>(
        path: &Path,
        write: impl FnOnce(&File) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let staged = Self::bytes(path, Vec::new()).stage().map_err(|cause| unwritable(path, cause))?;
        let (file, destination) =
            staged.ok_or_else(|| unwritable(path, io::Error::other("it is not a file")))?;
        write(file.as_file())?;
        file.as_file().sync_data().map_err(|cause| unwritable(path, cause))?;
        Ok(file.persist(destination).map(drop).map_err(|cause| unwritable(path, cause.into()))?)
    }

    /// `None` for a pipe or a device, which a rename would replace instead of writing to.
    fn stage(&self) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
        let destination = match fs::metadata(&self.path) {
            Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(None),
            Ok(_) => fs::canonicalize(&self.path)?,
            Err(_) => std::path::absolute(&self.path)?,
        };
        let folder = destination.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder does not exist"))?;
        // `tempfile_in` would hide the number of the system's error.
        let mut file =
            tempfile::Builder::new().prefix(".proofrack").make_in(folder, |path| File::create_new(path))?;
        if !self.bytes.is_empty() {
            file.write_all(&self.bytes)?;
            file.as_file().sync_data()?;
        }
        Ok(Some((file, destination)))
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::io(path.display(), "cannot be written", &cause)
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Output::write_all(&[Output::bytes(&link, b"new".to_vec())]).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }
}

//! The file that holds a farm's secret on this machine.

use super::secret::Secret;
use crate::{NatsConfig, Result, ServiceError};
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The fingerprint in NATS would let a reader search for a shorter secret.
const MIN_BYTES: usize = 32;

/// A longer file is some other file.
const MAX_BYTES: usize = 1024;

const READABLE_BY_ALL: u32 = 0o004;

pub(super) struct SecretFile {
    pub(super) path: PathBuf,
}

impl NatsConfig {
    /// Its `secret_file`, or else `FARM.secret` in `~/.local/state/proofrack`, or in the same folder
    /// under `XDG_STATE_HOME`.
    pub fn secret_path(&self) -> Option<PathBuf> {
        let default = || Some(dirs::state_dir()?.join(format!("proofrack/{}.secret", self.farm)));
        self.secret_file.clone().or_else(default)
    }
}

impl SecretFile {
    pub(super) fn of(config: &NatsConfig) -> Result<Self> {
        let path = config.secret_path().ok_or_else(|| {
            ServiceError::bad_input(
                "there is no home folder for the farm's secret: name a file with `secret_file` in [nats]",
            )
        })?;
        Ok(Self { path: std::path::absolute(&path).unwrap_or(path) })
    }

    fn error(&self, action: &str, cause: io::Error) -> ServiceError {
        ServiceError::bad_input(format_args!(
            "{}: the farm's secret cannot be {action}: {cause}; name another file with `secret_file` in [nats]",
            self.path.display()
        ))
    }

    /// `None` if there is no such file.
    pub(super) fn read(&self) -> Result<Option<Secret>> {
        let mut bytes = Vec::new();
        match File::open(&self.path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.error("read", cause)),
            Ok(size) if size <= MAX_BYTES && bytes.trim_ascii().len() >= MIN_BYTES => {
                Ok(Some(Secret::new(bytes.trim_ascii())))
            }
            Ok(_) => Err(ServiceError::bad_input(format_args!(
                "{}: a farm's secret has {MIN_BYTES} to {MAX_BYTES} bytes: copy the file from a node of the farm, \
                 or for a new farm delete it",
                self.path.display()
            ))),
        }
    }

    /// Processes that call this at the same time all get the same secret.
    pub(super) fn read_or_create(&self) -> Result<Secret> {
        if let Some(secret) = self.read()? {
            return Ok(secret);
        }
        self.create().map_err(|cause| self.error("written", cause))?;
        self.read()?.ok_or_else(|| self.error("read", ErrorKind::NotFound.into()))
    }

    /// The file appears whole, with mode 0600, and never replaces one. It is synced, because a secret that a crash
    /// lost would take the queue's jobs with it.
    fn create(&self) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", hex::encode(rand::random::<[u8; 32]>()))?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => File::open(folder)?.sync_all(),
        }
    }

    /// A copy that was made with `cp` or `scp` often is.
    pub(super) fn warn_if_readable_by_all(&self) {
        if self.path.metadata().is_ok_and(|found| found.permissions().mode() & READABLE_BY_ALL != 0) {
            log::warn!("every user can read the farm's secret: run `chmod 600 {}`", self.path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn all_who_start_at_once_get_one_secret_in_one_private_file() {
        let folder = tempfile::tempdir().unwrap();
        let (file, start) = (SecretFile { path: folder.path().join("state/s") }, Barrier::new(8));
        let create = || {
            start.wait();
            file.read_or_create().unwrap().fingerprint()
        };
        let fingerprints =
            std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(create)).map(|it| it.join().unwrap()));
        assert_eq!(fingerprints, [(); 8].map(|()| file.read().unwrap().unwrap().fingerprint()));
        assert_eq!(file.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(folder.path().join("state").read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_short_secret_is_refused_and_kept_and_line_endings_do_not_matter() {
        let folder = tempfile::tempdir().unwrap();
        let file = SecretFile { path: folder.path().join("s") };
        let read = |text: &str| {
            std::fs::write(&file.path, text).unwrap();
            file.read_or_create().map(|secret| secret.fingerprint())
        };
        assert!(read("sesame").unwrap_err().message.contains("has 32 to 1024 bytes"));
        assert_eq!(std::fs::read(&file.path).unwrap(), b"sesame");
        let long = "ab".repeat(32);
        assert_eq!(read(&long).unwrap(), read(&format!("{long}\r\n")).unwrap());
    }
}

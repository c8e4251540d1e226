//! A key whose file is written to while it is in use, as by `cp`. That is the host's trouble, and never a client's.
//!
//! Nothing is checked until a job fails: a backend that holds the key goes on proving with it.

use crate::Key;
use proofrack_engine::{Error, ErrorKind};

impl Key {
    /// Whether a job has found its files overwritten with something else, and they have not changed since.
    pub fn is_lost(&self) -> bool {
        self.lost_at.lock().as_ref().is_some_and(|stamps| *stamps == self.files.stamps())
    }

    /// Whether its files still have its verifying key and sizes.
    pub(crate) fn is_in_its_files(&self) -> bool {
        let length = |key: &Self| key.file.source().bytes();
        Self::open(self.files.clone(), None, None)
            .is_ok_and(|now| now.digest() == self.digest() && length(&now) == length(self))
    }

    /// The error that a job's client gets: not one about its input, if a write into the key's files explains it.
    pub(crate) fn account_for_overwrite(&self, error: Error) -> Error {
        let is_overwritten = self.file.source().is_overwritten()
            || self.stored.as_ref().is_some_and(|matrices| matrices.open.is_overwritten());
        if !is_overwritten {
            return error;
        }
        let is_about_its_files = || {
            let names_one = |file: &str| self.files.paths().any(|path| path.display().to_string() == file);
            !error.attempts.is_empty() || error.file_error().is_some_and(|it| names_one(it.file()))
        };
        let stamps = self.files.stamps();
        let is_lost = match error.kind {
            ErrorKind::BadKey => true,
            ErrorKind::BadInput => is_about_its_files(),
            ErrorKind::Cancelled
            | ErrorKind::DeadlinePassed
            | ErrorKind::OutOfMemory
            | ErrorKind::Synthesis => false,
            _ => !self.is_in_its_files(),
        };
        if !is_lost {
            return error;
        }
        let message = format!(
            "{}: the key was overwritten while it was in use. Put it back, or reload to use the new one",
            self.file.source().name()
        );
        if self.lost_at.lock().replace(stamps).is_none() {
            log::error!("{message}");
        }
        Error::no_backend(message)
    }
}

//! A key whose file is written to while it is in use, as by `cp`. That is the host's trouble, and never a client's.
//!
//! Nothing is checked until a job fails: a backend that holds the key goes on proving with it.

use crate::{Key, KeyFiles};
use proofrack_engine::{Error, ErrorKind};
use std::time::SystemTime;

impl Key {
    /// Whether a job has found its files overwritten with something else, and they have not changed since.
    pub fn is_unusable(&self) -> bool {
        self.unusable_stamps.lock().as_ref().is_some_and(|stamps| *stamps == self.files.stamps())
    }

    /// Whether the files that it holds open are still at their paths, and have its verifying key and sizes.
    pub(crate) fn files_still_match(&self) -> bool {
        let length = |key: &Self| key.file.source().bytes();
        self.stamps.are_of_same_files(&self.files.stamps())
            && Self::open(KeyFiles { prepared: None, ..self.files.clone() }, None, None)
                .is_ok_and(|now| now.digest() == self.digest() && length(&now) == length(self))
    }

    /// The error that a job's client gets: not one about its input, if a write into the key's files explains it.
    pub(crate) fn account_for_overwrite(&self, error: Error, job_start: SystemTime) -> Error {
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
        let is_unusable = match error.kind {
            ErrorKind::BadKey => true,
            ErrorKind::BadInput => is_about_its_files(),
            ErrorKind::Cancelled
            | ErrorKind::DeadlinePassed
            | ErrorKind::OutOfMemory
            | ErrorKind::Synthesis => false,
            _ => !self.files_still_match(),
        };
        if !is_unusable {
            return error;
        }
        let message = format!(
            "{}: the key was overwritten while it was in use. Reload, or copy the old one back",
            self.file.source().name()
        );
        // The job may only have met a copy of the same key under way.
        let is_lasting = !stamps.any_is_after(job_start) || !self.files_still_match();
        if is_lasting && self.unusable_stamps.lock().replace(stamps).is_none() {
            log::error!("{message}");
        }
        Error::no_backend(message)
    }
}

//! Has a backend compute a key's prepared queries.

use crate::{Attempt, Cause, Engine, Error, Key, Result};
use proofrack_formats::{MatrixC, PreparedWriter};
use std::fs::File;

/// A key to prepare.
pub struct Preparation<'a> {
    /// The key.
    pub key: &'a Key,
    /// Its circuit's matrix C.
    pub c: &'a MatrixC,
    /// An empty file for the result, open for reading and writing.
    pub file: &'a File,
    /// What errors call that file.
    pub file_name: &'a str,
    /// Takes the backend's name, and the percentage that it has done.
    pub on_progress: &'a dyn Fn(&str, u8),
}

impl Engine {
    /// Fills the file on the first backend in the config that can, or else on the named one, and says which that is.
    pub fn prepare(&self, task: &Preparation<'_>, only: Option<&str>) -> Result<&str> {
        let writer = PreparedWriter::new(task.file_name, task.file, &task.key.file);
        writer.check_room()?;
        let backends = match only {
            Some(name) => vec![self.backend(name)?],
            None => self.backends.iter().collect(),
        };
        let mut attempts = Vec::new();
        for backend in backends {
            let Err(fault) = backend.prepare(task) else {
                writer.finish()?;
                return Ok(backend.name());
            };
            let attempt = Attempt { backend: backend.name().into(), fault };
            match attempt.fault.cause {
                Cause::BadInput => return Err(Error::found_by(&attempt)),
                Cause::Unavailable | Cause::Unsupported => {}
                // The next backend may take hours where this one would have taken minutes.
                _ if only.is_none() => log::warn!("passed over {}: {}", attempt.backend, attempt.fault),
                _ => {}
            }
            attempts.push(attempt);
        }
        let error = Error::route_exhausted(&attempts);
        Err(Error { attempts, ..error })
    }
}

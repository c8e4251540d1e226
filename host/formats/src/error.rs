//! What went wrong with which file.

use std::fmt::Display;

/// The result of reading or writing a file.
pub type Result<T> = std::result::Result<T, Error>;

/// One line that names a file and the cause. It never holds a witness value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    file: String,
    cause: String,
    invalid_proof: bool,
    no_room: bool,
}

impl Error {
    /// An error in `file`.
    pub fn new(file: impl Display, cause: impl Display) -> Self {
        Self { file: file.to_string(), cause: cause.to_string(), invalid_proof: false, no_room: false }
    }

    pub(crate) fn in_invalid_proof(self) -> Self {
        Self { invalid_proof: true, ..self }
    }

    pub(crate) fn for_want_of_room(self) -> Self {
        Self { no_room: true, ..self }
    }

    /// Whether a witness may be good, and this process lacked the memory or a descriptor for it.
    pub fn is_for_want_of_room(&self) -> bool {
        self.no_room
    }

    /// Whether the file has the shape of a proof, but points that no valid proof has.
    pub fn is_invalid_proof(&self) -> bool {
        self.invalid_proof
    }
}

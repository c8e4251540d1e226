//! What went wrong with which file.

use std::fmt::Display;
use std::io;

/// The result of reading or writing a file.
pub type Result<T> = std::result::Result<T, Error>;

/// One line that names a file and the cause. It never holds a witness value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    file: String,
    cause: String,
    invalid_proof: bool,
    out_of_resources: bool,
}

impl Error {
    /// An error in `file`.
    pub fn new(file: impl Display, cause: impl Display) -> Self {
        let (file, cause) = (file.to_string(), cause.to_string());
        Self { file, cause, invalid_proof: false, out_of_resources: false }
    }

    /// A system call's failure, after what could not be done to `file`, if that is not empty.
    pub fn io(file: impl Display, action: &str, cause: &io::Error) -> Self {
        let out_of_resources = cause.kind() == io::ErrorKind::OutOfMemory
            || matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN));
        let separator = if action.is_empty() { "" } else { ": " };
        Self { out_of_resources, ..Self::new(file, format_args!("{action}{separator}{cause}")) }
    }

    /// A failure to get memory, or shared memory, for `what` was read from `file`.
    pub fn no_room(file: impl Display, what: &str, cause: impl Display) -> Self {
        Self { out_of_resources: true, ..Self::new(file, format_args!("no room for {what}: {cause}")) }
    }

    pub(crate) fn in_invalid_proof(self) -> Self {
        Self { invalid_proof: true, ..self }
    }

    /// The name of the file.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Whether the file may be good, and this process lacked the memory, a descriptor or a thread for it.
    pub fn is_out_of_resources(&self) -> bool {
        self.out_of_resources
    }

    /// Whether the file has the shape of a proof, but points that no valid proof has.
    pub fn is_invalid_proof(&self) -> bool {
        self.invalid_proof
    }
}

//! Why there is no witness.

use std::fmt::Display;

/// The result of loading a calculator, or of running one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One line for people. It never holds a signal's value.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The calculator or the input is wrong, or the calculator went past a limit.
    #[error(transparent)]
    File(#[from] proofrack_formats::Error),
    /// The input fails one of the circuit's assertions, or makes it divide by zero.
    #[error("{0}")]
    Unsatisfied(String),
    /// The caller gave up.
    #[error("the witness is no longer wanted")]
    Abandoned,
}

impl Error {
    pub(crate) fn in_file(file: &str, cause: impl Display) -> Self {
        proofrack_formats::Error::new(file, cause).into()
    }
}

/// As much of a user's or a module's text as belongs in a message, without control characters.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(200).flat_map(char::escape_debug).collect()
}

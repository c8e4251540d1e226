//! A status and its message, on both sides of the boundary.

use crate::abi::{self, MESSAGE_BYTES, Message, Status};
use std::fmt;

/// The result of a plugin's call.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed call. The status decides what the host does next; see the `STATUS_` constants in [`abi`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    status: Status,
    message: String,
}

impl Error {
    /// An error with any status. [`abi::STATUS_OK`] is no failure, and becomes [`abi::STATUS_FAILED`].
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        let status = if status == abi::STATUS_OK { abi::STATUS_FAILED } else { status };
        Self { status, message: message.into() }
    }

    /// The arguments are wrong for any backend.
    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(abi::STATUS_BAD_INPUT, message)
    }

    /// This backend does not handle the curve, size or form.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(abi::STATUS_UNSUPPORTED, message)
    }

    /// A driver or device is missing. The message should give the cure.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(abi::STATUS_UNAVAILABLE, message)
    }

    /// Host or device memory ran out.
    pub fn out_of_memory(message: impl Into<String>) -> Self {
        Self::new(abi::STATUS_OUT_OF_MEMORY, message)
    }

    /// Any other failure that leaves the backend usable.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(abi::STATUS_FAILED, message)
    }

    /// The status that crosses the boundary.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Reads the outcome of a call across the boundary.
    pub fn check(status: Status, message: &Message) -> Result<()> {
        if status == abi::STATUS_OK { Ok(()) } else { Err(Self::new(status, message.text())) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Default for Message {
    fn default() -> Self {
        Self { text: [0; MESSAGE_BYTES] }
    }
}

impl Message {
    /// A message with as much of `text` as fits.
    pub fn new(text: &str) -> Self {
        let fits = (0..MESSAGE_BYTES).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0);
        let mut message = Self::default();
        message.text[..fits].copy_from_slice(&text.as_bytes()[..fits]);
        message
    }

    /// The text, even when its writer left out the NUL or wrote something other than UTF-8.
    pub fn text(&self) -> String {
        let end = self.text.iter().position(|&byte| byte == 0).unwrap_or(MESSAGE_BYTES);
        String::from_utf8_lossy(&self.text[..end]).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(Message::new("short").text(), "short");
        assert_eq!(Message::new(&"ω".repeat(600)).text(), "ω".repeat(511));
    }

    #[test]
    fn a_message_without_its_nul_is_read_to_the_end() {
        assert_eq!(Message { text: [b'x'; MESSAGE_BYTES] }.text().len(), MESSAGE_BYTES);
    }
}

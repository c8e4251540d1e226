//! What passes between a module and whoever runs it: the functions that it imports, and its failures.

use crate::error::excerpt;

/// The module that all imports come from.
pub(super) const MODULE: &str = "runtime";

/// A message has at most this many characters.
pub(super) const MAX_MESSAGE: usize = 256;

/// The code of the exception for a failed assertion.
pub(super) const ASSERTION: u32 = 4;

pub(super) const DIVISION_BY_ZERO: &str = "the circuit divides by zero, in a `\\` or a `%`";

/// How many of the templates around a failed assertion an error names.
const CALLERS_IN_AN_ERROR: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Import {
    /// Ends the run, with a code.
    Exception,
    /// The message buffer has the place of an assertion that failed, or of a call on the way to it.
    ErrorMessage,
    /// The message buffer has a text for the log. A line feed alone ends a line.
    LogText,
    /// The shared memory has a value for the log.
    LogValue,
    /// circom's developers log an integer with it.
    Debug,
}

impl Import {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "exceptionHandler" => Self::Exception,
            "printErrorMessage" | "showErrorMessage" => Self::ErrorMessage,
            "writeBufferMessage" => Self::LogText,
            "showSharedRWMemory" => Self::LogValue,
            "printDebug" => Self::Debug,
            _ => return None,
        })
    }

    /// It takes so many 32-bit integers, and returns nothing.
    pub(super) fn parameters(self) -> usize {
        matches!(self, Self::Exception | Self::Debug).into()
    }
}

/// One line from a failed assertion's messages, innermost first, such as `Error in template Num2Bits_3 line: 38`.
pub(super) fn describe_assertion(messages: &[String]) -> String {
    let place = |message: &String| {
        excerpt(&message.trim().trim_start_matches("Error in ").replace(" line: ", ", line "))
    };
    let places = Vec::from_iter(messages.iter().take(1 + CALLERS_IN_AN_ERROR).map(place));
    format!("an assertion fails in {}", places.join(", within "))
}

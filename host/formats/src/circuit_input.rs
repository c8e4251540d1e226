//! The JSON with a circom circuit's input, as far as it can be told without the circuit.

use crate::signature::as_text;
use crate::source::MAX_TEXT_BYTES;
use crate::{Result, Source, json};
use std::path::Path;

/// The text of an input file.
pub fn read_circuit_input(path: &Path) -> Result<String> {
    let (source, expected) =
        (Source::open(path)?, "a circuit's input (a JSON object, with nothing before its `{`)");
    let text = json::text(&source, MAX_TEXT_BYTES, expected)?;
    if is_circuit_input(text.as_bytes()) { Ok(text) } else { Err(source.is_not(expected)) }
}

/// Whether a job's body is a JSON object, which no witness is.
pub fn is_circuit_input(body: &[u8]) -> bool {
    as_text(&body[..body.len().min(4 << 10)]).is_some_and(|text| text.starts_with('{'))
}

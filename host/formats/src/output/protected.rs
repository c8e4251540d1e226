//! The files that no output replaces: keys, circuits and witnesses, which may be impossible to make again.

use crate::proof::MAX_PROOF_BYTES;
use crate::signature::Signature;
use crate::{FileKind, Output, Result, Source, json};
use std::path::Path;

/// Fails if a protected file is at `path`, unless it is of the `allowed` kind. A JSON witness counts only when
/// `replacement` is given, because it is what tells that file from the public inputs of an earlier run.
pub(super) fn check(path: &Path, allowed: Option<FileKind>, replacement: Option<&[u8]>) -> Result<()> {
    // A stream replaces nothing, and opening a named pipe would wait for a writer.
    let Some(Ok(old)) = (path.is_file() && !Output::is_stream(path)).then(|| Source::open(path)) else {
        return Ok(());
    };
    let what = match (Signature::of(&old).filter(|found| found.is_protected), FileKind::of(&old)) {
        (_, kind) if Some(kind) == allowed => return Ok(()),
        (Some(found), _) => found.what,
        (_, FileKind::Parameters) => "a parameter file",
        (_, FileKind::VerifyingKey) => "a verifying key",
        (_, FileKind::JsonWitness) if replacement.is_some_and(|new| !are_lists_of_one_length(&old, new)) => {
            "a JSON list that starts as a witness does"
        }
        _ => return Ok(()),
    };
    Err(old
        .error(format_args!("this output would overwrite {what}: give it another name, or remove that file")))
}

fn are_lists_of_one_length(old: &Source, new: &[u8]) -> bool {
    let length = |text: &str| json::for_each_item(old, "a list", text, |_, _| Ok(())).ok();
    let Some(items) = str::from_utf8(new).ok().and_then(length) else { return false };
    let limit = MAX_PROOF_BYTES + json::MAX_SCALAR_BYTES * items as u64;
    json::text(old, limit, "a list").is_ok_and(|text| length(&text) == Some(items))
}

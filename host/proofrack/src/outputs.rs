//! Finds out before the work, not after it, that an output is unwritable or would destroy another file.

use proofrack_engine::{Error, Result};
use proofrack_formats::Output;
use std::path::{Path, PathBuf};

pub fn check<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: Vec<_> = inputs.into_iter().filter_map(|input| real_path(input)).collect();
    for output in outputs {
        Output::check(output)?;
        match real_path(output) {
            Some(real) if taken.contains(&real) => {
                let output = output.display();
                return Err(Error::bad_input(format_args!(
                    "{output}: this output would overwrite another file of the job"
                )));
            }
            real => taken.extend(real),
        }
    }
    Ok(())
}

/// Where a file is or would be. A pipe or a device has nothing to overwrite, and gets `None`.
fn real_path(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return path.canonicalize().ok().filter(|real| real.is_file());
    }
    Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// Whether a proof's name asks for snarkjs' JSON.
pub fn is_json(proof: &Path) -> bool {
    proof.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Fails for outputs that a sector does not have.
#[cfg(feature = "cli")]
pub fn check_sector(proof: &Path, public: Option<&Path>) -> Result<()> {
    match public.or(is_json(proof).then_some(proof)) {
        Some(path) => Err(Error::bad_input(format_args!(
            "{}: a sector's proof is only bytes, with no JSON and no public inputs",
            path.display()
        ))),
        None => Ok(()),
    }
}

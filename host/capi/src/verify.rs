//! `groth16_verify`, which is as strict as `proofrack verify`.

use crate::boundary::Failure;
use proofrack_formats::{Source, read_proof, read_public_inputs, read_verifying_key};
use proofrack_groth16::Verifier;

pub fn run(proof: &[u8], public: &[u8], key: &[u8]) -> Result<bool, Failure> {
    // That is how rapidsnark writes no signals.
    let public = if public.trim_ascii() == b"null" { b"[]" } else { public };
    let [proof, public, key_text] =
        [("the proof", proof), ("the public signals", public), ("the verification key", key)]
            // SAFETY: the sources are dropped before this function returns.
            .map(|(name, text)| unsafe { Source::borrowing(name, text) });
    let key = read_verifying_key(&key_text)?;
    if let Some(reason) = key.forgeable() {
        return Err(key_text.error(reason).into());
    }
    let proof = match read_proof(&proof, Some(key.curve)) {
        Err(error) if error.is_invalid_proof() => return Ok(false),
        proof => proof?,
    };
    Ok(Verifier::new(&key).verify(&proof, &read_public_inputs(&public, &key)?))
}

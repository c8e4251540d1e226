//! `proofrack verify`.

use crate::Context;
use crate::args::Verify;
use crate::exit::{Code, Outcome};
use proofrack_engine::{Error, Result};
use proofrack_formats::{Source, read_proof, read_public_inputs};
use proofrack_groth16::{Forgeable, Verifier, VerifyingKey};
use serde_json::json;

pub fn run(args: &Verify, context: &Context) -> Result<Outcome> {
    let files = context.config.key_files(&args.key)?;
    let (key, name) = (files.read_verifying_key()?, files.key.display());
    let forgeable = key.forgeable();
    match forgeable {
        Some(reason) if args.allow_forgeable_key => log::warn!("{name}: {reason}"),
        Some(reason) => {
            return Err(Error::bad_input(format_args!(
                "{name}: {reason}. For a test, give --allow-forgeable-key"
            )));
        }
        None => {}
    }
    let mut outcome = check(args, &key)?;
    add_warning(&mut outcome, forgeable);
    Ok(outcome)
}

/// Tells a script what the log has told a person.
pub fn add_warning(outcome: &mut Outcome, forgeable: Option<Forgeable>) {
    if let Some(reason) = forgeable {
        outcome.json["warning"] = reason.to_string().into();
    }
}

fn check(args: &Verify, key: &VerifyingKey) -> Result<Outcome> {
    let proof = match read_proof(&Source::open(&args.proof)?, Some(key.curve)) {
        Err(error) if error.is_invalid_proof() => return Ok(invalid(error.to_string())),
        proof => proof?,
    };
    let public_inputs = read_public_inputs(&Source::open(&args.public)?, key)?;
    if Verifier::new(key).verify(&proof, &public_inputs) {
        Ok(Outcome { code: Code::Success, lines: vec!["valid".into()], json: json!({ "valid": true }) })
    } else {
        Ok(invalid(format!(
            "{}: the proof does not verify with this key and these public inputs",
            args.proof.display()
        )))
    }
}

fn invalid(reason: String) -> Outcome {
    Outcome {
        code: Code::Invalid,
        lines: vec![format!("invalid: {reason}")],
        json: json!({ "valid": false, "reason": reason }),
    }
}

//! `proofrack verify`.

use crate::Context;
use crate::args::Verify;
use crate::exit::{Code, Outcome};
use proofrack_engine::Result;
use proofrack_formats::{Source, read_proof, read_public_inputs};
use proofrack_groth16::Verifier;
use serde_json::json;

pub fn run(args: &Verify, context: &Context) -> Result<Outcome> {
    let key = context.config.key_files(&args.key)?.read_verifying_key()?;
    let proof = match read_proof(&Source::open(&args.proof)?, Some(key.curve)) {
        Err(error) if error.is_invalid_proof() => return Ok(invalid(error.to_string())),
        proof => proof?,
    };
    let public_inputs = read_public_inputs(&Source::open(&args.public)?, &key)?;
    if Verifier::new(&key).verify(&proof, &public_inputs) {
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

//! `public.json`: a proof's public inputs, without the constant 1.

use crate::json::{self, JobJson};
use crate::proof::MAX_PROOF_BYTES;
use crate::{Result, Source};
use num_bigint::BigUint;
use proofrack_groth16::{CurveKind, VerifyingKey};
use proofrack_plugin_api::Scalar;
use serde_json::Value;

const KIND: &str = "a JSON list of public inputs";

/// Reads as many public inputs as a key takes, from their list or from the JSON of a job.
pub fn read_public_inputs(source: &Source, key: &VerifyingKey) -> Result<Vec<Scalar>> {
    let needs = key.public_inputs();
    let (inputs, has) = read_list(source, key.curve, Some(needs))?;
    if has != needs {
        return Err(source.error(format_args!("it has {has} public inputs, and the key takes {needs}")));
    }
    Ok(inputs)
}

/// Reads any number of public inputs.
pub fn read_scalars(source: &Source, curve: CurveKind) -> Result<Vec<Scalar>> {
    read_list(source, curve, None).map(|(inputs, _)| inputs)
}

/// The inputs, and how many the file has. Any beyond the `expected` ones are only counted.
fn read_list(source: &Source, curve: CurveKind, expected: Option<usize>) -> Result<(Vec<Scalar>, usize)> {
    // The file may be the JSON of a job.
    let limit = MAX_PROOF_BYTES + json::MAX_SCALAR_BYTES * expected.unwrap_or(0) as u64;
    let text = json::text(source, limit, KIND)?;
    let list = match JobJson::of(&text) {
        Some(job) => job.part(source, job.public_inputs)?,
        None => &text,
    };
    let (modulus, mut inputs) = (curve.modulus(), Vec::new());
    let count = json::for_each_item(source, KIND, list, |index, item| {
        if expected.is_none_or(|expected| index < expected) {
            let input = json::scalar(&json::tree(item), &modulus);
            inputs.push(input.map_err(|cause| source.error(format_args!("public input {index} {cause}")))?);
        }
        Ok(())
    })?;
    Ok((inputs, count))
}

/// The inverse of [`public_inputs_json`].
pub fn parse_public_inputs(list: &Value, curve: CurveKind) -> Option<Vec<Scalar>> {
    list.as_array()?.iter().map(|item| json::scalar(item, &curve.modulus()).ok()).collect()
}

/// Public inputs as a JSON list of decimal strings.
pub fn public_inputs_json(inputs: &[Scalar]) -> Value {
    let decimal = |input: &Scalar| BigUint::from_bytes_le(input.limbs.map(u64::to_le_bytes).as_flattened());
    inputs.iter().map(|input| decimal(input).to_string()).collect()
}

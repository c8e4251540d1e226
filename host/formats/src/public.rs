//! `public.json`: a proof's public inputs, without the constant 1.

use crate::scalar::is_below;
use crate::{Result, Source, json};
use num_bigint::BigUint;
use proofrack_groth16::{CurveKind, VerifyingKey};
use proofrack_plugin_api::Scalar;
use serde_json::Value;

/// Reads as many public inputs as a key takes.
pub fn read_public_inputs(source: &Source, key: &VerifyingKey) -> Result<Vec<Scalar>> {
    let inputs = read_scalars(source, key.curve)?;
    let (has, needs) = (inputs.len(), key.public_inputs());
    if has != needs {
        return Err(source.error(format_args!("it has {has} public inputs, and the key takes {needs}")));
    }
    Ok(inputs)
}

/// Reads any number of public inputs.
pub fn read_scalars(source: &Source, curve: CurveKind) -> Result<Vec<Scalar>> {
    let (values, modulus): (Vec<Value>, _) =
        (json::read(source, "a JSON list of public inputs")?, curve.modulus());
    let read = |(index, value)| {
        let invalid = |cause| source.error(format_args!("public input {index} {cause}"));
        let number = json::natural(value).ok_or_else(|| invalid("is not a string of decimal digits"))?;
        let mut limbs = number.to_u64_digits();
        limbs.resize(limbs.len().max(4), 0);
        let scalar = limbs.try_into().ok().map(|limbs| Scalar { limbs });
        scalar
            .filter(|scalar| is_below(scalar, &modulus))
            .ok_or_else(|| invalid("is not below the field's modulus"))
    };
    values.iter().enumerate().map(read).collect()
}

/// Public inputs as a JSON list of decimal strings.
pub fn public_inputs_json(inputs: &[Scalar]) -> Value {
    let decimal = |input: &Scalar| BigUint::from_bytes_le(input.limbs.map(u64::to_le_bytes).as_flattened());
    inputs.iter().map(|input| decimal(input).to_string()).collect()
}

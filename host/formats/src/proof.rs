//! Proof files: snarkjs' JSON, or bytes.

use crate::json::{point_from_json, point_to_json};
use crate::{Error, Result, Source, json};
use proofrack_groth16::curve::Pairing;
use proofrack_groth16::{CurveKind, Proof, ProofError, on_curve};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const KIND: &str = "a proof (snarkjs' JSON, or 192 bytes on BLS12-381 and 256 on BN254)";

/// A proof as snarkjs' JSON has it, with the fields in its order. rapidsnark leaves out `curve`.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with pi_a, pi_b and pi_c")]
pub struct ProofJson {
    pi_a: Value,
    pi_b: Value,
    pi_c: Value,
    protocol: Option<String>,
    curve: Option<String>,
}

impl ProofJson {
    /// The JSON of a proof.
    pub fn of(proof: &Proof) -> Self {
        let (pi_a, pi_b, pi_c) = on_curve!(proof.curve(), C => {
            let (a, b, c) = proof.points::<C>().expect("it is the proof's own curve");
            (point_to_json(&a), point_to_json(&b), point_to_json(&c))
        });
        let curve = Some(proof.curve().snarkjs_name().into());
        Self { pi_a, pi_b, pi_c, protocol: Some("groth16".into()), curve }
    }

    fn decode<C: Pairing>(&self, source: &Source) -> Result<Proof> {
        let a = point_from_json(source, "pi_a", &self.pi_a)?;
        let b = point_from_json(source, "pi_b", &self.pi_b)?;
        let c = point_from_json(source, "pi_c", &self.pi_c)?;
        Proof::checked::<C>(a, b, c).map_err(|cause| invalid(source, cause))
    }
}

/// Reads a proof in either form, whatever the file's name. It must be on `key_curve`, if that is given.
/// Otherwise JSON that names no curve is taken for rapidsnark's, and so for BN254.
pub fn read_proof(source: &Source, key_curve: Option<CurveKind>) -> Result<Proof> {
    let choose_curve = |found: Option<CurveKind>| match (found, key_curve) {
        (Some(found), Some(wanted)) if found != wanted => {
            Err(source.error(format_args!("this proof is on {found}, and the key on {wanted}")))
        }
        _ => Ok(found.or(key_curve).unwrap_or(CurveKind::Bn254)),
    };
    let binary = source.kind().is_none();
    match CurveKind::ALL.into_iter().find(|curve| curve.proof_bytes() as u64 == source.bytes()) {
        Some(curve) if binary => {
            let bytes = source.read(0, source.bytes(), "a proof")?;
            Proof::from_bytes(choose_curve(Some(curve))?, &bytes).map_err(|cause| invalid(source, cause))
        }
        _ if binary && source.text(KIND).is_err() => {
            Err(source.error(format_args!("this is not {KIND}: it has {} bytes", source.bytes())))
        }
        _ => {
            let proof: ProofJson = json::read(source, KIND)?;
            json::check_protocol(source, proof.protocol.as_deref())?;
            let named = proof.curve.as_ref().map(|name| json::curve(source, name)).transpose()?;
            on_curve!(choose_curve(named)?, C => proof.decode::<C>(source))
        }
    }
}

fn invalid(source: &Source, cause: ProofError) -> Error {
    source.error(cause).in_invalid_proof()
}

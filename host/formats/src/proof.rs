//! Proof files: snarkjs' JSON, or bytes.

use crate::json::{JobJson, point_from_json, point_to_json};
use crate::signature::{Signature, as_text};
use crate::{Error, Result, Source, json};
use proofrack_groth16::curve::Pairing;
use proofrack_groth16::{CurveKind, Proof, ProofError, on_curve};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const KIND: &str = "a proof (snarkjs' JSON, or 192 bytes on BLS12-381 and 256 on BN254)";

/// A proof takes 1 KiB, but the JSON of its job also has the public inputs and the phases.
pub(crate) const MAX_PROOF_BYTES: u64 = 4 << 20;

/// A proof as snarkjs' JSON has it, with the fields in its order.
#[derive(Serialize)]
pub struct ProofJson {
    pi_a: Value,
    pi_b: Value,
    pi_c: Value,
    protocol: &'static str,
    curve: &'static str,
}

/// The same fields as they are read. rapidsnark leaves out `curve`.
#[derive(Deserialize)]
#[serde(expecting = "an object with pi_a, pi_b and pi_c")]
struct ProofText<'a> {
    #[serde(borrow)]
    pi_a: &'a RawValue,
    pi_b: &'a RawValue,
    pi_c: &'a RawValue,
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
        Self { pi_a, pi_b, pi_c, protocol: "groth16", curve: proof.curve().snarkjs_name() }
    }
}

impl ProofText<'_> {
    fn decode<C: Pairing>(&self, source: &Source) -> Result<Proof> {
        let a = point_from_json(source, "pi_a", self.pi_a)?;
        let b = point_from_json(source, "pi_b", self.pi_b)?;
        let c = point_from_json(source, "pi_c", self.pi_c)?;
        Proof::checked::<C>(a, b, c).map_err(|cause| invalid(source, cause))
    }
}

/// Reads a proof in either form or from the JSON of its job, whatever the file's name. It must be on `key_curve`,
/// if that is given. Otherwise JSON that names no curve is taken for rapidsnark's, and so for BN254.
pub fn read_proof(source: &Source, key_curve: Option<CurveKind>) -> Result<Proof> {
    let choose_curve = |found: Option<CurveKind>| match (found, key_curve) {
        (Some(found), Some(wanted)) if found != wanted => {
            Err(source.error(format_args!("this proof is on {found}, and the key on {wanted}")))
        }
        _ => Ok(found.or(key_curve).unwrap_or(CurveKind::Bn254)),
    };
    let start = source.start();
    if as_text(&start).is_some() {
        let text = json::text(source, MAX_PROOF_BYTES, KIND)?;
        let text = match JobJson::of(&text) {
            Some(job) => job.part(source, job.proof)?,
            None => &text,
        };
        let proof: ProofText<'_> = json::object(source, KIND, text)?;
        json::check_protocol(source, proof.protocol.as_deref())?;
        let named = proof.curve.as_ref().map(|name| json::curve(source, name)).transpose()?;
        return on_curve!(choose_curve(named)?, C => proof.decode::<C>(source));
    }
    let curve = CurveKind::ALL.into_iter().find(|curve| curve.proof_bytes() == start.len());
    match curve.map(|curve| (curve, Proof::from_bytes(curve, &start))) {
        // A proof's first bytes are random, so once in millions they are another format's magic word.
        Some((curve, decoded)) if decoded.is_ok() || Signature::of(source).is_none() => {
            choose_curve(Some(curve)).and_then(|_| decoded.map_err(|cause| invalid(source, cause)))
        }
        _ => Err(source.is_not(KIND)),
    }
}

fn invalid(source: &Source, cause: ProofError) -> Error {
    source.error(cause).in_invalid_proof()
}

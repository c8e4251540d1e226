//! Verifying keys, and snarkjs' `verification_key.json`.

use super::{params, zkey};
use crate::json::{self, point_from_json};
use crate::{FileKind, Result, Source};
use proofrack_groth16::curve::{CheckedPoint, Pairing};
use proofrack_groth16::{VerifyingKey, on_curve};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

const KIND: &str = "a verifying key";

/// Read first, so that a PLONK key is refused for its protocol, and not for a missing field.
#[derive(Deserialize)]
#[serde(expecting = "an object with vk_alpha_1, vk_beta_2, vk_gamma_2, vk_delta_2 and IC")]
struct ProtocolField {
    protocol: Option<String>,
}

/// `vk_alphabeta_12` is left unread: the verifier works it out from α and β.
#[derive(Deserialize)]
struct JsonKey {
    curve: String,
    #[serde(rename = "nPublic")]
    public_inputs: Option<Value>,
    vk_alpha_1: Value,
    vk_beta_2: Value,
    vk_gamma_2: Value,
    vk_delta_2: Value,
    #[serde(rename = "IC")]
    ic: Vec<Value>,
}

/// Reads snarkjs' or bellperson's verifying key, or the one inside a proving key.
pub fn read_verifying_key(source: &Source) -> Result<VerifyingKey> {
    let is_text = source.ascii_start().is_some_and(|start| !start.contains('\0'));
    match FileKind::of(source) {
        FileKind::Zkey => zkey::read_verifying_key(source),
        // Other text is most likely JSON with something before it, and that reader says where.
        _ if source.is_json() || is_text => read_json(source),
        _ => params::read_verifying_key(source),
    }
}

fn read_json(source: &Source) -> Result<VerifyingKey> {
    match FileKind::of(source) {
        FileKind::Proof => return Err(source.error("this is a proof, not a key")),
        FileKind::PublicInputs => return Err(source.error("this is a list of public inputs, not a key")),
        _ => {}
    }
    json::check_protocol(source, json::read::<ProtocolField>(source, KIND)?.protocol.as_deref())?;
    let key: JsonKey = json::read(source, KIND)?;
    let Some(takes) = key.ic.len().checked_sub(1) else {
        return Err(source.error("its list IC is empty"));
    };
    if let Some(claim) = key.public_inputs.as_ref().filter(|claim| json::natural(claim) != Some(takes.into()))
    {
        let claim = claim.to_string();
        return Err(source.error(format_args!("nPublic is {claim:.20}, and its list IC needs {takes}")));
    }
    on_curve!(json::curve(source, &key.curve)?, C => key.decode::<C>(source))
}

impl JsonKey {
    fn decode<C: Pairing>(&self, source: &Source) -> Result<VerifyingKey> {
        let ic = |(index, value)| point::<C::G1>(source, &format!("point {index} of IC"), value);
        Ok(VerifyingKey {
            curve: C::KIND,
            alpha_g1: point::<C::G1>(source, "vk_alpha_1", &self.vk_alpha_1)?,
            beta_g2: point::<C::G2>(source, "vk_beta_2", &self.vk_beta_2)?,
            gamma_g2: point::<C::G2>(source, "vk_gamma_2", &self.vk_gamma_2)?,
            delta_g2: point::<C::G2>(source, "vk_delta_2", &self.vk_delta_2)?,
            ic: self.ic.par_iter().enumerate().with_min_len(16).map(ic).collect::<Result<_>>()?,
        })
    }
}

fn point<P: CheckedPoint>(source: &Source, name: &str, value: &Value) -> Result<Vec<u64>> {
    let checked = point_from_json::<P>(source, name, value)?.and_then(|point| point.finite()?.in_subgroup());
    checked.map(|point| point.to_limbs()).map_err(|cause| source.error(format_args!("{name} {cause}")))
}

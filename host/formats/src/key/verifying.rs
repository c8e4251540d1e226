//! Verifying keys, and snarkjs' `verification_key.json`.

use super::{params, zkey};
use crate::json::{self, point_from_json, point_to_json};
use crate::signature::as_text;
use crate::{FileKind, Result, Source};
use num_bigint::BigUint;
use proofrack_groth16::curve::{CheckedPoint, Pairing};
use proofrack_groth16::{VerifyingKey, on_curve};
use proofrack_plugin_api::curve::Point;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const KIND: &str = "a verifying key";

/// Enough for 30,000 public inputs. A proving key holds a verifying key of any size.
pub(crate) const MAX_JSON_KEY_BYTES: u64 = 8 << 20;

/// Read first, so that a PLONK key is refused for its protocol, and not for a missing field.
#[derive(Deserialize)]
#[serde(expecting = "an object with vk_alpha_1, vk_beta_2, vk_gamma_2, vk_delta_2 and IC")]
struct ProtocolField {
    protocol: Option<String>,
}

/// `vk_alphabeta_12` is left unread: the verifier works it out from α and β.
#[derive(Deserialize)]
struct JsonKey<'a> {
    curve: String,
    #[serde(borrow, rename = "nPublic")]
    public_inputs: Option<&'a RawValue>,
    vk_alpha_1: &'a RawValue,
    vk_beta_2: &'a RawValue,
    vk_gamma_2: &'a RawValue,
    vk_delta_2: &'a RawValue,
    #[serde(rename = "IC")]
    ic: &'a RawValue,
}

/// A verifying key as snarkjs' JSON has it, with the fields in its order.
#[derive(Serialize)]
pub struct VerifyingKeyJson {
    protocol: &'static str,
    curve: &'static str,
    #[serde(rename = "nPublic")]
    public_inputs: usize,
    vk_alpha_1: Value,
    vk_beta_2: Value,
    vk_gamma_2: Value,
    vk_delta_2: Value,
    vk_alphabeta_12: [[[String; 2]; 3]; 2],
    #[serde(rename = "IC")]
    ic: Vec<Value>,
}

impl VerifyingKeyJson {
    /// The JSON of a key.
    pub fn of(key: &VerifyingKey) -> Self {
        on_curve!(key.curve, C => Self::on::<C>(key))
    }

    fn on<C: Pairing>(key: &VerifyingKey) -> Self {
        use std::array::from_fn;
        let alpha = C::G1::from_limbs(&key.alpha_g1);
        let [beta, gamma, delta] = [&key.beta_g2, &key.gamma_g2, &key.delta_g2].map(|p| C::G2::from_limbs(p));
        let pairing = C::pairing_coefficients(alpha, beta);
        let coefficients = Vec::from_iter(pairing.chunks(pairing.len() / 12).map(BigUint::from_bytes_be));
        Self {
            protocol: "groth16",
            curve: C::SNARKJS_NAME,
            public_inputs: key.public_inputs(),
            vk_alpha_1: point_to_json(&alpha),
            vk_beta_2: point_to_json(&beta),
            vk_gamma_2: point_to_json(&gamma),
            vk_delta_2: point_to_json(&delta),
            vk_alphabeta_12: from_fn(|i| {
                from_fn(|j| from_fn(|k| coefficients[6 * i + 2 * j + k].to_string()))
            }),
            ic: key.ic.iter().map(|point| point_to_json(&C::G1::from_limbs(point))).collect(),
        }
    }

    /// The file that snarkjs writes, byte for byte, so that its digest is the same. It has no final newline.
    pub fn to_bytes(&self) -> Vec<u8> {
        json::to_bytes(self).trim_ascii_end().into()
    }
}

/// Reads snarkjs' or bellperson's verifying key, or the one inside a proving key.
pub fn read_verifying_key(source: &Source) -> Result<VerifyingKey> {
    match FileKind::of(source) {
        FileKind::Zkey => zkey::read_verifying_key(source),
        FileKind::Proof => Err(source.error("this is a proof, not a key")),
        FileKind::PublicInputs => Err(source.error("this is a list of public inputs, not a key")),
        FileKind::JsonWitness => Err(source.error("this is a list of values, not a key")),
        // Other text is most likely JSON with something before it, and that reader says where.
        _ if as_text(&source.start()).is_some() => read_json(source),
        _ => params::read_verifying_key(source),
    }
}

fn read_json(source: &Source) -> Result<VerifyingKey> {
    let text = json::text(source, MAX_JSON_KEY_BYTES, KIND)?;
    json::check_protocol(source, json::object::<ProtocolField>(source, KIND, &text)?.protocol.as_deref())?;
    let key: JsonKey<'_> = json::object(source, KIND, &text)?;
    let mut ic = Vec::new();
    json::for_each_item(source, "a verifying key, in its list IC", key.ic.get(), |_, point| {
        ic.push(point);
        Ok(())
    })?;
    let Some(takes) = ic.len().checked_sub(1) else {
        return Err(source.error("its list IC is empty"));
    };
    let agrees =
        |claim: &Value| json::natural(claim) == Some(takes.into()) || claim.as_f64() == Some(takes as f64);
    if let Some(claim) = key.public_inputs.map(json::tree).filter(|claim| !agrees(claim)) {
        let claim = claim.to_string();
        return Err(source.error(format_args!("nPublic is {claim:.20}, and its list IC needs {takes}")));
    }
    on_curve!(json::curve(source, &key.curve)?, C => key.decode::<C>(source, &ic))
}

impl JsonKey<'_> {
    fn decode<C: Pairing>(&self, source: &Source, ic: &[&RawValue]) -> Result<VerifyingKey> {
        let ic_point = |(index, text)| point::<C::G1>(source, &format!("point {index} of IC"), text);
        Ok(VerifyingKey {
            curve: C::KIND,
            alpha_g1: point::<C::G1>(source, "vk_alpha_1", self.vk_alpha_1)?,
            beta_g2: point::<C::G2>(source, "vk_beta_2", self.vk_beta_2)?,
            gamma_g2: point::<C::G2>(source, "vk_gamma_2", self.vk_gamma_2)?,
            delta_g2: point::<C::G2>(source, "vk_delta_2", self.vk_delta_2)?,
            ic: ic.par_iter().copied().enumerate().with_min_len(16).map(ic_point).collect::<Result<_>>()?,
        })
    }
}

fn point<P: CheckedPoint>(source: &Source, name: &str, text: &RawValue) -> Result<Vec<u64>> {
    let checked = point_from_json::<P>(source, name, text)?.and_then(|point| point.finite()?.in_subgroup());
    checked.map(|point| point.to_limbs()).map_err(|cause| source.error(format_args!("{name} {cause}")))
}

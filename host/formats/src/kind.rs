//! What a file is, told from its content.

use crate::{Source, json};
use proofrack_groth16::CurveKind;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::collections::HashMap;

/// The likeliest kind of a file. Only reading it as that kind shows whether it is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// snarkjs' proving key.
    Zkey,
    /// bellperson's parameter file.
    Parameters,
    /// snarkjs' or bellperson's verifying key.
    VerifyingKey,
    /// An `.r1cs` circuit.
    Circuit,
    /// A `.wtns` witness.
    Witness,
    /// A proof, as JSON or bytes.
    Proof,
    /// A JSON list.
    PublicInputs,
    /// None of these.
    Unknown,
}

impl FileKind {
    /// Looks at the start of a file, or at all of one that is JSON.
    pub fn of(source: &Source) -> Self {
        match source.read(0, 4, "its start").as_deref() {
            Ok(b"zkey") => Self::Zkey,
            Ok(b"r1cs") => Self::Circuit,
            Ok(b"wtns") => Self::Witness,
            _ if source.is_json() => Self::of_json(source),
            _ if CurveKind::ALL.iter().any(|curve| curve.proof_bytes() as u64 == source.bytes()) => {
                Self::Proof
            }
            _ => Self::of_bellperson(source),
        }
    }

    fn of_json(source: &Source) -> Self {
        match json::read::<HashMap<String, IgnoredAny>>(source, "JSON") {
            Ok(fields) if fields.contains_key("pi_a") => Self::Proof,
            Ok(fields) if fields.contains_key("vk_alpha_1") => Self::VerifyingKey,
            Err(_) if json::read::<Vec<Value>>(source, "JSON").is_ok() => Self::PublicInputs,
            _ => Self::Unknown,
        }
    }

    /// bellperson's files have no magic word, but the length of their list IC must fit the file.
    fn of_bellperson(source: &Source) -> Self {
        const SETUP_POINTS_BYTES: u64 = 864;
        const G1_BYTES: u64 = 96;
        let Ok(count) = source.read(SETUP_POINTS_BYTES, 4, "its list IC") else { return Self::Unknown };
        let count = u64::from(u32::from_be(bytemuck::pod_read_unaligned(&count)));
        match source.bytes().checked_sub(SETUP_POINTS_BYTES + 4 + count * G1_BYTES) {
            Some(0) => Self::VerifyingKey,
            Some(_) => Self::Parameters,
            None => Self::Unknown,
        }
    }
}

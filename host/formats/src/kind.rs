//! What a file is, told from its content.

use crate::Source;
use crate::json::{self, JobJson};
use crate::key::{MAX_JSON_KEY_BYTES, starts_with_point};
use crate::signature::{Signature, as_text};
use proofrack_groth16::CurveKind;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::path::Path;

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
    /// A JSON list that starts with the constant 1 and goes on. Public inputs can do so too, so a file with `public`
    /// in its name is never taken for a witness.
    JsonWitness,
    /// A proof, as JSON or bytes, or the JSON of a job.
    Proof,
    /// Any other JSON list.
    PublicInputs,
    /// None of these.
    Unknown,
}

/// The fields that tell a proof from a verifying key.
#[derive(Deserialize)]
struct TellingFields {
    pi_a: Option<IgnoredAny>,
    vk_alpha_1: Option<IgnoredAny>,
}

impl FileKind {
    /// Looks at the start of a file, or at all of a JSON object.
    pub fn of(source: &Source) -> Self {
        let start = source.start();
        match (Signature::of(source), start.first_chunk()) {
            (Some(Signature { advice: Some(_), .. }), _) => Self::Unknown,
            (_, Some(b"zkey")) => Self::Zkey,
            (_, Some(b"r1cs")) => Self::Circuit,
            (_, Some(b"wtns")) => Self::Witness,
            (Some(_), _) => {
                let text = as_text(&start).unwrap_or_default();
                text.strip_prefix('[')
                    .map_or_else(|| Self::of_object(source, &text), |it| Self::of_list(source, it))
            }
            _ if starts_with_point(source) => Self::of_bellperson(source),
            _ if CurveKind::ALL.iter().any(|curve| curve.proof_bytes() as u64 == source.bytes()) => {
                Self::Proof
            }
            _ => Self::Unknown,
        }
    }

    fn of_list(source: &Source, items: &str) -> Self {
        let first = items.split_once(',').and_then(|(first, _)| serde_json::from_str(first).ok());
        let name = Path::new(source.name()).file_name().unwrap_or_default().to_ascii_lowercase();
        let says_public = name.to_string_lossy().contains("public");
        match first.and_then(|first| json::natural(&first)) {
            Some(first) if first == 1u8.into() && !says_public => Self::JsonWitness,
            _ => Self::PublicInputs,
        }
    }

    fn of_object(source: &Source, start: &str) -> Self {
        // This also holds for a key that is damaged, or too large to read.
        if start.contains("\"vk_alpha_1\"") {
            return Self::VerifyingKey;
        }
        let text = json::text(source, MAX_JSON_KEY_BYTES, "JSON").unwrap_or_default();
        match serde_json::from_str(&text) {
            Ok(TellingFields { pi_a: Some(_), .. }) => Self::Proof,
            Ok(TellingFields { vk_alpha_1: Some(_), .. }) => Self::VerifyingKey,
            _ if JobJson::of(&text).is_some() => Self::Proof,
            _ => Self::Unknown,
        }
    }

    /// A parameter file goes on after its list IC, where a verifying key ends.
    fn of_bellperson(source: &Source) -> Self {
        const SETUP_POINTS_BYTES: u64 = 864;
        const G1_BYTES: u64 = 96;
        let Ok(count) = source.read(SETUP_POINTS_BYTES, 4, "its list IC") else { return Self::Parameters };
        let end =
            SETUP_POINTS_BYTES + 4 + G1_BYTES * u64::from(u32::from_be(bytemuck::pod_read_unaligned(&count)));
        match source.require(end, "its list IC").and_then(|()| source.is_longer_than(end)) {
            Ok(false) => Self::VerifyingKey,
            _ => Self::Parameters,
        }
    }
}

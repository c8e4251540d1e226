//! The output of commit phase 1, bare or wrapped.

use base64::prelude::{BASE64_STANDARD, Engine};
use filecoin_proofs_api::seal::SealCommitPhase1Output;
use serde::Deserialize;

/// What lotus-bench writes. Any other object has neither field.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", expecting = "an object")]
struct Wrapper {
    phase1_out: Option<String>,
    sector_size: Option<u64>,
}

/// Takes the JSON of the Filecoin crates, that JSON in base64 as a string of Lotus's API, or lotus-bench's wrapper.
pub(crate) fn parse(text: &str) -> Result<SealCommitPhase1Output, String> {
    let foreign = |cause| format!("this is not the output of commit phase 1: {cause}");
    let wrapper = match text.trim_start().starts_with('"') {
        true => serde_json::from_str(text).map(|text| Wrapper { phase1_out: Some(text), sector_size: None }),
        false => serde_json::from_str(text),
    };
    let Wrapper { phase1_out, sector_size } = wrapper.map_err(foreign)?;
    let Some(encoded) = phase1_out else { return serde_json::from_str(text).map_err(foreign) };
    let inner =
        BASE64_STANDARD.decode(encoded).map_err(|cause| format!("Phase1Out is not base64: {cause}"))?;
    let output: SealCommitPhase1Output = serde_json::from_slice(&inner).map_err(foreign)?;
    match sector_size.filter(|&size| size != u64::from(output.registered_proof.sector_size())) {
        Some(size) => {
            Err(format!("its SectorSize is {size}, and its proof type {:?}", output.registered_proof))
        }
        None => Ok(output),
    }
}

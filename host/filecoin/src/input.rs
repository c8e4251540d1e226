//! The JSON that each kind of proof takes.

use crate::read::{self, Malformed};
use crate::{Kind, Partitions, ProofType, guarded, porep, post, snap};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use filecoin_proofs_api::seal::SealCommitPhase1Output;
use filecoin_proofs_api::{RegisteredPoStProof, RegisteredUpdateProof};
use proofrack_engine::Result;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

/// The input of a WindowPoSt or a WinningPoSt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct PostInput {
    /// Which PoSt it is.
    pub proof_type: ProofTypeName,
    /// The 32 bytes that the challenges come from.
    pub randomness: Base64,
    /// What `generate_single_vanilla_proof` returns for each sector, in the order of their numbers.
    pub vanilla_proofs: Vec<Base64>,
    /// How many partitions of the same WindowPoSt come before these sectors. Only V1's challenges depend on it.
    #[serde(default)]
    pub partition_index: u32,
}

/// The input of a SnapDeals update. Each commitment is 32 bytes, not a CID.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct SnapInput {
    /// Which update it is.
    pub proof_type: ProofTypeName,
    /// The commitment to the empty sector's replica.
    pub comm_r_old: Base64,
    /// The commitment to the new replica.
    pub comm_r_new: Base64,
    /// The commitment to the new data.
    pub comm_d_new: Base64,
    /// What `generate_partition_proofs` returns, one for each partition.
    pub vanilla_proofs: Vec<Base64>,
}

/// How an input gives its proof type.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "`proof_type` must be a name or a number")]
pub enum ProofTypeName {
    /// The chain's number for it.
    Number(u64),
    /// Any name that [`ProofType`] parses.
    Name(String),
}

/// Bytes, which are a string of padded base64 in JSON.
#[derive(Clone, Debug)]
pub struct Base64(pub Bytes);

/// A JSON string, which is not copied unless it has escapes. One may hold 50 MB.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl From<Vec<u8>> for Base64 {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let decoded = BASE64_STANDARD.decode(&*Text::deserialize(deserializer)?.0);
        decoded
            .map(Self::from)
            .map_err(|cause| D::Error::custom(format_args!("a string is not base64 ({cause})")))
    }
}

impl Base64 {
    /// The bytes of a field that has 32.
    pub(crate) fn array(&self, field: &str) -> read::Result<[u8; 32]> {
        self.0[..]
            .try_into()
            .map_err(|_| Malformed(format!("{field} has {} bytes, and needs 32", self.0.len())))
    }
}

/// How the chain knows a sector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectorName {
    /// The id of the miner's actor: 1000 for f01000.
    pub miner: u64,
    /// The sector's number.
    pub sector: u64,
}

/// A job's input, whose vanilla proofs are yet to be checked.
pub struct Input {
    name: String,
    content: Content,
}

enum Content {
    PoRep(Box<SealCommitPhase1Output>),
    Post(RegisteredPoStProof, PostInput),
    Snap(RegisteredUpdateProof, SnapInput),
}

impl Input {
    /// Reads the JSON of a kind of proof. Errors call it `name`.
    ///
    /// Only a PoRep takes `sector`, which must then give its replica id.
    pub fn parse(name: &str, kind: Kind, text: &str, sector: Option<SectorName>) -> Result<Self> {
        Ok(Self { name: name.into(), content: guarded(name, || Content::parse(kind, text, sector))? })
    }

    /// Takes a PoSt of this kind that did not come as JSON.
    pub fn of_post(name: &str, kind: Kind, input: PostInput) -> Result<Self> {
        Ok(Self { name: name.into(), content: guarded(name, || Content::post(kind, input))? })
    }

    /// Takes an update that did not come as JSON.
    pub fn of_snap(name: &str, input: SnapInput) -> Result<Self> {
        Ok(Self { name: name.into(), content: guarded(name, || Content::snap(input))? })
    }

    /// Its registered proof.
    pub fn proof_type(&self) -> ProofType {
        match &self.content {
            Content::PoRep(output) => ProofType::Seal(output.registered_proof),
            Content::Post(proof, _) => ProofType::Post(*proof),
            Content::Snap(proof, _) => ProofType::Update(*proof),
        }
    }

    /// Verifies the vanilla proofs, on the current rayon pool. This takes a moment, and finds what would otherwise
    /// fail only after minutes of synthesis and diagnosis.
    pub fn check(self) -> Result<Partitions> {
        let proof_type = self.proof_type();
        let partitions = guarded(&self.name, || match self.content {
            Content::PoRep(output) => porep::check(*output),
            Content::Post(proof, input) => post::check(proof, &input),
            Content::Snap(proof, input) => snap::check(proof, &input),
        })?;
        Ok(Partitions::new(self.name, proof_type, partitions))
    }
}

impl Content {
    fn parse(kind: Kind, text: &str, sector: Option<SectorName>) -> read::Result<Self> {
        if kind == Kind::PoRep {
            let output = parse_commit1(text)?;
            sector.map_or(Ok(()), |sector| porep::check_replica_id(&output, sector))?;
            return Ok(Self::PoRep(Box::new(output)));
        }
        read::require(sector.is_none(), || format!("a {kind} takes no miner and no sector"))?;
        match kind {
            Kind::Snap => Self::snap(parse_json(kind, text)?),
            _ => Self::post(kind, parse_json(kind, text)?),
        }
    }

    fn snap(input: SnapInput) -> read::Result<Self> {
        match input.proof_type.resolve(Kind::Snap)? {
            ProofType::Update(proof) => Ok(Self::Snap(proof, input)),
            other => Err(other_kind(other, Kind::Snap)),
        }
    }

    fn post(kind: Kind, input: PostInput) -> read::Result<Self> {
        match input.proof_type.resolve(kind)? {
            found @ ProofType::Post(proof) if found.kind() == kind => Ok(Self::Post(proof, input)),
            other => Err(other_kind(other, kind)),
        }
    }
}

impl ProofTypeName {
    fn resolve(&self, kind: Kind) -> read::Result<ProofType> {
        let (found, name) = match self {
            Self::Number(number) => (ProofType::numbered(kind, *number), number.to_string()),
            Self::Name(name) => (ProofType::named(kind, name), format!("`{name:.100}`")),
        };
        found.ok_or_else(|| Malformed(format!("its proof type, {name}, is not a registered proof")))
    }
}

fn other_kind(found: ProofType, expected: Kind) -> Malformed {
    Malformed(format!("its proof type, {found}, is for {}, not {expected}", found.kind()))
}

fn parse_json<T: DeserializeOwned>(kind: Kind, text: &str) -> read::Result<T> {
    serde_json::from_str(text)
        .map_err(|cause| Malformed(format!("this is not the input of a {kind}: {cause}")))
}

/// What lotus-bench writes, and Curio sends to cuzk.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Wrapper<'a> {
    #[serde(borrow)]
    phase1_out: Text<'a>,
    sector_size: Option<u64>,
}

/// Takes the JSON of the Filecoin crates, that JSON in base64 as a string of Lotus's API, or lotus-bench's wrapper.
fn parse_commit1(text: &str) -> read::Result<SealCommitPhase1Output> {
    let foreign = |cause| Malformed(format!("this is not the output of commit phase 1: {cause}"));
    // The bare form comes first, since it is the slowest to pass over.
    let bare_error = match serde_json::from_str(text) {
        Ok(output) => return Ok(output),
        Err(cause) => cause,
    };
    let wrapper = match text.trim_start().starts_with('"') {
        true => serde_json::from_str(text).map(|phase1_out| Wrapper { phase1_out, sector_size: None }),
        false if text.contains("\"Phase1Out\"") => serde_json::from_str(text),
        false => Err(bare_error),
    };
    let Wrapper { phase1_out, sector_size } = wrapper.map_err(foreign)?;
    let inner = BASE64_STANDARD.decode(&*phase1_out.0);
    let inner = inner.map_err(|cause| Malformed(format!("Phase1Out is not base64: {cause}")))?;
    let output: SealCommitPhase1Output = serde_json::from_slice(&inner).map_err(foreign)?;
    match sector_size.filter(|&size| size != u64::from(output.registered_proof.sector_size())) {
        Some(size) => Err(Malformed(format!(
            "its SectorSize is {size}, and its proof type {:?}",
            output.registered_proof
        ))),
        None => Ok(output),
    }
}

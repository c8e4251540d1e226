//! Registered proofs, their names and their keys.

use crate::{ReplicaTree, guarded, matrices, with_tree};
use filecoin_proofs::PoStType;
use filecoin_proofs_api::{RegisteredPoStProof, RegisteredSealProof, RegisteredUpdateProof};
use proofrack_circuits::R1cs;
use proofrack_engine::{Error, Result};
use proofrack_prover::StandardCircuit;
use serde::de::DeserializeOwned;
use std::convert::Infallible;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use storage_proofs_core::parameter_cache::{CacheableParameters, parameter_cache_params_path};
use storage_proofs_update::{EmptySectorUpdateCompound, PublicParams};

/// Go's name for an update starts so. The rest is also the name of a seal.
const UPDATE_PREFIX: &str = "RegisteredUpdateProof_";

/// What a storage provider proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// That it has sealed a sector. The proof is made in commit phase 2.
    PoRep,
    /// That it still stores the sectors of a deadline.
    WindowPost,
    /// That it stores the sector with which it has won a block.
    WinningPost,
    /// That it has put data into an empty sector: a SnapDeals update.
    Snap,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PoRep => "PoRep",
            Self::WindowPost => "WindowPoSt",
            Self::WinningPost => "WinningPoSt",
            Self::Snap => "SnapDeals",
        })
    }
}

/// A kind of proof at a size of sector and in a version, as the Filecoin crates register it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProofType {
    /// A PoRep.
    Seal(RegisteredSealProof),
    /// A WinningPoSt or a WindowPoSt.
    Post(RegisteredPoStProof),
    /// A SnapDeals update.
    Update(RegisteredUpdateProof),
}

/// A proof type for each key. The versions of a proof share their circuit.
const KEYED_TYPES: [ProofType; 20] = [
    ProofType::Seal(RegisteredSealProof::StackedDrg2KiBV1_1),
    ProofType::Seal(RegisteredSealProof::StackedDrg8MiBV1_1),
    ProofType::Seal(RegisteredSealProof::StackedDrg512MiBV1_1),
    ProofType::Seal(RegisteredSealProof::StackedDrg32GiBV1_1),
    ProofType::Seal(RegisteredSealProof::StackedDrg64GiBV1_1),
    ProofType::Post(RegisteredPoStProof::StackedDrgWinning2KiBV1),
    ProofType::Post(RegisteredPoStProof::StackedDrgWinning8MiBV1),
    ProofType::Post(RegisteredPoStProof::StackedDrgWinning512MiBV1),
    ProofType::Post(RegisteredPoStProof::StackedDrgWinning32GiBV1),
    ProofType::Post(RegisteredPoStProof::StackedDrgWinning64GiBV1),
    ProofType::Post(RegisteredPoStProof::StackedDrgWindow2KiBV1_2),
    ProofType::Post(RegisteredPoStProof::StackedDrgWindow8MiBV1_2),
    ProofType::Post(RegisteredPoStProof::StackedDrgWindow512MiBV1_2),
    ProofType::Post(RegisteredPoStProof::StackedDrgWindow32GiBV1_2),
    ProofType::Post(RegisteredPoStProof::StackedDrgWindow64GiBV1_2),
    ProofType::Update(RegisteredUpdateProof::StackedDrg2KiBV1),
    ProofType::Update(RegisteredUpdateProof::StackedDrg8MiBV1),
    ProofType::Update(RegisteredUpdateProof::StackedDrg512MiBV1),
    ProofType::Update(RegisteredUpdateProof::StackedDrg32GiBV1),
    ProofType::Update(RegisteredUpdateProof::StackedDrg64GiBV1),
];

/// The circuit of each of Filecoin's keys.
pub static STANDARD_CIRCUITS: [&dyn StandardCircuit; KEYED_TYPES.len()] = {
    let types: &'static [ProofType] = &KEYED_TYPES;
    let mut circuits: [&dyn StandardCircuit; KEYED_TYPES.len()] = [&types[0]; KEYED_TYPES.len()];
    let mut index = 0;
    while index < types.len() {
        circuits[index] = &types[index];
        index += 1;
    }
    circuits
};

impl ProofType {
    /// The variable that names the folder of keys.
    pub const FOLDER_VARIABLE: &str = "FIL_PROOFS_PARAMETER_CACHE";

    /// That folder unless the variable is set.
    pub const DEFAULT_FOLDER: &str = "/var/tmp/filecoin-proof-parameters";

    /// The type that the chain gives this number among the seals, the PoSts or the updates, whichever `kind` is.
    pub(crate) fn numbered(kind: Kind, number: u64) -> Option<Self> {
        // Those numbers follow the order of the crates' variants, which is also how bincode counts them.
        let bytes = u32::try_from(number).ok()?.to_le_bytes();
        match kind {
            Kind::PoRep => bincode::deserialize(&bytes).map(Self::Seal).ok(),
            Kind::WindowPost | Kind::WinningPost => bincode::deserialize(&bytes).map(Self::Post).ok(),
            Kind::Snap => bincode::deserialize(&bytes).map(Self::Update).ok(),
        }
    }

    /// As [`FromStr`], but where a seal and an update share a name, `kind` decides.
    pub(crate) fn named(kind: Kind, name: &str) -> Option<Self> {
        variant(name).filter(|_| kind == Kind::Snap).map(Self::Update).or_else(|| name.parse().ok())
    }

    /// What it proves.
    pub fn kind(self) -> Kind {
        match self {
            Self::Seal(_) => Kind::PoRep,
            Self::Post(proof) if proof.typ() == PoStType::Winning => Kind::WinningPost,
            Self::Post(_) => Kind::WindowPost,
            Self::Update(_) => Kind::Snap,
        }
    }

    /// The size of its sectors.
    pub fn sector_bytes(self) -> u64 {
        match self {
            Self::Seal(proof) => proof.sector_size().into(),
            Self::Post(proof) => proof.sector_size().into(),
            Self::Update(proof) => proof.sector_size().into(),
        }
    }

    /// Where the Filecoin crates look for its parameters, and for its verifying key.
    pub fn paths(self) -> Result<[PathBuf; 2]> {
        let settings = "the FIL_PROOFS_ settings";
        let key = match self {
            Self::Seal(proof) => guarded(settings, || proof.cache_params_path())?,
            Self::Post(proof) => guarded(settings, || proof.cache_params_path())?,
            Self::Update(_) => guarded(settings, || {
                Ok::<_, Infallible>(with_tree!(self.sector_bytes(), update_key_path(self.sector_bytes())))
            })?,
        };
        let verifying_key = key.with_extension("vk");
        Ok([key, verifying_key])
    }
}

/// `RegisteredUpdateProof::cache_params_path` does not serve: it gives the path of the PoRep key.
fn update_key_path<Tree: ReplicaTree>(sector_bytes: u64) -> PathBuf {
    let params = PublicParams::from_sector_size(sector_bytes);
    parameter_cache_params_path(&EmptySectorUpdateCompound::<Tree>::cache_identifier(&params))
}

impl StandardCircuit for ProofType {
    /// Such as `porep-32GiB`. The proof types that share a key share this.
    fn key_name(&self) -> String {
        let kind = match self.kind() {
            Kind::PoRep => "porep",
            Kind::WindowPost => "window-post",
            Kind::WinningPost => "winning-post",
            Kind::Snap => "snap",
        };
        let power = (self.sector_bytes().ilog2() / 10).min(3);
        format!(
            "{kind}-{}{}",
            self.sector_bytes() >> (10 * power),
            ["B", "KiB", "MiB", "GiB"][power as usize]
        )
    }

    fn key_path(&self) -> Result<PathBuf> {
        self.paths().map(|[key, _]| key)
    }

    fn may_be_key(&self, path: &Path) -> bool {
        let has_prefix =
            |path: &Path| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"v28-"));
        has_prefix(path) || path.canonicalize().is_ok_and(|real| has_prefix(&real))
    }

    fn is_official_key(&self, verifying_key: &[u8]) -> Result<bool> {
        self.is_networks_key(verifying_key)
    }

    fn missing_key_advice(&self) -> String {
        format!(
            "the key for {self} is missing: fetch it with `lotus fetch-params {bytes}` or `curio fetch-params {bytes}`, \
             or name its folder with `key_folder` under [filecoin] or with {variable}. \
             `proofrack setup --filecoin {name}` makes a key for tests",
            bytes = self.sector_bytes(),
            variable = Self::FOLDER_VARIABLE,
            name = self.key_name(),
        )
    }

    /// A PoRep and an update are nearly all SHA-256, and a PoSt Poseidon.
    fn wide_wires(&self, wires: usize) -> usize {
        if matches!(self, Self::Post(_)) { wires } else { wires / 50 }
    }

    fn record(&self) -> Result<R1cs> {
        matrices::record(*self)
    }
}

/// The variant of one of the crates' enums that has this name.
fn variant<Enum: DeserializeOwned>(name: &str) -> Option<Enum> {
    serde_json::from_value(name.into()).ok()
}

/// Takes the Filecoin crates' name, Go's name with or without its prefix, or the name of a key.
impl FromStr for ProofType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let seal = || {
            let name = name.strip_prefix("RegisteredSealProof_").unwrap_or(name);
            variant(&name.replace("_NiPoRep", "_NonInteractivePoRep")).map(Self::Seal)
        };
        // Go's WindowPoSt V1_1 is the crates' V1_2.
        let post = || {
            let name = name.strip_prefix("RegisteredPoStProof_").unwrap_or(name);
            variant(&name.replace("V1_1", "V1_2")).map(Self::Post)
        };
        let update = || variant(name.strip_prefix(UPDATE_PREFIX)?).map(Self::Update);
        let of_key = || KEYED_TYPES.into_iter().find(|proof_type| proof_type.key_name() == name);
        seal().or_else(post).or_else(update).or_else(of_key).ok_or_else(|| {
            let examples = "StackedDrg32GiBV1_1, StackedDrgWindow32GiBV1_1, winning-post-2KiB or snap-32GiB";
            Error::bad_input(format_args!("`{name}` is not a registered proof, such as {examples}"))
        })
    }
}

impl fmt::Display for ProofType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seal(proof) => write!(f, "{proof:?}"),
            Self::Post(proof) => write!(f, "{proof:?}"),
            Self::Update(proof) => write!(f, "{UPDATE_PREFIX}{proof:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    use storage_proofs_core::parameter_cache::get_parameter_data_from_id;

    #[test]
    fn each_key_has_a_name_of_its_own_and_a_file_that_the_ceremony_published() {
        for proof_type in KEYED_TYPES {
            for path in proof_type.paths().unwrap() {
                let file = path.file_name().unwrap().to_str().unwrap();
                let published = get_parameter_data_from_id(file).expect(file);
                assert!(proof_type.may_be_key(&path));
                assert_eq!(published.sector_size, proof_type.sector_bytes());
            }
            assert_eq!(proof_type.key_name().parse::<ProofType>().unwrap(), proof_type);
            assert_eq!(proof_type.to_string().parse::<ProofType>().unwrap(), proof_type);
        }
        let paths = BTreeSet::from_iter(STANDARD_CIRCUITS.iter().map(|circuit| circuit.key_path().unwrap()));
        assert_eq!(paths.len(), KEYED_TYPES.len());
    }

    #[test]
    fn gos_names_and_the_chains_numbers_mean_the_crates_types() {
        for (kind, number, go, ours) in [
            (Kind::PoRep, 8, "RegisteredSealProof_StackedDrg32GiBV1_1", "StackedDrg32GiBV1_1"),
            (
                Kind::PoRep,
                15,
                "StackedDrg2KiBV1_2_Feat_NiPoRep",
                "StackedDrg2KiBV1_2_Feat_NonInteractivePoRep",
            ),
            (
                Kind::WinningPost,
                4,
                "RegisteredPoStProof_StackedDrgWinning64GiBV1",
                "StackedDrgWinning64GiBV1",
            ),
            (Kind::WindowPost, 8, "StackedDrgWindow32GiBV1", "StackedDrgWindow32GiBV1"),
            (Kind::WindowPost, 13, "StackedDrgWindow32GiBV1_1", "StackedDrgWindow32GiBV1_2"),
            (Kind::Snap, 1, "StackedDrg8MiBV1", "RegisteredUpdateProof_StackedDrg8MiBV1"),
        ] {
            assert_eq!(ProofType::named(kind, go).unwrap().to_string(), ours);
            assert_eq!(ProofType::numbered(kind, number).unwrap().to_string(), ours);
        }
        assert_eq!([5, 1 << 32].map(|number| ProofType::numbered(Kind::Snap, number)), [None; 2]);
    }
}

//! Registered proofs, and their keys.

use crate::partition::Stacked;
use crate::{Partition, guarded};
use filecoin_proofs::parameters::{public_params, window_post_public_params, winning_post_public_params};
use filecoin_proofs::{MerkleTreeTrait, PoStType, SECTOR_SIZE_32_GIB, SECTOR_SIZE_64_GIB};
use filecoin_proofs::{SectorShapeBase, SectorShapeSub8, SectorShapeTop2};
use filecoin_proofs_api::{RegisteredPoStProof, RegisteredSealProof};
use proofrack_circuits::{R1cs, record};
use proofrack_engine::{Error, Result};
use proofrack_prover::{StandardCircuit, synthesis_error};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::StackedCompound;
use storage_proofs_post::fallback::FallbackPoStCompound;

/// A kind of proof that has a key, by its name in the Filecoin crates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProofType {
    /// A PoRep.
    Seal(RegisteredSealProof),
    /// A WinningPoSt or a WindowPoSt.
    Post(RegisteredPoStProof),
}

/// A proof type for each key. The versions of a proof share their circuit.
pub static STANDARD_CIRCUITS: [&dyn StandardCircuit; 15] = [
    &ProofType::Seal(RegisteredSealProof::StackedDrg2KiBV1_1),
    &ProofType::Seal(RegisteredSealProof::StackedDrg8MiBV1_1),
    &ProofType::Seal(RegisteredSealProof::StackedDrg512MiBV1_1),
    &ProofType::Seal(RegisteredSealProof::StackedDrg32GiBV1_1),
    &ProofType::Seal(RegisteredSealProof::StackedDrg64GiBV1_1),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWinning2KiBV1),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWinning8MiBV1),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWinning512MiBV1),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWinning32GiBV1),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWinning64GiBV1),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWindow2KiBV1_2),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWindow8MiBV1_2),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWindow512MiBV1_2),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWindow32GiBV1_2),
    &ProofType::Post(RegisteredPoStProof::StackedDrgWindow64GiBV1_2),
];

impl ProofType {
    /// The variable that names the folder of keys.
    pub const FOLDER_VARIABLE: &str = "FIL_PROOFS_PARAMETER_CACHE";

    /// Where the Filecoin crates look for its parameters, and for its verifying key.
    pub fn paths(self) -> Result<[PathBuf; 2]> {
        let find = || match self {
            Self::Seal(proof) => {
                proof.cache_params_path().and_then(|key| Ok([key, proof.cache_verifying_key_path()?]))
            }
            Self::Post(proof) => {
                proof.cache_params_path().and_then(|key| Ok([key, proof.cache_verifying_key_path()?]))
            }
        };
        guarded("the FIL_PROOFS_ settings", find)
    }

    fn sector_bytes(self) -> u64 {
        match self {
            Self::Seal(proof) => proof.sector_size().into(),
            Self::Post(proof) => proof.sector_size().into(),
        }
    }

    fn record_shape<Tree: MerkleTreeTrait + 'static>(
        self,
        wrap: fn(Stacked<Tree>) -> Partition,
    ) -> Result<R1cs> {
        let recorded = match self {
            Self::Seal(proof) => {
                let params = guarded(self, || public_params::<Tree>(&proof.as_v1_config()))?;
                record(wrap(StackedCompound::blank_circuit(&params)))
            }
            Self::Post(proof) => {
                let params = guarded(self, || match proof.typ() {
                    PoStType::Winning => winning_post_public_params::<Tree>(&proof.as_v1_config()),
                    PoStType::Window => window_post_public_params::<Tree>(&proof.as_v1_config()),
                })?;
                record(FallbackPoStCompound::<Tree>::blank_circuit(&params))
            }
        };
        recorded.map_err(synthesis_error)
    }
}

impl StandardCircuit for ProofType {
    /// Such as `porep-32GiB`. The proof types that share a key share this.
    fn key_name(&self) -> String {
        let kind = match self {
            Self::Seal(_) => "porep",
            Self::Post(proof) if proof.typ() == PoStType::Winning => "winning-post",
            Self::Post(_) => "window-post",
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

    fn missing_key_advice(&self) -> String {
        format!("the key for {self} is missing: fetch it, or set {} to its folder", Self::FOLDER_VARIABLE)
    }

    /// A PoRep is nearly all SHA-256, and a PoSt Poseidon.
    fn wide_wires(&self, wires: usize) -> usize {
        if matches!(&self, Self::Seal(_)) { wires / 50 } else { wires }
    }

    fn record(&self) -> Result<R1cs> {
        match self.sector_bytes() {
            SECTOR_SIZE_32_GIB => self.record_shape::<SectorShapeSub8>(Partition::Sub8),
            SECTOR_SIZE_64_GIB => self.record_shape::<SectorShapeTop2>(Partition::Top2),
            _ => self.record_shape::<SectorShapeBase>(Partition::Base),
        }
    }
}

impl FromStr for ProofType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let seal = serde_json::from_value(name.into()).map(Self::Seal);
        seal.or_else(|_| serde_json::from_value(name.into()).map(Self::Post)).map_err(|_| {
            let examples = "StackedDrg32GiBV1_1, StackedDrgWinning2KiBV1 or StackedDrgWindow2KiBV1_2";
            Error::bad_input(format_args!("`{name}` is not a registered proof, such as {examples}"))
        })
    }
}

impl fmt::Display for ProofType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seal(proof) => write!(f, "{proof:?}"),
            Self::Post(proof) => write!(f, "{proof:?}"),
        }
    }
}

//! The matrices of each proof type, recorded from the Filecoin crates' blank circuits.
//!
//! A PoRep repeats one gadget for each challenge, and a PoSt one for each sector. So only the first is recorded,
//! and the rest are copies of it. That takes seconds where a whole 32 GiB circuit takes minutes.

use crate::{ProofType, ReplicaTree, guarded, post, with_tree};
use filecoin_proofs::DefaultPieceHasher;
use filecoin_proofs::parameters::public_params;
use proofrack_circuits::R1cs;
use proofrack_engine::Result;
use proofrack_prover::synthesis_error;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::{Challenges, StackedCompound};
use storage_proofs_post::fallback::{self, FallbackPoStCompound};
use storage_proofs_update::{self as update, EmptySectorUpdateCompound};

pub(crate) fn record(proof_type: ProofType) -> Result<R1cs> {
    with_tree!(proof_type.sector_bytes(), record_with_tree(proof_type))
}

fn record_with_tree<Tree: ReplicaTree>(proof_type: ProofType) -> Result<R1cs> {
    let recorded = match proof_type {
        ProofType::Seal(seal) => {
            let params = guarded(proof_type, || public_params::<Tree>(&seal.as_v1_config()))?;
            proofrack_circuits::record_repeated(params.challenges.num_challenges_per_partition(), |count| {
                let mut params = params.clone();
                params.challenges = Challenges::new_interactive(count);
                StackedCompound::<Tree, DefaultPieceHasher>::blank_circuit(&params)
            })
        }
        ProofType::Post(post) => {
            let params = guarded(proof_type, || post::public_params(post))?;
            proofrack_circuits::record_repeated(params.sector_count, |sector_count| {
                FallbackPoStCompound::<Tree>::blank_circuit(&fallback::PublicParams {
                    sector_count,
                    ..params
                })
            })
        }
        ProofType::Update(_) => {
            let params = update::PublicParams::from_sector_size(proof_type.sector_bytes());
            proofrack_circuits::record(EmptySectorUpdateCompound::<Tree>::blank_circuit(&params))
        }
    };
    recorded.map_err(synthesis_error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use filecoin_proofs::SectorShapeBase as Tree;
    use filecoin_proofs_api::RegisteredPoStProof::{StackedDrgWindow8MiBV1_2, StackedDrgWinning2KiBV1};
    use filecoin_proofs_api::RegisteredSealProof::StackedDrg2KiBV1_1;

    #[test]
    fn copies_of_one_sector_are_the_whole_post_circuit() {
        for post in [StackedDrgWinning2KiBV1, StackedDrgWindow8MiBV1_2] {
            let whole = FallbackPoStCompound::<Tree>::blank_circuit(&post::public_params(post).unwrap());
            assert!(record(ProofType::Post(post)).unwrap() == proofrack_circuits::record(whole).unwrap());
        }
    }

    #[test]
    fn copies_of_one_challenge_are_the_whole_porep_circuit() {
        let params = public_params::<Tree>(&StackedDrg2KiBV1_1.as_v1_config()).unwrap();
        let whole = StackedCompound::<Tree, DefaultPieceHasher>::blank_circuit(&params);
        assert!(
            record(ProofType::Seal(StackedDrg2KiBV1_1)).unwrap()
                == proofrack_circuits::record(whole).unwrap()
        );
    }
}

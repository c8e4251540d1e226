//! neptune's original Poseidon gadget, `circuit::poseidon_hash`, which Filecoin's keys were made for.
//!
//! neptune's own witness generator does not serve here: it follows `circuit2`, which has fewer wires.

use super::wires::Wires;
use blstrs::Scalar as Fr;
use filecoin_hashers::{POSEIDON_CONSTANTS_2, POSEIDON_CONSTANTS_8, POSEIDON_CONSTANTS_11};
use proofrack_cpu_backend::{Poseidon, PoseidonConstants, SparseMatrix, Trace};
use proofrack_plugin_api::curve::ScalarField;
use std::sync::LazyLock;
use storage_proofs_update::constants::POSEIDON_CONSTANTS_GEN_RANDOMNESS;

/// How many hashes to compute side by side.
pub(crate) const BATCH: usize = Poseidon::BATCH;

/// Mirrors Filecoin's Poseidon gadgets: `hash2_circuit`, `hash_multi_leaf_circuit` and `hash_single_column`.
///
/// # Panics
/// Unless there are 2, 8 or 11 numbers, as in the trees and columns of every registered proof.
pub(super) fn hash(wires: &mut Wires, preimage: &[Fr]) -> Fr {
    hash_each(std::slice::from_mut(wires), preimage)[0]
}

/// As [`hash`], with a preimage for each run of wires. They have one arity, and lie end to end.
pub(super) fn hash_each(runs: &mut [Wires], preimages: &[Fr]) -> Vec<Fr> {
    let poseidon = of_arity(preimages.len() / runs.len());
    digests_by(poseidon, preimages, Some(&mut |index, values| runs[index].plain_numbers(values)))
}

/// The digests of [`hash_each`], with no wires.
pub(crate) fn digests(arity: usize, preimages: &[Fr]) -> Vec<Fr> {
    digests_by(of_arity(arity), preimages, None)
}

/// Mirrors `poseidon_hash` with the domain tag for an update's φ, ρ and challenges.
pub(super) fn randomness(wires: &mut Wires, left: Fr, right: Fr) -> Fr {
    static RANDOMNESS: LazyLock<Poseidon> =
        LazyLock::new(|| from_neptune(&POSEIDON_CONSTANTS_GEN_RANDOMNESS));
    digests_by(&RANDOMNESS, &[left, right], Some(&mut |_, values| wires.plain_numbers(values)))[0]
}

fn digests_by(poseidon: &Poseidon, preimages: &[Fr], trace: Option<Trace<'_>>) -> Vec<Fr> {
    let digests = poseidon.hash(&Vec::from_iter(preimages.iter().map(Fr::to_scalar)), trace);
    digests.iter().map(|digest| Fr::from_scalar(digest).expect("a digest is below r")).collect()
}

fn of_arity(arity: usize) -> &'static Poseidon {
    static TWO: LazyLock<Poseidon> = LazyLock::new(|| from_neptune(&POSEIDON_CONSTANTS_2));
    static EIGHT: LazyLock<Poseidon> = LazyLock::new(|| from_neptune(&POSEIDON_CONSTANTS_8));
    static ELEVEN: LazyLock<Poseidon> = LazyLock::new(|| from_neptune(&POSEIDON_CONSTANTS_11));
    match arity {
        2 => &TWO,
        8 => &EIGHT,
        11 => &ELEVEN,
        _ => panic!("no registered proof has a Poseidon hash of arity {arity}"),
    }
}

fn from_neptune<A: neptune::Arity<Fr>>(constants: &neptune::poseidon::PoseidonConstants<Fr, A>) -> Poseidon {
    let list = |numbers: &Vec<Fr>| Vec::from_iter(numbers.iter().map(Fr::to_scalar));
    let sparse = constants.sparse_matrixes.iter();
    Poseidon::new(&PoseidonConstants {
        tag: constants.domain_tag.to_scalar(),
        half_full_rounds: constants.half_full_rounds,
        round_keys: list(&constants.compressed_round_constants),
        matrix: constants.mds_matrices.m.iter().map(list).collect(),
        matrix_before_partial: constants.pre_sparse_matrix.iter().map(list).collect(),
        sparse_matrices: sparse
            .map(|it| SparseMatrix { column: list(&it.w_hat), row: list(&it.v_rest) })
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::super::wires::tests::{allocate, assert_mirrors, random_numbers, rng};
    use super::*;
    use ff::Field;
    use neptune::Arity;
    use neptune::circuit::poseidon_hash;
    use neptune::poseidon::PoseidonConstants;

    fn check<A: Arity<Fr>>(constants: &PoseidonConstants<Fr, A>) {
        for preimage in [vec![Fr::ZERO; constants.arity()], random_numbers(&mut rng(), constants.arity())] {
            assert_mirrors(
                |wires| {
                    wires.numbers(&preimage);
                    hash(wires, &preimage)
                },
                |cs| {
                    let preimage = allocate(cs, &preimage);
                    poseidon_hash(cs, preimage, constants).unwrap().get_value().unwrap()
                },
            );
        }
    }

    #[test]
    fn each_arity_matches_the_gadget() {
        check(&POSEIDON_CONSTANTS_2);
        check(&POSEIDON_CONSTANTS_8);
        check(&POSEIDON_CONSTANTS_11);
    }
}

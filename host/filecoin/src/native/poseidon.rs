//! neptune's original Poseidon gadget, `circuit::poseidon_hash`, which Filecoin's keys were made for.
//!
//! neptune's own witness generator does not serve here: it follows `circuit2`, which has fewer wires.

use super::wires::Wires;
use blstrs::Scalar as Fr;
use ff::Field;
use filecoin_hashers::{POSEIDON_CONSTANTS_2, POSEIDON_CONSTANTS_8, POSEIDON_CONSTANTS_11};
use neptune::Arity;
use neptune::poseidon::PoseidonConstants;

/// Mirrors Filecoin's Poseidon gadgets: `hash2_circuit`, `hash_multi_leaf_circuit` and `hash_single_column`.
///
/// # Panics
/// Unless there are 2, 8 or 11 numbers, as in the trees and columns of every registered proof.
pub(super) fn hash(wires: &mut Wires, preimage: &[Fr]) -> Fr {
    match preimage.len() {
        2 => hash_with(wires, &POSEIDON_CONSTANTS_2, preimage),
        8 => hash_with(wires, &POSEIDON_CONSTANTS_8, preimage),
        11 => hash_with(wires, &POSEIDON_CONSTANTS_11, preimage),
        arity => panic!("no registered proof has a Poseidon hash of arity {arity}"),
    }
}

/// Mirrors `poseidon_hash`.
///
/// The constants are in Poseidon's optimised form: round keys are added after the S-boxes, the partial
/// rounds have sparse matrices, and the full round before those has a matrix of its own.
pub(super) fn hash_with<A: Arity<Fr>>(
    wires: &mut Wires,
    constants: &PoseidonConstants<Fr, A>,
    preimage: &[Fr],
) -> Fr {
    let (mds, half) = (&constants.mds_matrices.m, constants.half_full_rounds);
    let (first_keys, keys) = constants.compressed_round_constants.split_at(constants.width());
    let mut keys = keys.iter().copied();
    // The last round has no keys.
    let mut next_key = || keys.next().unwrap_or(Fr::ZERO);

    // The opening full rounds. In the first, the tag is a constant and the inputs have their wires already.
    let tag = constants.domain_tag + first_keys[0];
    let mut state = vec![tag.square().square() * tag + next_key()];
    state.extend(preimage.iter().zip(&first_keys[1..]).map(|(x, key)| s_box(wires, x + key, next_key())));
    for _ in 1..half {
        state = mix(&state, mds);
        s_boxes(wires, &mut state, &mut next_key);
    }
    state = mix(&state, &constants.pre_sparse_matrix);

    // The partial rounds. A sparse matrix is the identity, but for its first column and its first row.
    for sparse in &constants.sparse_matrixes {
        let input = wires.number(state[0]);
        let output = s_box(wires, input, next_key());
        state[0] = output * sparse.w_hat[0] + dot(&state[1..], &sparse.w_hat[1..]);
        state[1..].iter_mut().zip(&sparse.v_rest).for_each(|(x, factor)| *x += output * factor);
    }

    // The closing full rounds. Of the last one's result, only the digest is computed.
    s_boxes(wires, &mut state, &mut next_key);
    for _ in 1..half {
        state = mix(&state, mds);
        s_boxes(wires, &mut state, &mut next_key);
    }
    wires.number(product(&state, mds, 1))
}

/// Mirrors `quintic_s_box` on each element. Those are linear combinations, so each first gets a wire.
fn s_boxes(wires: &mut Wires, state: &mut [Fr], mut next_key: impl FnMut() -> Fr) {
    for x in state {
        wires.number(*x);
        *x = s_box(wires, *x, next_key());
    }
}

/// The three wires of an S-box: x², x⁴ and x⁵ + key.
#[inline]
fn s_box(wires: &mut Wires, x: Fr, key: Fr) -> Fr {
    let square = wires.number(x.square());
    let fourth = wires.number(square.square());
    wires.number(fourth * x + key)
}

/// The row vector `state` times `matrix`.
fn mix(state: &[Fr], matrix: &[Vec<Fr>]) -> Vec<Fr> {
    (0..state.len()).map(|column| product(state, matrix, column)).collect()
}

/// One element of [`mix`].
#[inline]
fn product(state: &[Fr], matrix: &[Vec<Fr>], column: usize) -> Fr {
    dot(state, matrix.iter().map(|row| &row[column]))
}

#[inline]
fn dot<'a>(left: &[Fr], right: impl IntoIterator<Item = &'a Fr>) -> Fr {
    let mut sum = Fr::ZERO;
    for (left, right) in left.iter().zip(right) {
        sum += left * right;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::super::wires::tests::{allocate, assert_mirrors, random_numbers, rng};
    use super::*;
    use neptune::circuit::poseidon_hash;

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

//! bellperson's SHA-256 gadget, and the way Filecoin feeds field elements to it.

use super::wires::Wires;
use super::word::{Sum, Word, choose, majority};
use blstrs::Scalar as Fr;

/// The fractional parts of the square roots of the first 8 primes.
const INITIAL_STATE: [u32; 8] =
    [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19];

/// The fractional parts of the cube roots of the first 64 primes.
const ROUND_CONSTANTS: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

/// A field element as a part of a message: its 32 little-endian bytes, read as big-endian words.
pub(super) type NumberWords = [Word; 8];

/// Mirrors `Sha256Function::hash_multi_leaf_circuit` and `hash2_circuit`, which hash the nodes of a data tree.
pub(super) fn hash(wires: &mut Wires, numbers: &[Fr]) -> Fr {
    let message = numbers.iter().flat_map(|&number| number_words(wires, number)).collect();
    hash_to_number(wires, message)
}

/// Mirrors `AllocatedNum::to_bits_le` and then `reverse_bit_numbering`.
pub(super) fn number_words(wires: &mut Wires, number: Fr) -> NumberWords {
    let limbs = wires.number_bits(number);
    std::array::from_fn(|index| {
        let value = (limbs[index / 2] >> (index % 2 * 32)) as u32;
        // A number has 255 bits, and a constant zero fills its last byte.
        let allocated = if index == 7 { u32::MAX >> 1 } else { u32::MAX };
        Word::partly_allocated(value.swap_bytes(), allocated.swap_bytes())
    })
}

/// Mirrors `sha256` and then `pack_bits`, which keeps the low 254 bits of the digest as a little-endian number.
pub(super) fn hash_to_number(wires: &mut Wires, message: Vec<Word>) -> Fr {
    let digest = digest(wires, message).map(|word| u64::from(word.value().swap_bytes()));
    let mut limbs: [u64; 4] = std::array::from_fn(|limb| digest[2 * limb] | digest[2 * limb + 1] << 32);
    limbs[3] &= u64::MAX >> 2;
    wires.number(Fr::from_u64s_le(&limbs).expect("254 bits are below the modulus"))
}

/// Mirrors `sha256`, for a message of whole words.
fn digest(wires: &mut Wires, mut message: Vec<Word>) -> [Word; 8] {
    let bit_count = 32 * message.len() as u64;
    message.push(Word::constant(1 << 31));
    message.resize((message.len() + 2).next_multiple_of(16) - 2, Word::constant(0));
    message.extend([(bit_count >> 32) as u32, bit_count as u32].map(Word::constant));
    let initial = INITIAL_STATE.map(Word::constant);
    message.chunks_exact(16).fold(initial, |state, block| compress(wires, state, block))
}

/// Mirrors `sha256_compression_function`. The names are those of FIPS 180-4.
fn compress(wires: &mut Wires, state: [Word; 8], block: &[Word]) -> [Word; 8] {
    let mut w = [Word::default(); 64];
    w[..16].copy_from_slice(block);
    for t in 16..64 {
        let sigma0 = small_sigma(wires, w[t - 15], [7, 18, 3]);
        let sigma1 = small_sigma(wires, w[t - 2], [17, 19, 10]);
        w[t] = Sum::of([w[t - 16], sigma0, w[t - 7], sigma1]).allocate(wires);
    }

    // The gadget defers the sums for `a` and `e` until the next round needs their bits. That puts their wires
    // later than the standard's order would, and lets the last round's sums take the old state as a term.
    let [a, mut b, mut c, mut d, e, mut f, mut g, mut h] = state;
    let (mut next_a, mut next_e) = (Sum::of([a]), Sum::of([e]));
    for (w, k) in w.into_iter().zip(ROUND_CONSTANTS) {
        let e = next_e.allocate(wires);
        let t1 = Sum::of([h, big_sigma(wires, e, [6, 11, 25]), choose(wires, e, f, g), Word::constant(k), w]);
        let a = next_a.allocate(wires);
        next_a = t1.plus(big_sigma(wires, a, [2, 13, 22])).plus(majority(wires, a, b, c));
        next_e = t1.plus(d);
        (b, c, d) = (a, b, c);
        (f, g, h) = (e, f, g);
    }

    let [b, c, d, f, g, h] = [b, c, d, f, g, h].map(|word| Sum::of([word]));
    let sums = [next_a, b, c, d, next_e, f, g, h];
    std::array::from_fn(|index| sums[index].plus(state[index]).allocate(wires))
}

/// σ₀ and σ₁: the xor of two rotations and a shift.
#[inline(always)]
fn small_sigma(wires: &mut Wires, x: Word, [first, second, shift]: [u32; 3]) -> Word {
    x.rotate_right(first).xor(wires, x.rotate_right(second)).xor(wires, x.shift_right(shift))
}

/// Σ₀ and Σ₁: the xor of three rotations.
#[inline(always)]
fn big_sigma(wires: &mut Wires, x: Word, [first, second, third]: [u32; 3]) -> Word {
    x.rotate_right(first).xor(wires, x.rotate_right(second)).xor(wires, x.rotate_right(third))
}

#[cfg(test)]
mod tests {
    use super::super::wires::tests::{allocate, assert_mirrors, random_numbers, rng};
    use super::super::word::tests::{random_word, to_gadget, value_of};
    use super::*;
    use bellperson::gadgets::sha256::sha256;
    use bellperson::gadgets::uint32::UInt32;
    use ff::Field;
    use filecoin_hashers::HashFunction;
    use filecoin_hashers::sha256::Sha256Function;
    use rand::Rng;

    /// Compares the two on a message with these masks of allocated bits.
    #[track_caller]
    fn check(masks: &[u32]) {
        let mut rng = rng();
        let message: Vec<_> = masks.iter().map(|&mask| random_word(&mut rng, mask)).collect();
        let bits: Vec<_> = message.iter().flat_map(|&word| to_gadget(word).into_bits_be()).collect();
        assert_mirrors(
            |wires| digest(wires, message).map(Word::value).to_vec(),
            |cs| sha256(cs, &bits).unwrap().chunks(32).map(UInt32::from_bits_be).map(value_of).collect(),
        );
    }

    #[test]
    fn the_digest_matches_the_gadget_on_each_side_of_the_padding_boundaries() {
        for words in [0, 1, 13, 14, 16] {
            check(&vec![u32::MAX; words]);
        }
    }

    #[test]
    fn constants_fold_as_in_the_gadget_up_to_the_first_wire_of_the_message() {
        check(&[0; 20]);
        for first in [0, 1, 15, 16] {
            check(&[vec![0; first], vec![1 << 5]].concat());
        }
    }

    #[test]
    fn any_mix_of_constants_wires_and_negations_matches_the_gadget() {
        check(&rng().r#gen::<[u32; 24]>());
    }

    #[test]
    fn a_node_of_the_data_tree_matches_its_gadget() {
        for pair in [vec![Fr::ZERO, -Fr::ONE], random_numbers(&mut rng(), 2)] {
            assert_mirrors(
                |wires| {
                    wires.numbers(&pair);
                    hash(wires, &pair)
                },
                |cs| {
                    let pair = allocate(cs, &pair);
                    Sha256Function::hash2_circuit(cs, &pair[0], &pair[1]).unwrap().get_value().unwrap()
                },
            );
        }
    }
}

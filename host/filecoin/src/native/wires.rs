//! Writes runs of private wires, and joins the runs into a witness.

use blstrs::Scalar as Fr;
use ff::{Field, PrimeField};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{PackedWitness, Scalar, Witness};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// Consecutive private wires, in the layout of [`PackedWitness`], which takes only one wire at a time.
#[derive(Default)]
pub(super) struct Wires {
    count: usize,
    /// The complete words of the bitmap of ones.
    ones: Vec<u64>,
    /// The next word of `ones`, with `count % 64` wires in it.
    partial: u64,
    /// The bitmap of wide wires, up to the last of them.
    wide: Vec<u64>,
    values: Vec<Scalar>,
}

impl Wires {
    /// Mirrors `count` calls of `AllocatedBit::alloc`, lowest bit first. `bits` must fit in `count` ≤ 64 bits.
    #[inline]
    pub(super) fn bits(&mut self, bits: u64, count: u32) {
        debug_assert!(bits.unbounded_shr(count) == 0 && count <= 64);
        let used = (self.count % 64) as u32;
        self.partial |= bits << used;
        if used + count >= 64 {
            self.ones.push(self.partial);
            self.partial = bits.unbounded_shr(64 - used);
        }
        self.count += count as usize;
    }

    /// Mirrors `AllocatedNum::alloc`, and returns the value.
    #[inline]
    pub(super) fn number(&mut self, value: Fr) -> Fr {
        let plain = value.to_scalar();
        if let [bit @ (0 | 1), 0, 0, 0] = plain.limbs {
            self.bits(bit, 1);
        } else {
            let word = self.count / 64;
            self.wide.resize(word + 1, 0);
            self.wide[word] |= 1 << (self.count % 64);
            self.values.push(plain);
            self.bits(0, 1);
        }
        value
    }

    /// Mirrors `AllocatedNum::alloc` on each value.
    pub(super) fn numbers(&mut self, values: &[Fr]) {
        for &value in values {
            self.number(value);
        }
    }

    /// Mirrors `AllocatedNum::to_bits_le`, and returns the bits as little-endian limbs.
    pub(super) fn number_bits(&mut self, value: Fr) -> [u64; 4] {
        let limbs = value.to_scalar().limbs;
        for (limb, count) in limbs.into_iter().zip([64, 64, 64, Fr::NUM_BITS - 192]) {
            self.bits(limb, count);
        }
        limbs
    }

    fn append_to(mut self, witness: &mut PackedWitness) {
        let words = self.count.div_ceil(64);
        self.ones.resize(words, self.partial);
        self.wide.resize(words, 0);
        let run = Witness::new(self.count, &self.ones, &self.wide, &self.values);
        witness.append(run.expect("each wire went into at most one bitmap, and each wide one has a value"));
    }
}

/// A whole witness: the constant 1, the public `inputs`, the wires of `head`, then those of each part.
///
/// The parts are written on the current rayon pool. They start in order, and each is appended and freed
/// once those before it have been, so about one part for each thread is in memory beside the witness.
pub(super) fn assemble<Part: Sync>(
    inputs: impl IntoIterator<Item = Fr>,
    head: Wires,
    mut parts: &[Part],
    write: impl Fn(&mut Wires, &Part) + Sync,
) -> PackedWitness {
    let inputs = [Fr::ONE].into_iter().chain(inputs);
    let mut witness: PackedWitness = inputs.map(|input| input.to_scalar()).collect();
    head.append_to(&mut witness);
    // With many parts for each thread, it costs little to write the first alone, and to size the witness by it.
    if parts.len() > 8 * rayon::current_num_threads() {
        let mut first = Wires::default();
        write(&mut first, &parts[0]);
        // Parts differ only where a value happens to be 0 or 1. Some spare room saves moving gigabytes at the end.
        witness.reserve((first.values.len() + first.values.len() / 128) * parts.len());
        first.append_to(&mut witness);
        parts = &parts[1..];
    }
    let joiner = Mutex::new(Joiner { witness: &mut witness, next: 0, early: BTreeMap::new() });
    // A bridge hands out one part at a time. `par_iter` would start some threads near the end of the list.
    parts.iter().enumerate().par_bridge().for_each(|(index, part)| {
        let mut wires = Wires::default();
        write(&mut wires, part);
        joiner.lock().expect("appending does not panic").add(index, wires);
    });
    witness
}

/// Appends parts in the order of their indices, whatever order they finish in.
struct Joiner<'a> {
    witness: &'a mut PackedWitness,
    next: usize,
    early: BTreeMap<usize, Wires>,
}

impl Joiner<'_> {
    fn add(&mut self, index: usize, wires: Wires) {
        self.early.insert(index, wires);
        while let Some(wires) = self.early.remove(&self.next) {
            wires.append_to(self.witness);
            self.next += 1;
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use bellperson::ConstraintSystem;
    use bellperson::gadgets::num::AllocatedNum;
    use bellperson::util_cs::witness_cs::WitnessCS;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    pub type System = WitnessCS<Fr>;

    pub fn rng() -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(1)
    }

    pub fn random_numbers(rng: &mut impl Rng, count: usize) -> Vec<Fr> {
        (0..count).map(|_| Fr::random(&mut *rng)).collect()
    }

    pub fn allocate(cs: &mut System, values: &[Fr]) -> Vec<AllocatedNum<Fr>> {
        values.iter().map(|&value| AllocatedNum::alloc(&mut *cs, || Ok(value)).unwrap()).collect()
    }

    /// Asserts that `native` writes the private wires that `gadget` allocates, and returns the same value.
    #[track_caller]
    pub fn assert_mirrors<T: PartialEq + std::fmt::Debug>(
        native: impl FnOnce(&mut Wires) -> T,
        gadget: impl FnOnce(&mut System) -> T,
    ) {
        let (mut wires, mut cs) = (Wires::default(), System::new());
        assert_eq!(native(&mut wires), gadget(&mut cs));
        let mut ours = PackedWitness::default();
        wires.append_to(&mut ours);
        let (ours, theirs) = (ours.view().expand::<Fr>().unwrap(), cs.scalar_aux());
        assert_eq!(ours.iter().zip(&theirs).position(|(a, b)| a != b), None, "the first wire to differ");
        assert_eq!(ours.len(), theirs.len());
    }

    #[test]
    fn runs_of_bits_and_numbers_keep_their_order_wherever_a_word_ends() {
        let mut rng = rng();
        let numbers = [Fr::ZERO, Fr::ONE, Fr::from(2), -Fr::ONE];
        for (offset, count) in (0..=64).flat_map(|offset| [0, 1, 35, 63, 64].map(|count| (offset, count))) {
            let runs = [offset, count].map(|count| (rng.r#gen::<u64>().unbounded_shr(64 - count), count));
            assert_mirrors(
                |wires| {
                    runs.iter().for_each(|&(bits, count)| wires.bits(bits, count));
                    wires.numbers(&numbers);
                },
                |cs| {
                    let bits = runs.iter().flat_map(|&(bits, count)| (0..count).map(move |i| bits >> i & 1));
                    allocate(cs, &bits.map(Fr::from).chain(numbers).collect::<Vec<_>>());
                },
            );
        }
    }

    #[test]
    fn a_number_has_the_bits_of_the_gadget() {
        for value in [Fr::ZERO, Fr::ONE, -Fr::ONE, Fr::random(rng())] {
            assert_mirrors(
                |wires| {
                    wires.number(value);
                    wires.number_bits(value);
                },
                |cs| drop(allocate(cs, &[value])[0].to_bits_le(cs).unwrap()),
            );
        }
    }

    #[test]
    fn parts_that_finish_out_of_order_are_joined_in_order() {
        let mut witness = PackedWitness::default();
        let mut joiner = Joiner { witness: &mut witness, next: 0, early: BTreeMap::new() };
        for index in [2, 0, 4, 3, 1] {
            let mut wires = Wires::default();
            wires.number(Fr::from(index as u64));
            joiner.add(index, wires);
        }
        assert!(witness.view().iter().eq((0..5).map(Scalar::from)));
    }
}

//! Writes a run of wires.

use blstrs::Scalar as Fr;
use ff::PrimeField;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Bitmap, Scalar, Witness};

/// Consecutive wires, in the layout of a packed [`Witness`].
#[derive(Default)]
pub(super) struct Wires {
    count: usize,
    /// The complete words of the bitmap of ones.
    ones: Vec<u64>,
    /// The next word of `ones`, with `count % 64` wires in it.
    partial: u64,
    /// The bitmap of wide wires, at least up to the last of them.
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
        self.plain_numbers(&[value.to_scalar()]);
        value
    }

    /// Mirrors `AllocatedNum::alloc` on each value.
    pub(super) fn numbers(&mut self, values: &[Fr]) {
        for &value in values {
            self.number(value);
        }
    }

    /// Mirrors `AllocatedNum::alloc` on each of up to 64 integers.
    #[inline]
    pub(super) fn plain_numbers(&mut self, values: &[Scalar]) {
        let (mut ones, mut wide) = (0, 0);
        for (index, value) in values.iter().enumerate() {
            match value.limbs {
                [bit @ (0 | 1), 0, 0, 0] => ones |= bit << index,
                _ => wide |= 1u64 << index,
            }
        }
        if wide != 0 {
            let (word, shifted) = (self.count / 64, u128::from(wide) << (self.count % 64));
            self.wide.resize(word + 2, 0);
            self.wide[word] |= shifted as u64;
            self.wide[word + 1] = (shifted >> 64) as u64;
            match wide.count_ones() as usize == values.len() {
                true => self.values.extend_from_slice(values),
                false => self.values.extend(Bitmap::new(&[wide]).iter().map(|index| values[index])),
            }
        }
        self.bits(ones, values.len() as u32);
    }

    /// Mirrors `AllocatedNum::to_bits_le`, and returns the bits as little-endian limbs.
    pub(super) fn number_bits(&mut self, value: Fr) -> [u64; 4] {
        let limbs = value.to_scalar().limbs;
        for (limb, count) in limbs.into_iter().zip([64, 64, 64, Fr::NUM_BITS - 192]) {
            self.bits(limb, count);
        }
        limbs
    }

    /// The wires so far. No more may be written until they have been cleared.
    pub(super) fn finish(&mut self) -> Witness<'_> {
        let words = self.count.div_ceil(64);
        self.ones.resize(words, self.partial);
        self.wide.resize(words, 0);
        let run = Witness::new(self.count, &self.ones, &self.wide, &self.values);
        run.expect("each wire went into at most one bitmap, and each wide one has a value")
    }

    /// Starts a new run in the same memory.
    pub(super) fn clear(&mut self) {
        (self.count, self.partial) = (0, 0);
        self.ones.clear();
        self.wide.clear();
        self.values.clear();
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use bellperson::ConstraintSystem;
    use bellperson::gadgets::num::AllocatedNum;
    use bellperson::util_cs::witness_cs::WitnessCS;
    use ff::Field;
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
        let (ours, theirs) = (wires.finish().expand::<Fr>().unwrap(), cs.scalar_aux());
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
    fn integers_in_runs_equal_one_number_at_a_time() {
        let mut rng = rng();
        for narrow_share in [0.0, 0.3, 1.0].into_iter().cycle().take(60) {
            let mut number = |_| {
                if rng.gen_bool(narrow_share) { rng.gen_range(0..2).into() } else { Fr::random(&mut rng) }
            };
            let runs = [64, 0, 1, 64, 37, 26, 64].map(|length| Vec::from_iter((0..length).map(&mut number)));
            assert_mirrors(
                |wires| {
                    wires.numbers(&runs[4]);
                    wires.finish();
                    wires.clear();
                    runs.iter()
                        .for_each(|run| wires.plain_numbers(&Vec::from_iter(run.iter().map(Fr::to_scalar))));
                },
                |cs| drop(allocate(cs, &runs.concat())),
            );
        }
    }
}

//! bellperson's `UInt32` gadget, on all 32 bits at once.

use super::wires::Wires;

/// Mirrors `UInt32`: 32 `Boolean`s, each a constant, a wire, or the negation of a wire.
///
/// Each bit's value is `wires ^ negated`. A constant counts as a wire of 0, negated if the constant is true.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    /// The bits that have a wire.
    allocated: u32,
    /// The values of those wires.
    wires: u32,
    negated: u32,
}

impl Word {
    #[inline]
    pub(super) fn constant(value: u32) -> Self {
        Self { allocated: 0, wires: 0, negated: value }
    }

    /// A word whose bits are already wires.
    #[inline]
    pub(super) fn allocated(value: u32) -> Self {
        Self::partly_allocated(value, u32::MAX)
    }

    /// A word whose bits in `allocated` are already wires, and whose other bits are constants.
    #[inline]
    pub(super) fn partly_allocated(value: u32, allocated: u32) -> Self {
        Self { allocated, wires: value & allocated, negated: value & !allocated }
    }

    #[inline]
    pub(super) fn value(self) -> u32 {
        self.wires ^ self.negated
    }

    #[inline]
    fn is_constant(self) -> bool {
        self.allocated == 0
    }

    #[inline]
    fn map(self, f: impl Fn(u32) -> u32) -> Self {
        Self { allocated: f(self.allocated), wires: f(self.wires), negated: f(self.negated) }
    }

    /// Mirrors `UInt32::rotr`.
    #[inline]
    pub(super) fn rotate_right(self, by: u32) -> Self {
        self.map(|bits| bits.rotate_right(by))
    }

    /// Mirrors `UInt32::shr`, which shifts in constant zeros.
    #[inline]
    pub(super) fn shift_right(self, by: u32) -> Self {
        self.map(|bits| bits >> by)
    }

    /// Mirrors `UInt32::xor`. Only two wires make a new one, and it leaves their negations out.
    #[inline]
    pub(super) fn xor(self, wires: &mut Wires, other: Self) -> Self {
        let (both, xored) = (self.allocated & other.allocated, self.wires ^ other.wires);
        if both & both.wrapping_add(1) == 0 {
            // The usual case: the new wires are the low bits, with no gap.
            wires.bits((xored & both).into(), both.trailing_ones());
        } else {
            wires.bits(gather(xored, both), both.count_ones());
        }
        Self {
            allocated: self.allocated | other.allocated,
            wires: xored,
            negated: self.negated ^ other.negated,
        }
    }
}

/// Mirrors `UInt32::sha256_ch`, for the words that SHA-256 gives it.
///
/// Those are three successive values of a working variable, newest first. Each is all constants or all
/// plain wires, and the constant ones come last, since a sum that depends on a wire is allocated whole.
/// The result is only for a [`Sum`] beside other terms that depend on `e`.
#[inline]
pub(super) fn choose(wires: &mut Wires, e: Word, f: Word, g: Word) -> Word {
    let value = (e.value() & f.value()) ^ (!e.value() & g.value());
    if !f.is_constant() {
        // Where `g` is the constant true, the gadget allocates `e & !f`, which is the result's negation.
        wires.bits((value ^ g.negated).into(), 32);
    }
    Word::partly_allocated(value, e.allocated)
}

/// Mirrors `UInt32::sha256_maj`, for the words that SHA-256 gives it: see [`choose`].
#[inline]
pub(super) fn majority(wires: &mut Wires, a: Word, b: Word, c: Word) -> Word {
    let b_and_c = b.value() & c.value();
    let value = (a.value() & (b.value() ^ c.value())) ^ b_and_c;
    if !c.is_constant() {
        // Each bit has two wires: the result, then `b & c`.
        wires.bits(spread(value) | spread(b_and_c) << 1, 64);
    } else if !b.is_constant() {
        // Where `c` is the constant true, the gadget allocates `!a & !b`, which is the result's negation.
        wires.bits((value ^ c.negated).into(), 32);
    }
    Word::partly_allocated(value, a.allocated)
}

/// The operands of a `UInt32::addmany` that has not been allocated yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    total: u64,
    terms: u64,
    has_wires: bool,
}

impl Sum {
    #[inline]
    pub(super) fn of<const N: usize>(words: [Word; N]) -> Self {
        words.into_iter().fold(Self::default(), Self::plus)
    }

    #[inline]
    pub(super) fn plus(self, word: Word) -> Self {
        Self {
            total: self.total + u64::from(word.value()),
            terms: self.terms + 1,
            has_wires: self.has_wires || !word.is_constant(),
        }
    }

    /// Mirrors `UInt32::addmany`: a wire for each bit of the largest total that so many terms can have.
    ///
    /// A lone term, which must be all constants or all plain wires, comes back as it is.
    #[inline]
    pub(super) fn allocate(self, wires: &mut Wires) -> Word {
        if !self.has_wires {
            return Word::constant(self.total as u32);
        }
        if self.terms > 1 {
            wires.bits(self.total, (self.terms * u64::from(u32::MAX)).ilog2() + 1);
        }
        Word::allocated(self.total as u32)
    }
}

/// The bits that `mask` selects, moved together at the low end.
fn gather(bits: u32, mask: u32) -> u64 {
    let selected = (0..32).rev().filter(|bit| mask >> bit & 1 == 1);
    selected.fold(0, |gathered, bit| gathered << 1 | u64::from(bits >> bit & 1))
}

/// Moves bit i to bit 2i, as in a Morton code.
#[inline]
fn spread(bits: u32) -> u64 {
    let mut bits = u64::from(bits);
    bits = (bits | bits << 16) & 0x0000_ffff_0000_ffff;
    bits = (bits | bits << 8) & 0x00ff_00ff_00ff_00ff;
    bits = (bits | bits << 4) & 0x0f0f_0f0f_0f0f_0f0f;
    bits = (bits | bits << 2) & 0x3333_3333_3333_3333;
    (bits | bits << 1) & 0x5555_5555_5555_5555
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::wires::tests::{System, assert_mirrors, rng};
    use super::*;
    use bellperson::ConstraintSystem;
    use bellperson::gadgets::boolean::{AllocatedBit, Boolean};
    use bellperson::gadgets::multieq::MultiEq;
    use bellperson::gadgets::uint32::UInt32;
    use rand::Rng;

    /// Any mix of constants, wires and negated wires, with the wires among `allocated`.
    pub fn random_word(rng: &mut impl Rng, allocated: u32) -> Word {
        Word { allocated, wires: rng.r#gen::<u32>() & allocated, negated: rng.r#gen() }
    }

    /// The gadget's form of a word. Its wires go to a system of their own, out of the comparison.
    pub fn to_gadget(word: Word) -> UInt32 {
        let boolean = |bit: u32| {
            let [allocated, wire, negated] =
                [word.allocated, word.wires, word.negated].map(|it| it >> bit & 1 == 1);
            let plain = match allocated {
                true => AllocatedBit::alloc(System::new(), Some(wire)).unwrap().into(),
                false => Boolean::constant(false),
            };
            if negated { plain.not() } else { plain }
        };
        UInt32::from_bits(&(0..32).map(boolean).collect::<Vec<_>>())
    }

    pub fn value_of(word: UInt32) -> u32 {
        word.into_bits_be().iter().fold(0, |value, bit| value << 1 | u32::from(bit.get_value().unwrap()))
    }

    #[test]
    fn chained_xors_fold_constants_and_negations_as_the_gadget_does() {
        let mut rng = rng();
        let masks = [0, 1, 1 << 31, u32::MAX >> 3, !(1 << 7), u32::MAX, rng.r#gen()];
        for (left, right) in masks.into_iter().flat_map(|left| masks.map(|right| (left, right))) {
            let [a, b, c] = [left, right, u32::MAX].map(|mask| random_word(&mut rng, mask));
            assert_mirrors(
                |wires| a.xor(wires, b).rotate_right(7).xor(wires, c.shift_right(3)).value(),
                |cs| {
                    let first = to_gadget(a).xor(&mut *cs, &to_gadget(b)).unwrap();
                    value_of(first.rotr(7).xor(cs, &to_gadget(c).shr(3)).unwrap())
                },
            );
        }
    }

    #[test]
    fn choose_and_majority_match_their_gadgets_as_the_state_turns_from_constants_to_wires() {
        let mut rng = rng();
        for with_wires in [0, 1, 2, 3].repeat(8) {
            let kind = |index| if index < with_wires { Word::allocated } else { Word::constant };
            let [a, b, c] = [0, 1, 2].map(|index| kind(index)(rng.r#gen()));
            let [x, y, z] = [a, b, c].map(to_gadget);
            assert_mirrors(
                |wires| choose(wires, a, b, c).value(),
                |cs| value_of(UInt32::sha256_ch(cs, &x, &y, &z).unwrap()),
            );
            assert_mirrors(
                |wires| majority(wires, a, b, c).value(),
                |cs| value_of(UInt32::sha256_maj(cs, &x, &y, &z).unwrap()),
            );
        }
    }

    #[test]
    fn a_sum_has_the_carries_of_the_gadget_and_no_wires_if_it_is_constant() {
        let mut rng = rng();
        for terms in 2..=8 {
            let [constant, one_wire] = [0, 1 << 9].map(|mask| random_word(&mut rng, mask));
            let mut nearly_constant = vec![constant; terms];
            nearly_constant[1] = one_wire;
            for words in [vec![constant; terms], nearly_constant, vec![Word::allocated(u32::MAX); terms]] {
                let operands: Vec<_> = words.iter().copied().map(to_gadget).collect();
                assert_mirrors(
                    |wires| words.iter().copied().fold(Sum::default(), Sum::plus).allocate(wires).value(),
                    |cs| value_of(UInt32::addmany(MultiEq::new(cs), &operands).unwrap()),
                );
            }
        }
    }
}

//! Sets of wires.

/// A set of wires: wire i is bit i % 64 of word i / 64.
#[derive(Clone, Copy)]
pub struct Bitmap<'a> {
    words: &'a [u64],
}

impl<'a> Bitmap<'a> {
    /// Views words as a set.
    pub fn new(words: &'a [u64]) -> Self {
        Self { words }
    }

    /// The words.
    pub fn words(&self) -> &'a [u64] {
        self.words
    }

    /// Whether a wire is in the set.
    pub fn contains(&self, wire: usize) -> bool {
        self.words.get(wire / 64).is_some_and(|word| word >> (wire % 64) & 1 == 1)
    }

    /// The size of the set, counted anew.
    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The wires in the set, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Send + use<'a> {
        self.words.iter().enumerate().flat_map(|(index, &word)| {
            std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)))
                .take_while(|&rest| rest != 0)
                .map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wires_are_numbered_from_the_low_bit_of_the_first_word() {
        let set = Bitmap::new(&[0b101, 0, 1 << 63]);
        assert_eq!(set.iter().collect::<Vec<_>>(), [0, 2, 191]);
        assert_eq!(set.count(), 3);
        assert!(set.contains(191) && !set.contains(1) && !set.contains(192));
    }
}

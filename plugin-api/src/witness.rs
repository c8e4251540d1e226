//! The packed witness: two bitmaps, and the values that are neither 0 nor 1.

use crate::abi::{self, Scalar};
use crate::curve::ScalarField;
use crate::export::slice;
use crate::{Bitmap, Error, Result};
use rayon::prelude::*;

/// A borrowed witness. It has no `Debug`, so that it cannot reach a log by accident.
#[derive(Clone, Copy)]
pub struct Witness<'a> {
    wires: usize,
    ones: &'a [u64],
    wide: &'a [u64],
    values: &'a [Scalar],
}

impl<'a> Witness<'a> {
    /// Checks that the parts agree with each other. It does not check that the values are below r.
    pub fn new(wires: usize, ones: &'a [u64], wide: &'a [u64], values: &'a [Scalar]) -> Result<Self> {
        let words = wires.div_ceil(64);
        let spare = if wires.is_multiple_of(64) { 0 } else { u64::MAX << (wires % 64) };
        let fits =
            |bitmap: &[u64]| bitmap.len() == words && bitmap.last().is_none_or(|last| last & spare == 0);
        if !fits(ones) || !fits(wide) {
            return Err(Error::bad_input(format!("the witness's bitmaps do not have {wires} bits")));
        }
        if ones.iter().zip(wide).any(|(one, wide)| one & wide != 0) {
            return Err(Error::bad_input("the witness has a wire in both bitmaps"));
        }
        if Bitmap::new(wide).count() != values.len() {
            return Err(Error::bad_input("the witness does not have one value for each wide wire"));
        }
        Ok(Self { wires, ones, wide, values })
    }

    /// Views a witness that came across the boundary.
    ///
    /// # Safety
    /// `raw` must keep the contract of [`abi::Witness`] for `'a`.
    pub unsafe fn from_abi(raw: &abi::Witness) -> Self {
        let words = raw.wires.div_ceil(64);
        // SAFETY: the contract gives each pointer this length.
        unsafe {
            Self {
                wires: raw.wires as usize,
                ones: slice(raw.ones, words),
                wide: slice(raw.wide, words),
                values: slice(raw.values, raw.value_count),
            }
        }
    }

    /// The form that crosses the boundary. Its pointers are valid for `'a`.
    pub fn to_abi(&self) -> abi::Witness {
        abi::Witness {
            wires: self.wires as u64,
            ones: self.ones.as_ptr(),
            wide: self.wide.as_ptr(),
            values: self.values.as_ptr(),
            value_count: self.values.len() as u64,
        }
    }

    /// The number of wires.
    pub fn wires(&self) -> usize {
        self.wires
    }

    /// The wires that are 1.
    pub fn ones(&self) -> Bitmap<'a> {
        Bitmap::new(self.ones)
    }

    /// The wide wires: those that are neither 0 nor 1.
    pub fn wide(&self) -> Bitmap<'a> {
        Bitmap::new(self.wide)
    }

    /// The values of the wide wires, in wire order.
    pub fn values(&self) -> &'a [Scalar] {
        self.values
    }

    /// Every wire's value, in order.
    pub fn iter(&self) -> impl Iterator<Item = Scalar> + Send + use<'a> {
        let (ones, wide, mut values) = (self.ones(), self.wide(), self.values.iter());
        (0..self.wires).map(move |wire| match wide.contains(wire) {
            true => values.next().copied().unwrap_or_default(),
            false => Scalar::from(u64::from(ones.contains(wire))),
        })
    }

    /// Every wire's value as a field element, converted on the current rayon pool.
    pub fn expand<F: ScalarField>(&self) -> Result<Vec<F>> {
        let values: Vec<F> = self.values.par_iter().map(F::from_scalar).collect::<Result<_>>()?;
        let mut all = vec![F::ZERO; self.wires];
        self.ones().iter().for_each(|wire| all[wire] = F::ONE);
        self.wide().iter().zip(values).for_each(|(wire, value)| all[wire] = value);
        Ok(all)
    }
}

/// An owned witness, packed as its values arrive.
#[derive(Clone, Default)]
pub struct PackedWitness {
    wires: usize,
    ones: Vec<u64>,
    wide: Vec<u64>,
    values: Vec<Scalar>,
}

impl PackedWitness {
    /// Appends the next wire's value.
    #[inline]
    pub fn push(&mut self, value: Scalar) {
        let (word, bit) = (self.wires / 64, self.wires % 64);
        if bit == 0 {
            self.ones.push(0);
            self.wide.push(0);
        }
        match value.limbs {
            [low @ (0 | 1), 0, 0, 0] => self.ones[word] |= low << bit,
            _ => {
                self.wide[word] |= 1 << bit;
                self.values.push(value);
            }
        }
        self.wires += 1;
    }

    /// Appends the wires of another witness.
    pub fn append(&mut self, more: Witness<'_>) {
        let (shift, wires) = (self.wires % 64, self.wires + more.wires);
        for (ours, theirs) in [(&mut self.ones, more.ones), (&mut self.wide, more.wide)] {
            for &word in theirs {
                match ours.last_mut().filter(|_| shift > 0) {
                    Some(last) => {
                        *last |= word << shift;
                        ours.push(word >> (64 - shift));
                    }
                    None => ours.push(word),
                }
            }
            ours.truncate(wires.div_ceil(64));
        }
        self.values.extend_from_slice(more.values);
        self.wires = wires;
    }

    /// Borrows the witness.
    #[inline]
    pub fn view(&self) -> Witness<'_> {
        Witness { wires: self.wires, ones: &self.ones, wide: &self.wide, values: &self.values }
    }
}

impl FromIterator<Scalar> for PackedWitness {
    fn from_iter<I: IntoIterator<Item = Scalar>>(values: I) -> Self {
        let mut packed = Self::default();
        values.into_iter().for_each(|value| packed.push(value));
        packed
    }
}

impl From<u64> for Scalar {
    #[inline]
    fn from(value: u64) -> Self {
        Self { limbs: [value, 0, 0, 0] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_every_value() {
        let values: Vec<_> = (0..130).map(|wire| Scalar { limbs: [wire % 3, 0, wire / 128, 0] }).collect();
        let packed: PackedWitness = values.iter().copied().collect();
        assert_eq!(packed.view().iter().collect::<Vec<_>>(), values);
        assert_eq!(packed.view().values().len(), 42 + 2);
    }

    #[test]
    fn appending_equals_pushing_wherever_the_words_end() {
        let value = |wire: u64| Scalar::from(wire * wire % 7 % 3);
        for (cut, end) in
            [0, 1, 63, 64, 65, 128].into_iter().flat_map(|cut| (cut..200).map(move |end| (cut, end)))
        {
            let [mut head, tail, whole] =
                [0..cut, cut..end, 0..end].map(|wires| PackedWitness::from_iter(wires.map(value)));
            head.append(tail.view());
            assert_eq!(
                (head.wires, head.ones, head.wide, head.values),
                (whole.wires, whole.ones, whole.wide, whole.values)
            );
        }
    }

    #[test]
    fn parts_that_disagree_are_refused() {
        let two = [Scalar::from(2)];
        assert!(Witness::new(2, &[1], &[2], &two).is_ok());
        assert!(Witness::new(2, &[1], &[4], &two).is_err());
        assert!(Witness::new(2, &[3], &[2], &two).is_err());
        assert!(Witness::new(2, &[1], &[2], &[]).is_err());
        assert!(Witness::new(65, &[1], &[2], &two).is_err());
    }
}

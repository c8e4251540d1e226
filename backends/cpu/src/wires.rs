//! The packed witness, used as it is: a wire that is 0 or 1 never costs a product.

use crate::field::{Field, Fp, Prime};
use proofrack_plugin_api::{Bitmap, Error, Matrix, Result, Scalar, Witness};
use rayon::prelude::*;

/// The words of a bitmap, rows or values that are left to one thread: some tens of microseconds.
const TASK_WORDS: usize = 256;
const TASK_ROWS: usize = 1024;

/// A set of wires, with an index that gives a wire's rank among the members in constant time.
pub(crate) struct RankedBitmap<'a> {
    words: &'a [u64],
    before_word: Vec<u32>,
}

impl<'a> RankedBitmap<'a> {
    pub(crate) fn new(set: Bitmap<'a>) -> Self {
        let step = |count: &mut u32, word: &u64| Some(std::mem::replace(count, *count + word.count_ones()));
        Self { words: set.words(), before_word: set.words().iter().scan(0, step).collect() }
    }

    /// How many members come before a wire.
    #[inline(always)]
    fn rank(&self, wire: usize) -> u32 {
        self.before_word[wire / 64] + (self.words[wire / 64] & !(u64::MAX << (wire % 64))).count_ones()
    }

    /// Maps each member that is also in `other`, in order.
    fn map_common<T: Send>(&self, other: &[u64], map: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let part = |(part, (ours, theirs)): (usize, (&[u64], &[u64]))| {
            let common: Vec<u64> = ours.iter().zip(theirs).map(|(ours, theirs)| ours & theirs).collect();
            Bitmap::new(&common).iter().map(|bit| map(64 * TASK_WORDS * part + bit)).collect::<Vec<_>>()
        };
        self.words
            .par_chunks(TASK_WORDS)
            .zip(other.par_chunks(TASK_WORDS))
            .enumerate()
            .flat_map_iter(part)
            .collect()
    }
}

/// A circuit's coefficients.
pub(crate) struct Coefficients<'a, M> {
    plain: &'a [Scalar],
    pub(crate) montgomery: Vec<Fp<M, 4>>,
}

impl<'a, M: Prime<4>> Coefficients<'a, M> {
    pub(crate) fn new(plain: &'a [Scalar]) -> Result<Self> {
        check_reduced::<M>(plain)?;
        let montgomery = plain.par_iter().with_min_len(TASK_ROWS).map(Fp::from_plain).collect();
        Ok(Self { plain, montgomery })
    }
}

pub(crate) fn check_reduced<M: Prime<4>>(scalars: &[Scalar]) -> Result<()> {
    match scalars
        .par_iter()
        .with_min_len(16 * TASK_ROWS)
        .all(|x| Fp::<M, 4>::from_limbs(x.limbs).is_reduced())
    {
        true => Ok(()),
        false => Err(Error::bad_input("a scalar is not below the modulus")),
    }
}

/// A packed witness in which any wire's value can be found in constant time.
pub(crate) struct RankedWitness<'a> {
    ones: Bitmap<'a>,
    wide: RankedBitmap<'a>,
    pub(crate) values: &'a [Scalar],
}

impl<'a> RankedWitness<'a> {
    pub(crate) fn new<M: Prime<4>>(witness: Witness<'a>) -> Result<Self> {
        check_reduced::<M>(witness.values())?;
        Ok(Self { ones: witness.ones(), wide: RankedBitmap::new(witness.wide()), values: witness.values() })
    }

    /// The points of a query whose wires are 1.
    pub(crate) fn ones_of(&self, query: &RankedBitmap<'_>) -> Vec<u32> {
        query.map_common(self.ones.words(), |wire| query.rank(wire))
    }

    /// The points of a query whose wires are neither 0 nor 1, each with the index of its value.
    pub(crate) fn wide_of(&self, query: &RankedBitmap<'_>) -> Vec<[u32; 2]> {
        query.map_common(self.wide.words, |wire| [query.rank(wire), self.wide.rank(wire)])
    }

    /// Some rows of the matrix, from `first_row` on, times the wires. Their limbs are plain integers. The terms of
    /// wires before `first_wire`, which is 0 or 1, are left out, and values past the last row are left alone.
    pub(crate) fn evaluate<M: Prime<4>>(
        &self,
        (matrix, first_wire): (Matrix<'_>, usize),
        dictionary: &Coefficients<'_, M>,
        first_row: usize,
        values: &mut [Fp<M, 4>],
    ) {
        let (ones, wide) = (self.ones.words(), self.wide.words);
        let term = |(&wire, &coefficient): (&u32, &u32)| {
            let (wire, coefficient) = (wire as usize, coefficient as usize);
            let has_wire = |set: &[u64]| (set[wire / 64] >> (wire % 64) & 1 == 1) & (wire >= first_wire);
            if !has_wire(wide) {
                return Fp::from_limbs(dictionary.plain[coefficient].limbs).keep_if(has_wire(ones));
            }
            dictionary.montgomery[coefficient]
                * Fp::from_limbs(self.values[self.wide.rank(wire) as usize].limbs)
        };
        let rows = matrix.row_offsets.get(first_row..).unwrap_or_default().windows(2);
        for (value, ends) in values.iter_mut().zip(rows) {
            let terms = ends[0] as usize..ends[1] as usize;
            let terms = matrix.wires[terms.clone()].iter().zip(&matrix.coefficients[terms]);
            *value = terms.map(term).fold(Fp::ZERO, |sum, term| sum + term);
        }
    }
}

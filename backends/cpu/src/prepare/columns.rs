//! The transposes of two sparse matrices, times vectors of points.

use super::Points;
use super::multiplier::{BATCH, Multiplier};
use crate::CheckStop;
use crate::batch_add::sum_runs;
use crate::curves::CurveFields;
use crate::field::Fp;
use crate::mapped_array::MappedArray;
use crate::msm::{Msm, Terms};
use crate::packed::Lanes;
use proofrack_plugin_api::{Error, Matrix, Result, Scalar};
use rayon::prelude::*;

/// A column of more terms than this, such as wire 0's, is cheaper as an MSM of its own.
const SHORT_COLUMN: usize = 64;

/// The terms of two matrices, the second below the first, by wire.
pub(super) struct Columns {
    /// Where each wire's terms start, and then where the last one's end.
    offsets: Vec<usize>,
    /// Each is a row, and an index into the dictionary.
    terms: MappedArray<[u32; 2]>,
    dictionary: Vec<Scalar>,
}

impl Columns {
    /// Each matrix comes with its dictionary, and is padded to `rows`.
    pub(super) fn new(matrices: [(Matrix<'_>, &[Scalar]); 2], rows: usize, wires: usize) -> Result<Self> {
        let dictionary = [matrices[0].1, matrices[1].1].concat();
        u32::try_from(dictionary.len()).map_err(|_| Error::unsupported("2^32 distinct coefficients"))?;
        // A counting sort. Entry w + 1 becomes the start of wire w, and moves on to its end.
        let mut offsets = vec![0; wires + 1];
        matrices
            .iter()
            .flat_map(|(matrix, _)| matrix.wires)
            .for_each(|&wire| offsets[wire as usize + 1] += 1);
        let total = offsets.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut terms = MappedArray::zeros(total, "the columns of B and C")?;
        for ((matrix, _), (first_row, first_entry)) in
            matrices.iter().zip([(0, 0), (rows, matrices[0].1.len())])
        {
            for (row, ends) in (first_row..).zip(matrix.row_offsets.windows(2)) {
                for term in ends[0] as usize..ends[1] as usize {
                    let end = &mut offsets[matrix.wires[term] as usize + 1];
                    terms[*end] = [row as u32, first_entry as u32 + matrix.coefficients[term]];
                    *end += 1;
                }
            }
        }
        Ok(Self { offsets, terms, dictionary })
    }

    /// For each wire, the sum over its terms of the coefficient times the row's point.
    pub(super) fn times<C: CurveFields>(
        &self,
        lanes: Lanes,
        rows: &Points<C>,
        stop: CheckStop<'_>,
    ) -> Result<Points<C>> {
        let mut sums: Points<C> = MappedArray::zeros(self.offsets.len() - 1, "the new L")?;
        let tasks = sums.par_chunks_mut(BATCH).enumerate();
        tasks.try_for_each_init(
            || Multiplier::<C>::new(lanes),
            |multiplier, (index, sums)| {
                let ends = self.offsets[index * BATCH..].windows(2).take(sums.len());
                let columns: Vec<_> = ends.map(|ends| &self.terms[ends[0]..ends[1]]).collect();
                let short: Vec<_> =
                    columns.iter().map(|&it| if it.len() > SHORT_COLUMN { &[] } else { it }).collect();

                let terms = short.concat();
                let mut products: Vec<_> = terms.iter().map(|&[row, _]| rows[row as usize]).collect();
                for (points, terms) in products.chunks_mut(BATCH).zip(terms.chunks(BATCH)) {
                    stop()?;
                    multiplier
                        .multiply(points, &|at| Fp::from_plain(&self.dictionary[terms[at][1] as usize]));
                }
                let entries: Vec<_> = (0..terms.len() as u32).collect();
                let lengths: Vec<_> = short.iter().map(|column| column.len() as u32).collect();
                sum_runs(lanes, &products, &entries, &lengths, |found| sums.copy_from_slice(found));

                for (column, sum) in
                    columns.iter().zip(sums).filter(|(column, _)| column.len() > SHORT_COLUMN)
                {
                    let found =
                        Msm::new(lanes, rows, stop).sum_terms(Terms::Indexed(&self.dictionary, column))?;
                    *sum = lanes.encode(found.to_affine());
                }
                Ok::<_, Error>(())
            },
        )?;
        Ok(sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prepare::transform::tests::{assert_logs, points, scalars};
    use blstrs::Scalar as Fr;
    use proofrack_plugin_api::curve::{Bls12, ScalarField};

    #[test]
    fn long_short_and_empty_columns_give_the_naive_sums() {
        const ROWS: usize = 50;
        const WIRES: usize = BATCH + 9;
        let (logs, values) = (scalars::<Fr>(2 * ROWS, 1), scalars::<Fr>(20, 2));
        let dictionary: Vec<_> = values.iter().map(Fr::to_scalar).collect();
        let row_offsets: Vec<_> = (0..=ROWS as u64).map(|row| 3 * row).collect();
        let wires: Vec<_> =
            (0..ROWS as u32).flat_map(|row| [0, 1 + row % 7, WIRES as u32 - 1 - row]).collect();
        let coefficients: Vec<_> = (0..3 * ROWS as u32).map(|term| term % 10).collect();
        let matrix = Matrix { row_offsets: &row_offsets, wires: &wires, coefficients: &coefficients };

        let mut expected = vec![Fr::from(0); WIRES];
        for (half, term) in (0..2).flat_map(|half| (0..3 * ROWS).map(move |term| (half, term))) {
            expected[wires[term] as usize] += values[10 * half + term % 10] * logs[ROWS * half + term / 3];
        }
        let columns = Columns::new([(matrix, &dictionary[..10]), (matrix, &dictionary[10..])], ROWS, WIRES);
        let columns = columns.unwrap();
        for lanes in Lanes::both() {
            let sums = columns.times::<Bls12>(lanes, &points::<Bls12>(lanes, &logs), &|| Ok(()));
            assert_logs::<Bls12>(lanes, sums.unwrap(), &expected);
        }
    }
}

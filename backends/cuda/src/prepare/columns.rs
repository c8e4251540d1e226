//! Adds a matrix's columns, weighted by a point for each row, to the points of their wires.

use super::kernels::{ColumnArgs, TermJobsArgs};
use super::multiplier::Multiplier;
use super::vector::Vector;
use proofrack_plugin_api::{Lane, Matrix, Result, Scalar};
use rayon::prelude::*;

impl Multiplier<'_> {
    /// sums(w) += Σⱼ matrix(j, w)·points(j), using the current rayon pool. Each scalar of the dictionary is below r.
    pub fn add_columns(
        &self,
        matrix: Matrix<'_>,
        dictionary: &[Scalar],
        points: &Vector,
        sums: &Vector,
    ) -> Result<()> {
        let _span = self.call.span(c"add columns", Lane::Compute);
        let (loading, kernels, batch) = (self.loading, self.kernels, self.sizes.batch());
        let (stream, transfers) = (&loading.stream, &loading.gpu.transfers);
        let dictionary = loading.upload(dictionary)?;
        let products = self.vector(batch)?;
        let rows = loading.allocate(4 * batch)?;
        let coefficients = loading.allocate(4 * batch)?;
        let terms = loading.allocate(8 * batch)?;
        let mut sorted = Vec::new();
        for (block, wires) in matrix.wires.chunks(batch).enumerate() {
            let (first, count) = (block * batch, wires.len());
            let sorted_term = |(product, &wire): (usize, &u32)| u64::from(wire) << 32 | product as u64;
            wires.par_iter().enumerate().map(sorted_term).collect_into_vec(&mut sorted);
            sorted.par_sort_unstable();
            transfers.upload(stream, &terms, &sorted)?;
            transfers.upload(stream, &coefficients, &matrix.coefficients[first..][..count])?;
            transfers.upload_with(stream, &rows, count, 4, |start, bytes| {
                list_rows(matrix.row_offsets, first + start, bytemuck::cast_slice_mut(bytes));
                Ok(())
            })?;

            let args = ColumnArgs {
                terms: terms.address(),
                products: products.address(),
                sums: sums.address(),
                count: count as u32,
                level: 0,
            };
            // SAFETY: the ABI keeps rows, wires and coefficients in range, and each term has a product of its own.
            unsafe {
                self.run(count, points, &products, |batch| {
                    let args = TermJobsArgs {
                        batch,
                        order: points.order,
                        rows: rows.address(),
                        coefficients: coefficients.address(),
                        dictionary: dictionary.address(),
                    };
                    kernels.term_jobs.launch(stream, count, args)
                })?;
                for level in 0..count.next_power_of_two().ilog2() {
                    kernels.merge_terms.launch(
                        stream,
                        count.div_ceil(2 << level),
                        ColumnArgs { level, ..args },
                    )?;
                }
                kernels.add_columns.launch(stream, count, args)?;
            }
        }
        Ok(())
    }
}

/// Writes the row of each term from `first` on.
fn list_rows(row_offsets: &[u64], first: usize, rows: &mut [u32]) {
    let mut row = row_offsets.partition_point(|&offset| offset <= first as u64) - 1;
    for (term, out) in (first as u64..).zip(rows) {
        while row_offsets[row + 1] <= term {
            row += 1;
        }
        *out = row as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_terms_gets_its_rows_past_empty_ones() {
        let (offsets, all) = ([0, 0, 2, 2, 2, 3, 6, 6], [1, 1, 4, 5, 5, 5]);
        for first in 0..all.len() {
            let mut rows = vec![9; all.len() - first];
            list_rows(&offsets, first, &mut rows);
            assert_eq!(rows, all[first..]);
        }
    }
}

//! Matrices A and B in blocks of rows, and their products with a witness.

use super::prepared_scale;
use crate::args::SparseArgs;
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::{SCALAR_BYTES, montgomery_factor};
use crate::kernels::{ScalarKernels, WARP};
use crate::key_chunk::{ChunkLoader, KeyChunk};
use crate::wires::DeviceWitness;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::extension::QUOTIENT_PREPARED;
use proofrack_plugin_api::{Key, Matrix, Result};
use rayon::prelude::*;
use std::ops::Range;

/// As in `quotient/sparse.cuh`.
const SHORT_ROW: u64 = 16;

/// A key's matrices, with their dictionary of coefficients on the device.
pub struct Matrices {
    pub blocks: Vec<RowBlock>,
    plain: Buffer,
    montgomery: Buffer,
    log_domain: u32,
    /// A prepared key's products are in natural order, and leave out A's terms of wire 0.
    is_prepared: bool,
}

/// Some rows of one matrix.
pub struct RowBlock {
    /// Four arrays, one after the other: the rows' offsets, their terms' wires and coefficients, and the long rows.
    pub data: KeyChunk,
    /// 0 for A, and 1 for B.
    matrix: usize,
    rows: Range<usize>,
    terms: Range<usize>,
    long_rows: usize,
    /// A matrix's last block also writes the zeros that fill the domain.
    outputs: usize,
}

/// An upper bound on the size of a block.
pub fn block_bytes(rows: usize, terms: usize) -> usize {
    8 * (rows + 2 + terms) + 4 * terms / SHORT_ROW as usize
}

impl Matrices {
    /// The memory of a key's dictionary.
    pub fn dictionary_bytes(key: Key<'_>) -> usize {
        2 * SCALAR_BYTES * key.coefficients().len()
    }

    /// The memory of its matrices, each in one block.
    pub fn bytes(key: Key<'_>) -> usize {
        key.matrices().iter().map(|matrix| block_bytes(matrix.rows(), matrix.wires.len())).sum()
    }

    /// Loads them on the current rayon pool, in blocks of at most `max_bytes`, or of one row.
    pub fn new<F: ScalarField>(loader: &mut ChunkLoader<'_>, key: Key<'_>, max_bytes: usize) -> Result<Self> {
        let is_prepared = key.quotient_form() == QUOTIENT_PREPARED;
        let scale = if is_prepared { prepared_scale(key.log_domain()) } else { F::ONE };
        let dictionary = |scale: F| {
            let scaled = |coefficient| Ok((F::from_scalar(coefficient)? * scale).to_scalar());
            loader.loading.upload(&key.coefficients().par_iter().map(scaled).collect::<Result<Vec<_>>>()?)
        };
        let (plain, montgomery) = (dictionary(scale)?, dictionary(scale * montgomery_factor::<F>())?);
        let mut blocks = Vec::new();
        for (index, matrix) in key.matrices().into_iter().enumerate() {
            for rows in split_rows(matrix.row_offsets, max_bytes) {
                let end = if rows.end == matrix.rows() { key.domain() } else { rows.end };
                blocks.push(RowBlock::new(loader, index, matrix, end - rows.start, rows)?);
            }
        }
        Ok(Self { blocks, plain, montgomery, log_domain: key.log_domain(), is_prepared })
    }

    /// Queues one block's share of a = Aw and b = Bw.
    ///
    /// # Safety
    /// `data` must be where the block's data is on the device, and `vectors` must be a and b. They and the witness
    /// must have no other user meanwhile.
    pub unsafe fn multiply(
        &self,
        kernels: &ScalarKernels,
        stream: &Stream,
        block: &RowBlock,
        data: Address,
        witness: &DeviceWitness,
        vectors: [Address; 2],
    ) -> Result<()> {
        let wires = data.plus(8 * (block.rows.len() + 1));
        let args = SparseArgs {
            row_offsets: data,
            wires,
            coefficients: wires.plus(4 * block.terms.len()),
            plain: self.plain.address(),
            montgomery: self.montgomery.address(),
            long_rows: wires.plus(8 * block.terms.len()),
            witness: witness.args(),
            out: vectors[block.matrix],
            first_term: block.terms.start as u64,
            first_row: block.rows.start as u32,
            rows: block.rows.len() as u32,
            outputs: block.outputs as u32,
            long_row_count: block.long_rows as u32,
            log_domain: self.log_domain,
            reversed: u32::from(!self.is_prepared),
            first_wire: u32::from(self.is_prepared && block.matrix == 0),
        };
        // SAFETY: the ABI keeps the matrix's indices in range, and the rest is the caller's promise.
        unsafe { kernels.sparse_product.launch(stream, WARP * block.long_rows + block.outputs, args) }
    }
}

impl RowBlock {
    fn new(
        loader: &mut ChunkLoader<'_>,
        index: usize,
        matrix: Matrix<'_>,
        outputs: usize,
        rows: Range<usize>,
    ) -> Result<Self> {
        let offsets = &matrix.row_offsets[rows.start..=rows.end];
        let terms = offsets[0] as usize..offsets[rows.len()] as usize;
        let is_long = |row: &u32| offsets[*row as usize + 1] - offsets[*row as usize] > SHORT_ROW;
        let long_rows: Vec<u32> = (0..rows.len() as u32).into_par_iter().filter(is_long).collect();
        let lists = [&matrix.wires[terms.clone()], &matrix.coefficients[terms.clone()], &long_rows];
        let parts: Vec<&[u8]> =
            [bytemuck::cast_slice(offsets)].into_iter().chain(lists.map(bytemuck::cast_slice)).collect();
        let words = parts.iter().map(|part| part.len()).sum::<usize>().div_ceil(8);
        let data = loader.load(words, 8, |first, bytes| {
            copy_concatenated(&parts, 8 * first, bytes);
            Ok(())
        })?;
        Ok(Self { data, matrix: index, rows, terms, long_rows: long_rows.len(), outputs })
    }
}

/// Fills `out` from the concatenation of some parts, as far as that goes.
fn copy_concatenated(parts: &[&[u8]], mut skipped: usize, mut out: &mut [u8]) {
    for part in parts {
        let rest = part.get(skipped..).unwrap_or_default();
        let (now, later) = out.split_at_mut(rest.len().min(out.len()));
        now.copy_from_slice(&rest[..now.len()]);
        skipped = skipped.saturating_sub(part.len());
        out = later;
    }
}

/// The rows of each block. There is always one.
fn split_rows(offsets: &[u64], max_bytes: usize) -> Vec<Range<usize>> {
    let rows = offsets.len() - 1;
    let mut blocks = Vec::new();
    let mut start = 0;
    while blocks.is_empty() || start < rows {
        // A binary search for the last row that fits.
        let (mut end, mut beyond) = (rows.min(start + 1), rows + 1);
        while beyond - end > 1 {
            let middle = end.midpoint(beyond);
            let fits = block_bytes(middle - start, (offsets[middle] - offsets[start]) as usize) <= max_bytes;
            (end, beyond) = if fits { (middle, beyond) } else { (end, middle) };
        }
        blocks.push(start..end);
        start = end;
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_take_all_the_rows_that_fit_and_a_longer_row_alone() {
        assert_eq!(split_rows(&[0, 1, 2, 3, 50, 50, 51], block_bytes(2, 2)), [0..2, 2..3, 3..4, 4..6]);
        assert_eq!(split_rows(&[0, 1 << 32, 1 << 33, 3 << 32], block_bytes(2, 1 << 33)), [0..2, 2..3]);
        assert!(split_rows(&[0], 0).into_iter().eq(Some(0..0)));
    }

    #[test]
    fn any_range_of_concatenated_parts_can_be_copied() {
        for (start, end) in (0..=6).flat_map(|start| (start..=6).map(move |end| (start, end))) {
            let mut out = vec![9; end - start];
            copy_concatenated(&[&[0, 1], &[], &[2, 3, 4]], start, &mut out);
            assert_eq!(out, [0, 1, 2, 3, 4, 9][start..end]);
        }
    }
}

//! Writes a recording.

use super::{
    BLOCK_ROWS, BlockEntry, HEADER_BYTES, MAGIC, SIZES, VERSION, fingerprint, head_bytes, offsets, rows_of,
};
use crate::R1csView;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// A circuit's matrices with their checksums, ready to be written.
pub struct Recording<'a> {
    circuit: R1csView<'a>,
    table: Vec<BlockEntry>,
}

impl<'a> Recording<'a> {
    /// Hashes a circuit whose sizes are below 2³², on the current rayon pool.
    pub fn of(circuit: R1csView<'a>) -> Self {
        let entry = |words: &mut Vec<u32>, block| BlockEntry {
            terms: encode(circuit, block, words),
            checksum: Sha256::digest(bytemuck::cast_slice(words)).into(),
        };
        let blocks = 0..circuit.constraints.div_ceil(BLOCK_ROWS);
        Self { circuit, table: blocks.into_par_iter().map_init(Vec::new, entry).collect() }
    }

    /// As [`Provenance::fingerprint`](super::Provenance::fingerprint).
    pub fn fingerprint(&self) -> [u8; 32] {
        fingerprint(&self.head(&[0; 32], 0))
    }

    /// The length of its file.
    pub fn bytes(&self) -> u64 {
        let head = head_bytes(self.circuit.coefficients.len(), self.circuit.constraints);
        offsets(head, &self.table, self.circuit.constraints)[self.table.len()]
    }

    /// Writes it into an empty file, on the current rayon pool.
    pub fn write(&self, file: &File, key_digest: &[u8; 32], witness_bytes: u64) -> io::Result<()> {
        let head = self.head(key_digest, witness_bytes);
        file.write_all_at(&[&head, &Sha256::digest(&head)[..]].concat(), 0)?;
        let offsets = offsets(head.len(), &self.table, self.circuit.constraints);
        (0..self.table.len()).into_par_iter().try_for_each_init(Vec::new, |words, block| {
            encode(self.circuit, block, words);
            file.write_all_at(bytemuck::cast_slice(words), offsets[block])
        })
    }

    fn head(&self, key_digest: &[u8; 32], witness_bytes: u64) -> Vec<u8> {
        let R1csView { curve, inputs, wires, constraints, coefficients, .. } = self.circuit;
        let sizes = [inputs, wires, constraints, coefficients.len()].map(|size| size as u32);
        let fields =
            [&[VERSION, curve.id()][..], &sizes, &[witness_bytes.next_power_of_two().ilog2()]].concat();
        let mut head = [&MAGIC, bytemuck::cast_slice(&fields), key_digest].concat();
        debug_assert_eq!((head.len(), SIZES.len()), (HEADER_BYTES, 4 + size_of_val(&sizes)));
        head.extend(coefficients.iter().flat_map(|value| value.limbs).flat_map(u64::to_le_bytes));
        head.extend_from_slice(bytemuck::cast_slice(&self.table));
        head
    }
}

/// Replaces `words` with a block, and returns its terms in each matrix.
fn encode(circuit: R1csView<'_>, block: usize, words: &mut Vec<u32>) -> [u64; 3] {
    let rows = rows_of(block, circuit.constraints);
    words.clear();
    circuit.matrices.map(|matrix| {
        let offsets = &matrix.row_offsets[rows.start..=rows.end];
        let terms = offsets[0] as usize..offsets[rows.len()] as usize;
        words.extend(offsets.windows(2).map(|row| (row[1] - row[0]) as u32));
        words.extend_from_slice(&matrix.wires[terms.clone()]);
        words.extend_from_slice(&matrix.coefficients[terms.clone()]);
        terms.len() as u64
    })
}

//! Reads a recording. A crafted file can have right checksums, so every index is checked too.

use super::{
    BlockEntry, HEADER_BYTES, MAGIC, Provenance, VERSION, fingerprint, head_bytes, offsets, rows_of,
};
use crate::block::Rows;
use crate::circuit::BlockStart;
use crate::container::{SCALAR_BYTES, u32_at};
use crate::r1cs::{Body, element};
use crate::scalar::{is_below, scalar_from_le};
use crate::witness::WireValues;
use crate::{Circuit, Error, R1cs, Result, Source};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::Scalar;
use proofrack_plugin_api::curve::ScalarField;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::io;

/// Fewer than 2³² wires take a little over 32 bytes each.
const MAX_LOG_WITNESS_BYTES: u32 = 38;

/// The dictionary and the index of blocks. The blocks themselves stay in the file.
pub(in crate::r1cs) struct RecordedBlocks {
    dictionary: Vec<Scalar>,
    table: Vec<BlockEntry>,
    offsets: Vec<u64>,
}

fn damaged(source: &Source) -> Error {
    source.error("the recording is damaged")
}

impl R1cs {
    /// Reads and checks all of a recording but its blocks, which are checked whenever they are read.
    pub fn open_recording(source: Source, key_digest: &[u8; 32]) -> Result<(Self, Provenance)> {
        let header = source.read(0, HEADER_BYTES as u64, "its header")?;
        let [version, curve, inputs, wires, constraints, coefficients, log_witness] =
            std::array::from_fn(|field| u32_at(&header, 4 + 4 * field));
        if !header.starts_with(&MAGIC) || version != VERSION {
            return Err(source.is_not(format_args!("version {VERSION} of a recording")));
        }
        let [inputs, wires, constraints, coefficients] =
            [inputs, wires, constraints, coefficients].map(|n| n as usize);
        let mut head = source.read(0, head_bytes(coefficients, constraints) as u64 + 32, "its table")?;
        let checksum = head.split_off(head.len() - 32);
        let curve = CurveKind::from_id(curve)
            .filter(|_| *Sha256::digest(&head) == checksum[..])
            .ok_or_else(|| damaged(&source))?;
        if !header.ends_with(key_digest) {
            return Err(source.error("it was recorded for another key"));
        }
        let (dictionary, table) = head[HEADER_BYTES..].split_at(coefficients * SCALAR_BYTES);
        let (dictionary, table): (Vec<_>, Vec<BlockEntry>) = (
            dictionary.chunks_exact(SCALAR_BYTES).map(scalar_from_le).collect(),
            bytemuck::pod_collect_to_vec(table),
        );
        let (modulus, offsets) = (curve.modulus(), offsets(head.len(), &table, constraints));
        let is_valid = (1..=wires).contains(&inputs)
            && log_witness <= MAX_LOG_WITNESS_BYTES
            && offsets.last() == Some(&source.bytes())
            && dictionary.iter().all(|value| is_below(value, &modulus));
        if !is_valid {
            return Err(damaged(&source));
        }
        let body = Body::Recorded(RecordedBlocks { dictionary, table, offsets });
        let provenance = Provenance { fingerprint: fingerprint(&head), witness_bytes: 1 << log_witness };
        Ok((Self { source, curve, modulus, wires, inputs, constraints, body }, provenance))
    }
}

impl RecordedBlocks {
    /// A circuit of the two matrices that `pick_rows` makes of the three, and whose terms `pick_terms` counts.
    /// The error of a damaged block is inside the `io::Error`.
    pub(in crate::r1cs) fn read_pair(
        &self,
        file: &R1cs,
        pick_terms: fn([u64; 3]) -> [u64; 2],
        pick_rows: fn([Rows; 3]) -> [Rows; 2],
    ) -> io::Result<Circuit> {
        let mut bounds = vec![BlockStart { row: 0, terms: [0; 2] }];
        for (block, entry) in self.table.iter().enumerate() {
            let terms = [0, 1].map(|m| bounds[block].terms[m] + pick_terms(entry.terms)[m] as usize);
            bounds.push(BlockStart { row: rows_of(block, file.constraints).end, terms });
        }
        let read = |block| self.read(file, block).map(pick_rows).map_err(io::Error::other);
        Circuit::of_blocks((file.wires, file.inputs), &self.dictionary, &bounds, read)
    }

    pub(in crate::r1cs) fn first_unsatisfied<F: ScalarField>(
        &self,
        file: &R1cs,
        values: &WireValues<'_, F>,
    ) -> Result<Option<usize>> {
        let dictionary: Vec<F> = self.dictionary.iter().map(element).collect();
        let value = |rows: &Rows, row: usize| {
            let start = row.checked_sub(1).map_or(0, |before| rows.row_ends[before] as usize);
            let term = |term: usize| (rows.wires[term], dictionary[rows.coefficients[term] as usize]);
            values.sum((start..rows.row_ends[row] as usize).map(term))
        };
        let search = |block| {
            let ([a, b, c], rows) = (self.read(file, block)?, rows_of(block, file.constraints));
            let failing = (0..rows.len()).find(|&row| value(&a, row) * value(&b, row) != value(&c, row));
            Ok(failing.map(|row| rows.start + row))
        };
        (0..self.table.len()).into_par_iter().find_map_first(|block| search(block).transpose()).transpose()
    }

    fn read(&self, file: &R1cs, block: usize) -> Result<[Rows; 3]> {
        let (entry, rows) = (self.table[block], rows_of(block, file.constraints).len());
        let mut words = vec![0u32; entry.bytes(rows) as usize / 4];
        file.source.read_at(self.offsets[block], bytemuck::cast_slice_mut(&mut words))?;
        let mut is_valid = *Sha256::digest(bytemuck::cast_slice(&words)) == entry.checksum;
        let mut rest = words.as_slice();
        let matrices = entry.terms.map(|terms| {
            let [lengths, wires, coefficients] = [rows, terms as usize, terms as usize]
                .map(|count| rest.split_off(..count).expect("the table gave the block's size"));
            let end = |end: &mut u64, &length: &u32| {
                *end += u64::from(length);
                Some(*end)
            };
            let row_ends: Vec<u64> = lengths.iter().scan(0, end).collect();
            let below = |items: &[u32], limit| items.iter().max().is_none_or(|&top| (top as usize) < limit);
            is_valid &= row_ends.last() == Some(&terms)
                && below(wires, file.wires)
                && below(coefficients, self.dictionary.len());
            Rows { row_ends, wires: wires.into(), coefficients: coefficients.into() }
        });
        if is_valid { Ok(matrices) } else { Err(damaged(&file.source)) }
    }
}

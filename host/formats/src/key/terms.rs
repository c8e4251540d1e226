//! Matrices A and B as a zkey holds them: a flat list of terms, with the rows that bind the inputs.

use super::ProvingKey;
use crate::block::Dictionary;
use crate::circuit::Term;
use crate::container::{SCALAR_BYTES, u32_at};
use crate::scalar::{is_below, scalar_from_le};
use crate::{Circuit, CircuitSizes, Result, Source};
use proofrack_groth16::on_curve;
use proofrack_plugin_api::Scalar;
use proofrack_plugin_api::curve::{Curve, ScalarField};
use rayon::prelude::*;
use std::ops::Range;

/// A term's matrix, row and wire, and then its coefficient.
const TERM_BYTES: usize = 12 + SCALAR_BYTES;

/// The terms that a thread reads at a time. They stay in that core's cache until they are parsed.
const CHUNK: usize = 1 << 14;

pub(super) struct TermList {
    start: u64,
    count: usize,
    /// The constraints, and then one row for each input. The header does not store this count.
    pub(super) rows: usize,
}

/// The terms of one chunk, in A and in B, with a dictionary of their own.
type TermChunk = ([Vec<Term>; 2], Vec<Scalar>);

impl TermList {
    pub(super) fn find(source: &Source, section: Range<u64>, inputs: usize, domain: usize) -> Result<Self> {
        let bytes = section.end - section.start;
        let count =
            if bytes < 4 { 0 } else { u32_at(&source.read(section.start, 4, "its matrices")?, 0) as usize };
        if bytes != 4 + (count * TERM_BYTES) as u64 {
            return Err(source.error(format_args!("it claims {count} terms, but has {bytes} bytes of them")));
        }
        let terms = Self { start: section.start + 4, count, rows: 0 };
        match terms.count_rows(source, inputs)? {
            rows if rows < inputs => {
                Err(source.error("its matrices lack the rows that bind the public inputs"))
            }
            rows if rows > domain => {
                Err(source.error(format_args!("it has {rows} rows, which do not fit its domain of {domain}")))
            }
            rows => Ok(Self { rows, ..terms }),
        }
    }

    /// snarkjs ends the list with the last row, which binds the last input. Any other order takes a search.
    fn count_rows(&self, source: &Source, inputs: usize) -> Result<usize> {
        let rows_of = |term: &[u8]| u32_at(term, 4) as usize + 1;
        let input_rows = self.read_bytes(source, self.count.saturating_sub(inputs)..self.count)?;
        let first = input_rows.chunks_exact(TERM_BYTES).next().map_or(0, |term| u32_at(term, 4) as usize);
        let binds =
            |(input, term)| [0, 4, 8].map(|at| u32_at(term, at) as usize) == [0, first + input, input];
        let last = first + inputs;
        if self.count >= inputs
            && input_rows.chunks_exact(TERM_BYTES).enumerate().all(binds)
            && self.precedes(source, self.count - inputs, first)?
        {
            return Ok(last);
        }
        let most = |chunk| {
            Ok(self.read_bytes(source, chunk)?.chunks_exact(TERM_BYTES).map(rows_of).max().unwrap_or(0))
        };
        self.chunks().map(most).try_reduce(|| 0, |left, right| Ok(left.max(right)))
    }

    /// Whether the term before term `index`, if any, is in a row before `row`.
    fn precedes(&self, source: &Source, index: usize, row: usize) -> Result<bool> {
        let before = self.read_bytes(source, index.saturating_sub(1)..index)?;
        Ok(before.is_empty() || (u32_at(&before, 4) as usize) < row)
    }

    fn chunks(&self) -> impl IndexedParallelIterator<Item = Range<usize>> {
        (0..self.count).into_par_iter().step_by(CHUNK).map(|first| first..self.count.min(first + CHUNK))
    }

    fn read_bytes(&self, source: &Source, terms: Range<usize>) -> Result<Vec<u8>> {
        let (offset, bytes) = (terms.start * TERM_BYTES, terms.len() * TERM_BYTES);
        source.read(self.start + offset as u64, bytes as u64, "its matrices")
    }

    pub(super) fn read(&self, key: &ProvingKey) -> Result<Circuit> {
        // Collecting the results first makes the error that of the first bad term.
        let chunks: Vec<_> = self.chunks().map(|chunk| self.read_chunk(key, chunk)).collect();
        let (chunks, values): (Vec<_>, Vec<_>) = chunks.into_iter().collect::<Result<_>>()?;
        let mut dictionary = Dictionary::default();
        let intern = |values: Vec<Scalar>| values.iter().map(|value| dictionary.index(value)).collect();
        let indices: Vec<Vec<u32>> = values.into_iter().map(intern).collect();
        on_curve!(key.curve(), C => remove_montgomery_factor::<<C as Curve>::Scalar>(&mut dictionary.values));

        let matrices = [0, 1].map(|m| {
            let mut all = vec![Term::default(); chunks.iter().map(|chunk| chunk[m].len()).sum()];
            let mut rest = &mut all[..];
            let slots: Vec<_> =
                chunks.iter().flat_map(|chunk| rest.split_off_mut(..chunk[m].len())).collect();
            (slots, &chunks, &indices).into_par_iter().for_each(|(slots, chunk, indices)| {
                for (slot, term) in slots.iter_mut().zip(&chunk[m]) {
                    *slot = Term { coefficient: indices[term.coefficient as usize], ..*term };
                }
            });
            all
        });
        drop(chunks);
        let (wires, inputs, terms) = (key.wires(), key.inputs(), matrices.each_ref().map(Vec::len));
        let sizes =
            CircuitSizes { wires, inputs, rows: self.rows, terms, coefficients: dictionary.values.len() };
        Circuit::of_terms(sizes, matrices, &dictionary.values)
            .map_err(|cause| crate::Error::no_room(key.source.name(), "the circuit", cause))
    }

    fn read_chunk(&self, key: &ProvingKey, chunk: Range<usize>) -> Result<TermChunk> {
        let (bytes, wires, modulus) =
            (self.read_bytes(&key.source, chunk.clone())?, key.wires(), key.curve().modulus());
        let (mut matrices, mut dictionary) = ([Vec::new(), Vec::new()], Dictionary::default());
        for (index, term) in chunk.zip(bytes.chunks_exact(TERM_BYTES)) {
            let ([matrix, row, wire], value) =
                ([0, 4, 8].map(|at| u32_at(term, at)), scalar_from_le(&term[12..]));
            let cause = if matrix > 1 {
                format!("is in matrix {matrix}, but there are only A and B")
            } else if row as usize >= self.rows {
                format!("is in row {row}, but there are only {}", self.rows)
            } else if wire as usize >= wires {
                format!("uses wire {wire}, but there are only {wires}")
            } else if !is_below(&value, &modulus) {
                "has a coefficient that is not below the field's modulus".to_owned()
            } else {
                matrices[matrix as usize].push(Term { row, wire, coefficient: dictionary.index(&value) });
                continue;
            };
            return Err(key.source.error(format_args!("term {index} of its matrices {cause}")));
        }
        Ok((matrices, dictionary.values))
    }
}

/// A zkey stores the coefficient c as c·R² mod r, where R = 2²⁵⁶.
fn remove_montgomery_factor<F: ScalarField>(coefficients: &mut [Scalar]) {
    let r_squared_inverse = F::TWO_INV.pow_vartime([512]);
    coefficients.par_iter_mut().with_min_len(CHUNK).for_each(|value| {
        let stored = F::from_scalar(value).expect("coefficients are checked as they are read");
        *value = (stored * r_squared_inverse).to_scalar();
    });
}

//! Rows of sparse matrices, as one thread collects them.

use crate::circuit::Term;
use foldhash::HashMap;
use proofrack_plugin_api::Scalar;
use std::ops::Range;

/// Circuits have a few thousand distinct coefficients, or nearly as many as terms. Past this many,
/// looking for repeats costs more than it saves.
const MAX_INTERNED: usize = 1 << 17;

#[derive(Default)]
pub(crate) struct Dictionary {
    pub(crate) values: Vec<Scalar>,
    indices: HashMap<Scalar, u32>,
}

impl Dictionary {
    pub(crate) fn index(&mut self, value: &Scalar) -> u32 {
        let next = self.values.len() as u32;
        // Most coefficients are 1, which is the first entry in most blocks.
        let index = match self.values.first() {
            Some(first) if first == value => 0,
            _ if self.values.len() >= MAX_INTERNED => next,
            _ => *self.indices.entry(*value).or_insert(next),
        };
        if index == next {
            self.values.push(*value);
        }
        index
    }
}

#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) row_ends: Vec<u64>,
    pub(crate) wires: Vec<u32>,
    pub(crate) coefficients: Vec<u32>,
}

impl Rows {
    /// Takes the terms of some rows, in the order of their rows.
    pub(crate) fn of_terms(rows: Range<usize>, terms: &[Term]) -> Self {
        let mut end = 0;
        let row_end = |row| {
            end += terms[end..].iter().take_while(|term| term.row as usize == row).count();
            end as u64
        };
        Self {
            row_ends: rows.map(row_end).collect(),
            wires: terms.iter().map(|term| term.wire).collect(),
            coefficients: terms.iter().map(|term| term.coefficient).collect(),
        }
    }
}

/// Consecutive rows of the first `N` of A, B and C, with a dictionary of their own.
pub(crate) struct Block<const N: usize> {
    pub(crate) matrices: [Rows; N],
    pub(crate) dictionary: Dictionary,
}

impl<const N: usize> Default for Block<N> {
    fn default() -> Self {
        Self { matrices: std::array::from_fn(|_| Rows::default()), dictionary: Dictionary::default() }
    }
}

impl<const N: usize> Block<N> {
    /// Appends a row to A (0), B (1) or C (2).
    pub(crate) fn push_row(&mut self, matrix: usize, terms: &[(u32, Scalar)]) {
        let rows = &mut self.matrices[matrix];
        rows.wires.extend(terms.iter().map(|(wire, _)| wire));
        rows.coefficients.extend(terms.iter().map(|(_, value)| self.dictionary.index(value)));
        rows.row_ends.push(rows.wires.len() as u64);
    }
}

impl Block<2> {
    /// The row `input × 0 = 0` for each input.
    pub(crate) fn input_rows(inputs: usize) -> Self {
        let mut block = Self::default();
        for input in 0..inputs as u32 {
            block.push_row(0, &[(input, Scalar::from(1))]);
            block.push_row(1, &[]);
        }
        block
    }
}

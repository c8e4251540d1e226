//! A rank-1 constraint system: three sparse matrices and a dictionary of their coefficients.

pub use proofrack_formats::R1csView;
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{Matrix, Scalar};
use rayon::prelude::*;
use std::ops::Range;

/// A circuit's matrices, as [`record`](crate::record()) gives them: no term is zero, a row names a wire at
/// most once, and no rows bind the inputs.
#[derive(Clone, PartialEq, Eq)]
pub struct R1cs {
    pub(crate) curve: CurveKind,
    pub(crate) inputs: usize,
    pub(crate) wires: usize,
    pub(crate) coefficients: Vec<Scalar>,
    pub(crate) matrices: [SparseMatrix; 3],
}

/// The storage behind a [`Matrix`].
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SparseMatrix {
    pub(crate) offsets: Vec<u64>,
    pub(crate) wires: Vec<u32>,
    pub(crate) coefficients: Vec<u32>,
}

/// The positions of some rows' terms.
pub(crate) fn terms(matrix: Matrix<'_>, rows: Range<usize>) -> Range<usize> {
    matrix.row_offsets[rows.start] as usize..matrix.row_offsets[rows.end] as usize
}

impl Default for SparseMatrix {
    fn default() -> Self {
        Self { offsets: vec![0], wires: Vec::new(), coefficients: Vec::new() }
    }
}

impl SparseMatrix {
    fn view(&self) -> Matrix<'_> {
        Matrix { row_offsets: &self.offsets, wires: &self.wires, coefficients: &self.coefficients }
    }

    /// Appends rows of another matrix, with their wires renamed.
    fn append(&mut self, from: Matrix<'_>, rows: Range<usize>, rename: impl Fn(u32) -> u32) {
        let terms = terms(from, rows.clone());
        let (old_start, new_start) = (terms.start as u64, self.wires.len() as u64);
        self.offsets.extend(from.row_offsets[1..][rows].iter().map(|end| end - old_start + new_start));
        self.wires.extend(from.wires[terms.clone()].iter().map(|&wire| rename(wire)));
        self.coefficients.extend_from_slice(&from.coefficients[terms]);
    }
}

impl R1cs {
    /// Borrows the matrices.
    pub fn view(&self) -> R1csView<'_> {
        let matrices = self.matrices.each_ref().map(SparseMatrix::view);
        let (inputs, wires, constraints) = (self.inputs, self.wires, matrices[0].rows());
        R1csView { curve: self.curve, inputs, wires, constraints, coefficients: &self.coefficients, matrices }
    }

    /// Inserts `copies` copies of the rows in `block` after them, which is much faster than recording a long
    /// repetitive circuit. Each copy adds `step` to the private wires of the copy before, and the rows that
    /// follow are renumbered like the last copy.
    pub(crate) fn repeat_rows(mut self, block: Range<usize>, step: usize, copies: usize) -> Self {
        let inputs = self.inputs as u32;
        let moved = |copy: usize| move |wire| if wire < inputs { wire } else { wire + (copy * step) as u32 };
        self.matrices.par_iter_mut().for_each(|long| {
            let short = std::mem::take(long);
            let short = short.view();
            long.append(short, 0..block.end, moved(0));
            (1..=copies).for_each(|copy| long.append(short, block.clone(), moved(copy)));
            long.append(short, block.end..short.rows(), moved(copies));
        });
        self.wires += copies * step;
        self
    }
}

//! All three matrices of a circuit, which making a key needs.

use crate::R1cs;
use crate::block::{Block, Dictionary, Rows};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{Matrix, Scalar};
use rayon::prelude::*;

/// A circuit's matrices, wherever they are kept. Each row claims (A·w)(B·w) = C·w.
#[derive(Clone, Copy)]
pub struct R1csView<'a> {
    /// The curve whose scalars the coefficients are.
    pub curve: CurveKind,
    /// The number of public wires, which come first. Wire 0, the constant 1, counts as one.
    pub inputs: usize,
    /// The number of wires.
    pub wires: usize,
    /// The number of constraints. A matrix's rows after these, such as those that a prover adds to bind
    /// the inputs, are ignored.
    pub constraints: usize,
    /// The dictionary that the matrices index.
    pub coefficients: &'a [Scalar],
    /// A, B and C.
    pub matrices: [Matrix<'a>; 3],
}

/// A, B and C, without the rows that bind the inputs. No term is zero, and no row repeats a wire.
pub struct WholeCircuit {
    coefficients: Vec<Scalar>,
    /// The `row_ends` of each start with a 0, which makes them its offsets.
    matrices: [Rows; 3],
}

impl WholeCircuit {
    /// Joins blocks of constraints, in order.
    pub(super) fn join(blocks: &[Block<3>]) -> Self {
        let mut dictionary = Dictionary::default();
        let intern = |block: &Block<3>| block.dictionary.values.iter().map(|v| dictionary.index(v)).collect();
        let indices: Vec<Vec<u32>> = blocks.iter().map(intern).collect();
        let mut matrices = [(); 3].map(|()| Rows { row_ends: vec![0], ..Rows::default() });
        matrices.par_iter_mut().enumerate().for_each(|(matrix, all)| {
            for (block, indices) in blocks.iter().zip(&indices) {
                let (rows, before) = (&block.matrices[matrix], all.wires.len() as u64);
                all.row_ends.extend(rows.row_ends.iter().map(|end| before + end));
                all.wires.extend_from_slice(&rows.wires);
                all.coefficients.extend(rows.coefficients.iter().map(|&index| indices[index as usize]));
            }
        });
        Self { coefficients: dictionary.values, matrices }
    }

    /// With the sizes in the header of the file that it was read from.
    pub fn view(&self, file: &R1cs) -> R1csView<'_> {
        let matrices = self.matrices.each_ref().map(|rows| Matrix {
            row_offsets: &rows.row_ends,
            wires: &rows.wires,
            coefficients: &rows.coefficients,
        });
        let (curve, inputs, wires, constraints) =
            (file.curve(), file.inputs(), file.wires(), file.constraints());
        R1csView { curve, inputs, wires, constraints, coefficients: &self.coefficients, matrices }
    }
}

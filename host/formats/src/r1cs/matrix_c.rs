//! Matrix C in shared memory. No proof needs it, but preparing a key does.

use super::Body;
use crate::block::{Block, Rows};
use crate::{Circuit, R1cs, Result};
use proofrack_plugin_api::{Matrix, Scalar};

/// It is held as matrix B of a circuit whose A has no constraints' terms. So it has a key's rows, with an empty one
/// for each input, and reaches a worker as any circuit does.
pub struct MatrixC(pub Circuit);

impl MatrixC {
    /// The matrix.
    pub fn matrix(&self) -> Matrix<'_> {
        self.0.matrices()[1]
    }

    /// The dictionary that it indexes.
    pub fn coefficients(&self) -> &[Scalar] {
        self.0.coefficients()
    }
}

/// Empty rows, and then C's.
pub(super) fn only_c([_, _, c]: [Rows; 3]) -> [Rows; 2] {
    [Rows { row_ends: vec![0; c.row_ends.len()], ..Rows::default() }, c]
}

impl R1cs {
    /// Reads C, on the current rayon pool.
    pub fn read_matrix_c(&self) -> Result<MatrixC> {
        let circuit = match &self.body {
            Body::Iden3(_) => {
                let blocks = self.map_chunks(|first, chunk| {
                    let Block { matrices, dictionary } = self.read_block(first, chunk)?;
                    Ok(Block { matrices: only_c(matrices), dictionary })
                });
                Circuit::join(self.wires, self.inputs, blocks?)
            }
            Body::Recorded(blocks) => blocks.read_pair(self, |[_, _, c]| [0, c], only_c),
        };
        circuit.map(MatrixC).map_err(|cause| self.unreadable_or_no_room(cause))
    }
}

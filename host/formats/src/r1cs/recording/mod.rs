//! A recording: the matrices of a bellperson circuit, as the cache keeps them. All is little-endian.
//!
//! | Part | Content |
//! |---|---|
//! | Header | `prrc`, then as u32 the version, the curve's number in the ABI, the inputs, the wires, the constraints, the coefficients, and log₂ of a bound on a witness's bytes. Then the key's digest |
//! | Dictionary | Each coefficient, in 32 bytes |
//! | Table | For each block of 2¹⁴ constraints: its terms in A, B and C as u64, and its SHA-256 |
//! | Checksum | The SHA-256 of all the above |
//! | Blocks | For each of A, B and C, as u32: each row's number of terms, each term's wire, and each term's index in the dictionary |

mod read;
mod write;

pub(super) use read::RecordedBlocks;
pub use write::Recording;

use crate::container::SCALAR_BYTES;
use sha2::{Digest, Sha256};
use std::ops::Range;

const MAGIC: [u8; 4] = *b"prrc";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 64;
/// The curve and the sizes.
const SIZES: Range<usize> = 8..28;
const BLOCK_ROWS: usize = 1 << 14;

/// A recording's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provenance {
    /// The same for any two recordings of one circuit.
    pub fingerprint: [u8; 32],
    /// The packed size of the witness that it was recorded with, rounded up to a power of two.
    pub witness_bytes: u64,
}

/// A block's entry in the table.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct BlockEntry {
    terms: [u64; 3],
    checksum: [u8; 32],
}

impl BlockEntry {
    fn bytes(&self, rows: usize) -> u64 {
        self.terms.iter().fold(12 * rows as u64, |bytes, terms| bytes.saturating_add(terms.saturating_mul(8)))
    }
}

fn rows_of(block: usize, constraints: usize) -> Range<usize> {
    block * BLOCK_ROWS..constraints.min((block + 1) * BLOCK_ROWS)
}

/// The length of all that comes before the checksum.
fn head_bytes(coefficients: usize, constraints: usize) -> usize {
    HEADER_BYTES + coefficients * SCALAR_BYTES + constraints.div_ceil(BLOCK_ROWS) * size_of::<BlockEntry>()
}

/// Where each block starts in the file, and then where the last one ends.
fn offsets(head_bytes: usize, table: &[BlockEntry], constraints: usize) -> Vec<u64> {
    let mut offsets = vec![head_bytes as u64 + 32];
    for (block, entry) in table.iter().enumerate() {
        offsets.push(offsets[block].saturating_add(entry.bytes(rows_of(block, constraints).len())));
    }
    offsets
}

fn fingerprint(head: &[u8]) -> [u8; 32] {
    Sha256::new_with_prefix(&head[SIZES]).chain_update(&head[HEADER_BYTES..]).finalize().into()
}

#[cfg(test)]
mod tests;

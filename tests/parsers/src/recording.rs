//! A recording from the cache of circuits.

use crate::source;
use proofrack_formats::{R1cs, Result, Witness};
use proofrack_plugin_api::PackedWitness;
use sha2::{Digest, Sha256};

const HEADER_BYTES: usize = 64;
const ENTRY_BYTES: usize = 56;
const BLOCK_ROWS: usize = 1 << 14;

/// The prover reads a recording only after it has found its wires to be a key's. This stands for that key.
const MAX_WIRES: usize = 1 << 16;

/// A recording, with its matrices and the search for a failing constraint. Damage would rarely get past the
/// checksums, so it is also read with those made right.
pub fn recording(bytes: &[u8]) -> Result<()> {
    let mut repaired = bytes.to_vec();
    if repair_checksums(&mut repaired).is_some() && repaired != bytes {
        let _ = read(&repaired);
    }
    read(bytes)
}

fn read(bytes: &[u8]) -> Result<()> {
    let key_digest =
        bytes.get(32..HEADER_BYTES).and_then(|digest| digest.try_into().ok()).unwrap_or_default();
    let (file, _) = R1cs::open_recording(source(bytes)?, &key_digest)?;
    if file.wires() > MAX_WIRES {
        return Err(file.source().error("it has other wires than its key"));
    }
    let circuit = file.read()?;
    for matrix in circuit.matrices() {
        // Plugins trust these indices.
        assert!(
            matrix.row_offsets.is_sorted() && matrix.row_offsets.last() == Some(&(matrix.wires.len() as u64))
        );
        assert!(matrix.wires.iter().all(|&wire| (wire as usize) < file.wires()));
        assert!(matrix.coefficients.iter().all(|&index| (index as usize) < circuit.coefficients().len()));
    }
    let values: PackedWitness = (1..=file.wires() as u64).map(|wire| (wire % 3).into()).collect();
    file.first_unsatisfied(&Witness::copy_of("witness", file.curve(), values.view())?).map(drop)
}

/// `None` if the bytes end before the table's checksum.
fn repair_checksums(bytes: &mut [u8]) -> Option<()> {
    let field = |offset: usize| Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize);
    let (constraints, coefficients) = (field(20)?, field(24)?);
    let table_start = HEADER_BYTES + 32 * coefficients;
    let (head, rest) =
        bytes.split_at_mut_checked(table_start + constraints.div_ceil(BLOCK_ROWS) * ENTRY_BYTES)?;
    let (checksum, mut blocks) = rest.split_at_mut_checked(32)?;
    for (block, entry) in head[table_start..].chunks_exact_mut(ENTRY_BYTES).enumerate() {
        let (terms, block_checksum) = entry.split_at_mut(24);
        let terms = terms.as_chunks().0.iter().map(|&terms| usize::from_le_bytes(terms).saturating_mul(8));
        let length = terms.fold(12 * BLOCK_ROWS.min(constraints - block * BLOCK_ROWS), usize::saturating_add);
        let Some(contents) = blocks.split_off_mut(..length) else { break };
        block_checksum.copy_from_slice(&Sha256::digest(contents));
    }
    checksum.copy_from_slice(&Sha256::digest(head));
    Some(())
}

use super::*;
use crate::{R1cs, R1csView, Result, Source, Witness};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{Matrix, PackedWitness, Scalar};
use std::io::{Read, Write};

const DIGEST: [u8; 32] = [7; 32];

/// Row i claims 2·w[i + 1] × w[0] = w[i + 2], over the wires 1, x, 2x, 4x, …
fn doublings(constraints: u32, coefficient: u64) -> Vec<u8> {
    let row_offsets: Vec<u64> = (0..=constraints.into()).collect();
    let wires =
        [(1..constraints + 1).collect(), vec![0; constraints as usize], (2..constraints + 2).collect()];
    let indices = [1, 0, 0].map(|index| vec![index; constraints as usize]);
    let circuit = R1csView {
        curve: CurveKind::Bls12_381,
        inputs: 2,
        wires: constraints as usize + 2,
        constraints: constraints as usize,
        coefficients: &[1.into(), coefficient.into()],
        matrices: [0, 1, 2].map(|m| Matrix {
            row_offsets: &row_offsets,
            wires: &wires[m],
            coefficients: &indices[m],
        }),
    };
    let (recording, mut file, mut bytes) =
        (Recording::of(circuit), tempfile::tempfile().unwrap(), Vec::new());
    recording.write(&file, &DIGEST, 100).and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    assert_eq!(
        open(&bytes).unwrap().1,
        Provenance { fingerprint: recording.fingerprint(), witness_bytes: 128 }
    );
    bytes
}

fn open(bytes: &[u8]) -> Result<(R1cs, Provenance)> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    R1cs::open_recording(Source::new("cache".into(), file)?, &DIGEST)
}

fn is_refused(bytes: &[u8]) -> bool {
    open(bytes).and_then(|(file, _)| file.read()).is_err()
}

/// Version 1 of `doublings(1, 2)`, spelt out, with `block` as its only block.
fn version_1(block: [u32; 9]) -> Vec<u8> {
    let block: &[u8] = bytemuck::cast_slice(&block);
    let head = [
        b"prrc",
        bytemuck::cast_slice(&[1u32, 1, 2, 3, 1, 2, 7]),
        &DIGEST,
        bytemuck::cast_slice(&[1u64, 0, 0, 0, 2, 0, 0, 0, 1, 1, 1]),
        &Sha256::digest(block),
    ]
    .concat();
    [&head, &Sha256::digest(&head)[..], block].concat()
}

const BLOCK: [u32; 9] = [1, 1, 1, 1, 0, 0, 1, 2, 0];

#[test]
fn version_1_stays_as_it_is_and_gains_the_rows_that_bind_the_inputs() {
    assert_eq!(doublings(1, 2), version_1(BLOCK));
    let circuit = open(&version_1(BLOCK)).unwrap().0.read().unwrap();
    let [a, b] = circuit.matrices();
    assert_eq!(
        (a.row_offsets, a.wires, b.row_offsets),
        (&[0, 1, 2, 3][..], &[1, 0, 1][..], &[0, 1, 1, 1][..])
    );
    assert!(
        a.coefficients.iter().map(|&k| circuit.coefficients()[k as usize]).eq([2, 1, 1].map(Scalar::from))
    );
}

#[test]
fn every_changed_byte_every_cut_and_any_addition_is_refused() {
    let good = version_1(BLOCK);
    for offset in 0..good.len() {
        let mut changed = good.clone();
        changed[offset] ^= 0x80;
        assert!(is_refused(&changed) && is_refused(&good[..offset]), "byte {offset}");
    }
    assert!(is_refused(&[&good[..], &[0]].concat()));
}

#[test]
fn an_index_out_of_range_is_refused_even_under_a_good_checksum() {
    for word in 0..BLOCK.len() {
        let mut block = BLOCK;
        block[word] = 3;
        assert!(is_refused(&version_1(block)), "word {word}");
    }
}

#[test]
fn the_first_failing_constraint_is_found_in_any_block() {
    let constraints = 2 * BLOCK_ROWS + 5;
    let (file, provenance) = open(&doublings(constraints as u32, 2)).unwrap();
    assert_ne!(provenance.fingerprint, open(&doublings(constraints as u32, 3)).unwrap().1.fingerprint);
    assert!(
        file.read().unwrap().matrices()[0].wires.iter().copied().eq((1..=constraints as u32).chain([0, 1]))
    );
    for failing in [None, Some(0), Some(BLOCK_ROWS - 1), Some(BLOCK_ROWS), Some(constraints - 1)] {
        let value = |wire| {
            Scalar::from(if wire == 0 { 1 } else { 5 * u64::from(Some(wire) == failing.map(|row| row + 2)) })
        };
        let packed: PackedWitness = (0..constraints + 2).map(value).collect();
        let witness = Witness::copy_of("w", CurveKind::Bls12_381, packed.view()).unwrap();
        assert_eq!(file.first_unsatisfied(&witness).unwrap(), failing);
    }
}

//! A zkey gives the same circuit and points however it is laid out, and however it is read.

use crate::support::{Workdir, ZKEY, section, sections};
use proofrack_formats::{Circuit, ProvingKey, R1cs};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::Query;
use proofrack_test_parsers::source;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

/// Every term: its matrix, row, wire and coefficient.
fn terms(circuit: &Circuit) -> Vec<(usize, usize, u32, [u64; 4])> {
    let mut terms = Vec::new();
    for (m, matrix) in circuit.matrices().iter().enumerate() {
        for (row, ends) in matrix.row_offsets.windows(2).enumerate() {
            let value = |term: usize| circuit.coefficients()[matrix.coefficients[term] as usize].limbs;
            terms.extend(
                (ends[0] as usize..ends[1] as usize).map(|term| (m, row, matrix.wires[term], value(term))),
            );
        }
    }
    terms.sort_unstable();
    terms
}

#[test]
fn a_large_zkey_in_any_order_holds_the_circuit_and_any_range_of_points() {
    let (dir, mut rng) = (Workdir::with_zkey("dense:15", CurveKind::Bn254), StdRng::seed_from_u64(1));
    let expected = terms(&R1cs::open(source(&dir.read("circuit.r1cs")).unwrap()).unwrap().read().unwrap());
    let mut file = dir.read(ZKEY);
    let in_order = ProvingKey::open(source(&file).unwrap()).unwrap();

    let list = section(&file, 4);
    file[list.start + 4..list.end].as_chunks_mut::<44>().0.shuffle(&mut rng);
    let mut parts: Vec<_> =
        sections(&file).into_iter().map(|(_, data)| &file[data.start - 12..data.end]).collect();
    parts.shuffle(&mut rng);
    let shuffled = ProvingKey::open(source(&[&file[..12], &parts.concat()].concat()).unwrap()).unwrap();

    for key in [in_order, shuffled] {
        let circuit = key.read_circuit(None).unwrap();
        assert!(terms(&circuit) == expected && key.constraints() == Some(32761));
        // Two wires in three are in B.
        let (all, used) = (file[section(&file, 7)].as_chunks::<128>().0, circuit.used_wires()[1]);
        let points: Vec<_> = used.iter().map(|wire| all[wire]).collect();
        let random = [(); 20].map(|()| (rng.gen_range(0..points.len() - 2000), rng.gen_range(1..2000)));
        for (first, count) in random.into_iter().chain([(0, points.len()), (points.len() - 1, 1)]) {
            let mut out = vec![0u64; 16 * count];
            key.read_points(&circuit, Query::BG2, first, &mut out).unwrap();
            assert!(bytemuck::cast_slice::<_, u8>(&out) == points[first..][..count].as_flattened());
        }
        assert!(key.read_points(&circuit, Query::BG2, points.len() - 1, &mut [0; 32]).is_err());
    }
}

use super::*;
use crate::Wtns;
use blstrs::Scalar as Fr;
use ff::Field;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::io::Write;

type Terms = Vec<(u32, Fr)>;

/// A container with the data before the header, as circom writes it.
fn container(magic: &[u8], header: &[u32], data: &[u8]) -> Source {
    let modulus = CurveKind::Bls12_381.modulus().limbs.map(u64::to_le_bytes).concat();
    let header = [&32u32.to_le_bytes(), &*modulus, bytemuck::cast_slice(header)].concat();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[magic, &1u32.to_le_bytes(), &2u32.to_le_bytes()].concat()).unwrap();
    for (id, section) in [(2u32, data), (1, &header)] {
        file.write_all(&[&id.to_le_bytes(), &(section.len() as u64).to_le_bytes()[..], section].concat())
            .unwrap();
    }
    Source::new("test".into(), file).unwrap()
}

/// A circuit with one public input.
fn r1cs(wires: u32, claimed: usize, constraints: &[[Terms; 3]]) -> R1cs {
    let mut data = Vec::new();
    for row in constraints.iter().flatten() {
        data.extend((row.len() as u32).to_le_bytes());
        data.extend(
            row.iter().flat_map(|(wire, value)| wire.to_le_bytes().into_iter().chain(value.to_bytes_le())),
        );
    }
    R1cs::open(container(b"r1cs", &[wires, 0, 1, 0, 0, 0, claimed as u32], &data)).unwrap()
}

fn witness(values: &[Fr]) -> Witness {
    let data: Vec<u8> = values.iter().flat_map(Fr::to_bytes_le).collect();
    Wtns::open(container(b"wtns", &[values.len() as u32], &data)).unwrap().read().unwrap()
}

fn value(row: &Terms, values: &[Fr]) -> Fr {
    row.iter().map(|(wire, coefficient)| coefficient * values[*wire as usize]).sum()
}

/// Satisfied constraints that fill several runs, with one that is longer than a run, and more distinct
/// coefficients than are interned.
fn large_example() -> (Vec<[Terms; 3]>, Vec<Fr>) {
    let mut rng = StdRng::seed_from_u64(1);
    let wire = |wire: usize| [Fr::ONE, Fr::ZERO, Fr::random(&mut rng)][wire % 3];
    let values: Vec<Fr> = (0..20_001).map(wire).collect();
    let mut row = |terms| -> Terms {
        let term =
            |index| (rng.gen_range(0..20_001), if index == 0 { Fr::ONE } else { Fr::random(&mut rng) });
        (0..terms).map(term).collect()
    };
    let constraint = |index| {
        let (a, b) = (row(if index == 9_000 { 80_000 } else { index % 7 }), row(index % 5));
        let c = vec![(0, value(&a, &values) * value(&b, &values))];
        [a, b, c]
    };
    ((0..20_000).map(constraint).collect(), values)
}

#[test]
fn a_circuit_and_a_witness_read_in_parallel_give_the_values_of_their_rows() {
    let (constraints, values) = large_example();
    assert_eq!(witness(&values).view().expand::<Fr>().unwrap(), values);

    let circuit = r1cs(20_001, constraints.len(), &constraints).read().unwrap();
    let dictionary: Vec<Fr> = circuit.coefficients().iter().map(element).collect();
    let input_rows = [[values[0], values[1]], [Fr::ZERO; 2]];
    for (m, matrix) in circuit.matrices().iter().enumerate() {
        let found = (0..matrix.rows()).map(|row| matrix.row_value(row, &dictionary, &values));
        assert!(found.eq(constraints.iter().map(|rows| value(&rows[m], &values)).chain(input_rows[m])));
    }
    assert!(circuit.private_wires().iter().eq(2..20_001));
}

#[test]
fn the_first_of_several_failing_constraints_is_found() {
    let (mut constraints, values) = large_example();
    let first =
        |constraints: &[_]| r1cs(20_001, 20_000, constraints).first_unsatisfied(&witness(&values)).unwrap();
    assert_eq!(first(&constraints), None);
    [19_999, 9_001, 15_000].into_iter().for_each(|index| constraints[index][2][0].1 += Fr::ONE);
    assert_eq!(first(&constraints), Some(9_001));
}

#[test]
fn a_wire_whose_terms_are_zero_or_cancel_is_not_in_the_matrix() {
    let (one, two) = (Fr::ONE, Fr::from(2));
    let a = vec![(4, one), (2, two), (3, Fr::ZERO), (2, -one), (4, one), (2, -one)];
    let circuit = r1cs(5, 1, &[[a, vec![(3, two)], vec![]]]).read().unwrap();
    assert_eq!(circuit.used_wires().map(|set| set.iter().collect::<Vec<_>>()), [vec![0, 1, 4], vec![3]]);
    assert_eq!(circuit.coefficients(), [2.into(), 1.into()]);
}

#[test]
fn a_wrong_count_of_constraints_is_refused() {
    let error = r1cs(5, 2, &[Default::default()]).read().err().unwrap();
    assert_eq!(error.to_string(), "test: it claims 2 constraints, but has 1");
}

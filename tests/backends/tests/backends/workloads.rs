//! The benchmarks' circuits, on honest keys made with each backend's fixed-base multiplication.

use bellperson::groth16::Parameters;
use blstrs::Scalar as Fr;
use proofrack_backend_tests::{BellpersonKey, ChosenBackend, Instance, all_backends, fast_backends};
use proofrack_circuits::{R1csView, Trapdoor, Workload, write_test_key};
use proofrack_loader::Call;
use proofrack_plugin_api::Matrix;
use proofrack_plugin_api::curve::ScalarField;
use std::io::BufReader;

fn instance(r1cs: R1csView<'_>, workload: Workload) -> Instance {
    let row = |matrix: Matrix<'_>, row: usize| {
        let coefficient =
            |term: usize| Fr::from_scalar(&r1cs.coefficients[matrix.coefficients[term] as usize]);
        let terms = matrix.row_offsets[row] as usize..matrix.row_offsets[row + 1] as usize;
        terms.map(|term| (matrix.wires[term] as usize, coefficient(term).unwrap())).collect()
    };
    let constraints =
        (0..r1cs.constraints).map(|index| r1cs.matrices.map(|matrix| row(matrix, index))).collect();
    Instance { inputs: r1cs.inputs, values: workload.witness().view().expand().unwrap(), constraints }
}

fn check(backends: &[ChosenBackend], name: &str) {
    let workload: Workload = name.parse().unwrap();
    let r1cs = workload.r1cs();
    let instance = instance(r1cs.view(), workload);
    for maker in backends.iter().filter(|tested| tested.backend().description().fixed_base) {
        let file = tempfile::tempfile().unwrap();
        let trapdoor = Trapdoor::from_seed(1);
        write_test_key(r1cs.view(), &trapdoor, &file, |task| {
            maker.backend().fixed_base(task, &Call::default())
        })
        .unwrap();
        let key = BellpersonKey(Parameters::read(BufReader::new(file), false).unwrap());
        key.assert_matched(backends, &instance, &format!("{name}, with {}'s key", maker.name));
    }
}

#[test]
fn dense_gives_bellpersons_proof_which_verifies() {
    check(&all_backends(), "dense:7");
    check(&fast_backends(), "dense:13");
}

#[test]
fn sha256_gives_bellpersons_proof_which_verifies() {
    check(&fast_backends(), "sha256:15");
}

use super::*;
use blstrs::Scalar as Fr;
use ff::Field;
use proofrack_plugin_api::curve::ScalarField;
use rand::{SeedableRng, rngs::StdRng};

const HALF_FULL_ROUNDS: usize = 3;
const PARTIAL_ROUNDS: usize = 7;

fn constants(arity: usize, mut next: impl FnMut() -> Fr) -> PoseidonConstants {
    let width = arity + 1;
    let mut list = |count: usize| Vec::from_iter((0..count).map(|_| next().to_scalar()));
    PoseidonConstants {
        tag: list(1)[0],
        half_full_rounds: HALF_FULL_ROUNDS,
        round_keys: list(2 * HALF_FULL_ROUNDS * width + PARTIAL_ROUNDS),
        matrix: (0..width).map(|_| list(width)).collect(),
        matrix_before_partial: (0..width).map(|_| list(width)).collect(),
        sparse_matrices: (0..PARTIAL_ROUNDS)
            .map(|_| SparseMatrix { column: list(width), row: list(arity) })
            .collect(),
    }
}

/// One round after another, each with a whole matrix.
fn naive_trace(constants: &PoseidonConstants, preimage: &[Scalar]) -> Vec<Scalar> {
    let (number, width) = (|plain: &Scalar| Fr::from_scalar(plain).unwrap(), preimage.len() + 1);
    let mut keys = constants.round_keys.iter().map(number).chain(std::iter::repeat(Fr::ZERO));
    let mut state: Vec<Fr> =
        [constants.tag].iter().chain(preimage).map(|x| number(x) + keys.next().unwrap()).collect();
    let mut trace = Vec::new();
    for round in 0..2 * HALF_FULL_ROUNDS + PARTIAL_ROUNDS {
        let sparse =
            round.checked_sub(HALF_FULL_ROUNDS).and_then(|index| constants.sparse_matrices.get(index));
        for (index, x) in state.iter_mut().enumerate().take(if sparse.is_some() { 1 } else { width }) {
            let values = [*x, x.pow([2]), x.pow([4]), x.pow([5]) + keys.next().unwrap()];
            trace.extend(values.iter().skip([[4, 1][index.min(1)], 0][round.min(1)]));
            *x = values[3];
        }
        let entry = |row: usize, column: usize| match sparse {
            Some(sparse) if column == 0 => sparse.column[row],
            Some(sparse) if row == 0 => sparse.row[column - 1],
            Some(_) => u64::from(row == column).into(),
            None if round + 1 == HALF_FULL_ROUNDS => constants.matrix_before_partial[row][column],
            None => constants.matrix[row][column],
        };
        state = (0..width).map(|j| (0..width).map(|i| state[i] * number(&entry(i, j))).sum()).collect();
    }
    trace.iter().chain([&state[1]]).map(Fr::to_scalar).collect()
}

#[test]
fn digests_and_traces_are_the_naive_ones_however_many_lanes_are_filled() {
    let mut rng = StdRng::seed_from_u64(1);
    for (arity, count) in [(1, 0), (2, 1), (2, 17), (8, 8), (11, 2), (15, 9)] {
        let constants = constants(arity, || Fr::random(&mut rng));
        let edges =
            [Fr::ZERO, Fr::ONE, -Fr::ONE].into_iter().chain(std::iter::repeat_with(|| Fr::random(&mut rng)));
        let preimages = Vec::from_iter(edges.take(arity * count).map(|x| x.to_scalar()));
        let expected = Vec::from_iter(preimages.chunks(arity).map(|it| naive_trace(&constants, it)));
        let digests = Vec::from_iter(expected.iter().map(|trace| *trace.last().unwrap()));
        for lanes in Lanes::both() {
            let (poseidon, mut traces) = (Poseidon::with_lanes(&constants, lanes), vec![Vec::new(); count]);
            let mut trace = |index: usize, values: &[Scalar]| traces[index].extend_from_slice(values);
            assert_eq!(poseidon.hash(&preimages, Some(&mut trace)), digests, "{lanes:?}, arity {arity}");
            assert_eq!(poseidon.hash(&preimages, None), digests, "{lanes:?}, arity {arity}");
            assert_eq!(traces, expected, "{lanes:?}, arity {arity}");
        }
    }
}

//! Poseidon's rounds, with a preimage in each lane.

use super::{PoseidonConstants, SparseMatrix, Trace};
use crate::curves::Bls12Scalar;
use crate::field::{Field, Fp};
use crate::packed::{MAX_DOT_TERMS, PackedPrime};
use proofrack_plugin_api::Scalar;

pub(super) type Element = Fp<Bls12Scalar, 4>;

/// The values of each lane that go to a trace at once.
const TRACE_RUN: usize = 64;

/// [`Rounds`], with any number of lanes.
pub(super) trait Hash: Send + Sync {
    fn hash(&self, preimages: &[Scalar], trace: Option<Trace<'_>>) -> Vec<Scalar>;
}

/// The constants, each in every lane. Each matrix is a list of its columns.
struct Rounds<P> {
    half_full_rounds: usize,
    /// What the first S-box makes of the tag.
    tag_output: P,
    /// Those that the preimage gets first.
    first_keys: Vec<P>,
    /// One for each S-box but the tag's. Those of the last round are 0.
    keys: Vec<P>,
    matrix: Vec<Vec<P>>,
    matrix_before_partial: Vec<Vec<P>>,
    /// The first column, and the rest of the first row.
    sparse_matrices: Vec<(Vec<P>, Vec<P>)>,
    /// Its product with the limbs of a plain integer is that integer.
    radix: P,
}

pub(super) fn rounds<P: PackedPrime<Element = Element>>(constants: &PoseidonConstants) -> Box<dyn Hash> {
    let width = constants.matrix.len();
    assert!((2..=MAX_DOT_TERMS).contains(&width), "Poseidon's arity must be from 1 to 15");
    let splat = |number: &Scalar| P::splat(Element::from_plain(number));
    let list = |numbers: &[Scalar]| Vec::from_iter(numbers.iter().map(splat));
    let weight = |number: &Scalar| P::weight(Element::from_plain(number));
    let columns = |rows: &[Vec<Scalar>]| {
        (0..width).map(|column| rows.iter().map(|row| weight(&row[column])).collect()).collect()
    };
    let sparse = |matrix: &SparseMatrix| (matrix.column.iter().map(weight).collect(), list(&matrix.row));
    let keys = &constants.round_keys;
    let tag = Element::from_plain(&constants.tag) + Element::from_plain(&keys[0]);
    Box::new(Rounds {
        half_full_rounds: constants.half_full_rounds,
        tag_output: P::splat(tag.square().square() * tag + Element::from_plain(&keys[width])),
        first_keys: list(&keys[1..width]),
        keys: list(&[&keys[width + 1..], &vec![Scalar::default(); width]].concat()),
        matrix: columns(&constants.matrix),
        matrix_before_partial: columns(&constants.matrix_before_partial),
        sparse_matrices: constants.sparse_matrices.iter().map(sparse).collect(),
        radix: P::splat(P::encode(Element::radix())),
    })
}

impl<P: PackedPrime<Element = Element>> Hash for Rounds<P> {
    fn hash(&self, preimages: &[Scalar], trace: Option<Trace<'_>>) -> Vec<Scalar> {
        let (arity, preimages) = (self.first_keys.len(), bytemuck::cast_slice::<_, Element>(preimages));
        let mut digests = vec![Scalar::default(); preimages.len() / arity];
        let room = if trace.is_some() { P::LANES * TRACE_RUN } else { 0 };
        let mut tracer = Tracer { trace, values: vec![Scalar::default(); room], count: 0, preimages: 0..0 };
        let (mut state, mut mixed) = (vec![self.tag_output; arity + 1], vec![self.tag_output; arity + 1]);
        P::enter(
            #[inline(always)]
            || {
                for first in (0..digests.len()).step_by(P::LANES) {
                    tracer.preimages = first..digests.len().min(first + P::LANES);
                    // Spare lanes repeat the last preimage.
                    let last = digests.len() - 1;
                    let preimage = |lane: usize| last.min(first + lane);
                    for (index, x) in state[1..].iter_mut().enumerate() {
                        *x = P::gather(|lane| &preimages[preimage(lane) * arity + index]) * self.radix;
                    }
                    let digest = self.digest(&mut state, &mut mixed, &mut tracer);
                    digest.plain().scatter(&mut digests, preimage, bytemuck::cast_mut);
                    tracer.push(digest);
                    tracer.flush();
                }
            },
        );
        digests
    }
}

impl<P: PackedPrime<Element = Element>> Rounds<P> {
    /// `state` has the preimage after its first element. `mixed` is scratch space of the same length.
    #[inline(always)]
    fn digest<'a>(&self, mut state: &'a mut [P], mut mixed: &'a mut [P], tracer: &mut Tracer<'_>) -> P {
        let mut keys = self.keys.iter();
        let mut next_key = || keys.next().expect("each S-box has a key");
        state[0] = self.tag_output;
        for (x, &first_key) in state[1..].iter_mut().zip(&self.first_keys) {
            *x = s_box(*x + first_key, next_key(), tracer);
        }
        for round in 1..2 * self.half_full_rounds {
            // The partial rounds come before the S-boxes of the first closing round.
            let (matrix, partial_rounds) = match round == self.half_full_rounds {
                true => (&self.matrix_before_partial, &self.sparse_matrices[..]),
                false => (&self.matrix, &[][..]),
            };
            for (x, column) in mixed.iter_mut().zip(matrix) {
                *x = P::dot(state, column);
            }
            (state, mixed) = (mixed, state);
            for (column, row) in partial_rounds {
                tracer.push(state[0]);
                let output = s_box(state[0], next_key(), tracer);
                state[0] = output;
                state[0] = P::dot(state, column);
                for (x, &factor) in state[1..].iter_mut().zip(row) {
                    *x = *x + output * factor;
                }
            }
            for x in &mut *state {
                tracer.push(*x);
                *x = s_box(*x, next_key(), tracer);
            }
        }
        P::dot(state, &self.matrix[1])
    }
}

/// x⁵ + key.
#[inline(always)]
fn s_box<P: PackedPrime<Element = Element>>(x: P, key: &P, tracer: &mut Tracer<'_>) -> P {
    let square = x.square();
    let fourth = square.square();
    let output = fourth * x + *key;
    for value in [square, fourth, output] {
        tracer.push(value);
    }
    output
}

/// Gathers each lane's values into runs for a trace, if there is one.
struct Tracer<'a> {
    trace: Option<Trace<'a>>,
    /// A run for each lane, of which `count` values are filled.
    values: Vec<Scalar>,
    count: usize,
    /// Those in the lanes.
    preimages: std::ops::Range<usize>,
}

impl Tracer<'_> {
    #[inline(always)]
    fn push<P: PackedPrime<Element = Element>>(&mut self, value: P) {
        if self.trace.is_some() {
            value.plain().scatter(&mut self.values, |lane| lane * TRACE_RUN + self.count, bytemuck::cast_mut);
            self.count += 1;
            if self.count == TRACE_RUN {
                self.flush();
            }
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        if let Some(trace) = &mut self.trace {
            for (preimage, run) in self.preimages.clone().zip(self.values.chunks(TRACE_RUN)) {
                trace(preimage, &run[..self.count]);
            }
        }
        self.count = 0;
    }
}

//! A circuit with a witness, in the plainest form.

use super::QueryWires;
use bellpepper_core::{Circuit, ConstraintSystem, LinearCombination, SynthesisError};
use proofrack_plugin_api::PackedWitness;
use proofrack_plugin_api::curve::ScalarField;
use rand::Rng;
use rand::rngs::StdRng;

/// Wires in any order, each with a coefficient.
pub type Row<F> = Vec<(usize, F)>;

/// A circuit with a witness.
#[derive(Clone)]
pub struct Instance<F> {
    /// The number of public wires, with the constant 1.
    pub inputs: usize,
    /// Every wire's value.
    pub values: Vec<F>,
    /// The rows of A, B and C.
    pub constraints: Vec<[Row<F>; 3]>,
}

/// `count` values: zeros, ones, small numbers, their negatives and full-width ones.
pub fn mixed_values<F: ScalarField>(count: usize, rng: &mut StdRng) -> Vec<F> {
    let value = |_| match rng.gen_range(0..6) {
        0 => F::ZERO,
        1 => F::ONE,
        2 => F::from(rng.r#gen::<u64>() >> rng.gen_range(0..64)),
        3 => -F::from(rng.gen_range(1..1000)),
        _ => F::random(&mut *rng),
    };
    (0..count).map(value).collect()
}

/// `terms` of the `wires`, or all if they are fewer, with the kinds of coefficient that circuits have.
pub fn random_row<F: ScalarField>(terms: usize, wires: usize, rng: &mut StdRng) -> Row<F> {
    let chosen = rand::seq::index::sample(rng, wires, terms.min(wires));
    let mut coefficient = || match rng.gen_range(0..5) {
        0 | 1 => F::ONE,
        2 => -F::ONE,
        3 => F::from(1 << rng.gen_range(1..64)),
        _ => F::random(&mut *rng),
    };
    chosen.iter().map(|wire| (wire, coefficient())).collect()
}

impl<F: ScalarField> Instance<F> {
    /// No constraints yet, on the constant 1 and these values.
    pub fn new(inputs: usize, values: Vec<F>) -> Self {
        Self { inputs, values: [vec![F::ONE], values].concat(), constraints: Vec::new() }
    }

    /// Short random constraints on about as many wires, which have mixed values.
    pub fn random(inputs: usize, constraints: usize, rng: &mut StdRng) -> Self {
        let private = rng.gen_range(constraints.div_ceil(2)..=constraints + 2);
        Self::new(inputs, mixed_values(inputs - 1 + private, rng)).with_random_constraints(constraints, rng)
    }

    /// Adds short random constraints that the witness satisfies.
    pub fn with_random_constraints(mut self, count: usize, rng: &mut StdRng) -> Self {
        for _ in 0..count {
            let [a, b] = [(); 2].map(|()| random_row(rng.gen_range(1..4), self.values.len(), rng));
            self.constrain(a, b);
        }
        self
    }

    /// Adds a constraint whose C is the constant that the witness needs.
    pub fn constrain(&mut self, a: Row<F>, b: Row<F>) {
        let product = self.evaluate(&a) * self.evaluate(&b);
        let c = if product == F::ZERO { vec![] } else { vec![(0, product)] };
        self.constraints.push([a, b, c]);
    }

    /// A row times the witness.
    pub fn evaluate(&self, row: &Row<F>) -> F {
        row.iter().map(|(wire, coefficient)| self.values[*wire] * coefficient).sum()
    }

    /// The witness, as a backend takes it.
    pub fn witness(&self) -> PackedWitness {
        self.values.iter().map(F::to_scalar).collect()
    }

    /// The rows of A and of B that a prover sees: the constraints, then `input × 0` for each input.
    pub(super) fn prover_rows(&self) -> [Vec<Row<F>>; 2] {
        let matrix = |index: usize| self.constraints.iter().map(move |rows| rows[index].clone());
        let inputs = (0..self.inputs).map(|input| vec![(input, F::ONE)]);
        [matrix(0).chain(inputs).collect(), matrix(1).chain(vec![vec![]; self.inputs]).collect()]
    }

    /// The wires that have points in bellperson's key for this circuit.
    pub fn query_wires(&self) -> QueryWires {
        let [a, b] = self.prover_rows().map(|rows| {
            let mut wires: Vec<_> = rows.iter().flatten().map(|&(wire, _)| wire).collect();
            wires.sort_unstable();
            wires.dedup();
            wires
        });
        QueryWires { l: (self.inputs..self.values.len()).collect(), a, b }
    }

    /// n, the size of the domain.
    pub fn domain(&self) -> usize {
        (self.constraints.len() + self.inputs).next_power_of_two()
    }
}

/// The oracle itself is tested against bellperson.
impl<F: ScalarField> Circuit<F> for &Instance<F> {
    fn synthesize<CS: ConstraintSystem<F>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let mut variables = vec![CS::one()];
        for (wire, &value) in self.values.iter().enumerate().skip(1) {
            variables.push(match wire < self.inputs {
                true => cs.alloc_input(|| "", || Ok(value))?,
                false => cs.alloc(|| "", || Ok(value))?,
            });
        }
        let sum = |row: &Row<F>| {
            row.iter().fold(LinearCombination::zero(), |lc, &(wire, k)| lc + (k, variables[wire]))
        };
        for [a, b, c] in &self.constraints {
            cs.enforce(|| "", |_| sum(a), |_| sum(b), |_| sum(c));
        }
        Ok(())
    }
}

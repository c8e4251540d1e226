//! Rounds of x ← (x + k)⁵ from a private start. The last x is the public input.

use crate::record::record_on;
use crate::{R1cs, Workload};
use bellperson::{Circuit, ConstraintSystem, LinearCombination, SynthesisError, Variable};
use proofrack_groth16::curve::Pairing;
use proofrack_plugin_api::curve::ScalarField;
use rand::SeedableRng;
use rand_chacha::ChaCha12Rng;

pub(super) const MIN_LOG_DOMAIN: u32 = 4;

/// The round constants repeat after this many rounds.
const PERIOD: usize = 64;

/// Each round has this many constraints, and as many wires.
const ROUND_SIZE: usize = 3;

/// Left for the last constraint and the rows that bind the inputs.
const SPARE_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Chain {
    rounds: usize,
    seed: u64,
}

/// A wire and its value.
type Wire<F> = (Variable, F);

/// The round constants are the first `PERIOD` scalars of the default seed. A witness starts from its seed's last.
fn random_scalars<F: ScalarField>(seed: u64) -> [F; PERIOD + 1] {
    let mut rng = ChaCha12Rng::seed_from_u64(seed);
    std::array::from_fn(|_| F::random(&mut rng))
}

impl Chain {
    pub(super) fn sized_for(workload: Workload) -> Self {
        Self { rounds: (workload.rows() - SPARE_ROWS) / ROUND_SIZE, seed: workload.seed }
    }

    pub(super) fn r1cs<C: Pairing>(self) -> Result<R1cs, SynthesisError> {
        let Some(copies) = (self.rounds / PERIOD).checked_sub(1) else { return record_on::<C>(self) };
        let short = record_on::<C>(Self { rounds: self.rounds - copies * PERIOD, ..self })?;
        Ok(short.repeat_rows(0..PERIOD * ROUND_SIZE, PERIOD * ROUND_SIZE, copies))
    }
}

impl<F: ScalarField> Circuit<F> for Chain {
    fn synthesize<CS: ConstraintSystem<F>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let constants = random_scalars::<F>(Workload::DEFAULT_SEED);
        let start = random_scalars::<F>(self.seed)[PERIOD];
        let first = (cs.alloc(|| "start", || Ok(start))?, start);
        let (last, value) =
            (0..self.rounds).try_fold(first, |x, index| round(cs, x, constants[index % PERIOD]))?;
        let result = cs.alloc_input(|| "result", || Ok(value))?;
        cs.enforce(|| "result", |lc| lc + last, |lc| lc + CS::one(), |lc| lc + result);
        Ok(())
    }
}

fn round<F: ScalarField, CS: ConstraintSystem<F>>(
    cs: &mut CS,
    (x, value): Wire<F>,
    k: F,
) -> Result<Wire<F>, SynthesisError> {
    let shifted = |lc: LinearCombination<F>| lc + (k, CS::one()) + x;
    let mut power = (value + k).square();
    let square = cs.alloc(|| "square", || Ok(power))?;
    cs.enforce(|| "square", shifted, shifted, |lc| lc + square);
    power = power.square();
    let fourth = cs.alloc(|| "fourth", || Ok(power))?;
    cs.enforce(|| "fourth", |lc| lc + square, |lc| lc + square, |lc| lc + fourth);
    power *= value + k;
    let fifth = cs.alloc(|| "fifth", || Ok(power))?;
    cs.enforce(|| "fifth", |lc| lc + fourth, shifted, |lc| lc + fifth);
    Ok((fifth, power))
}

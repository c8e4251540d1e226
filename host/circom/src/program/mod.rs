//! A straight-line program over field elements, which is what graphs and flattened modules both become.

mod builder;
mod schedule;

pub(crate) use builder::{Builder, Value};

use crate::field::{Element, Field, ZERO};
use crate::operator::Operator;
use proofrack_plugin_api::{PackedWitness, Scalar};
use serde::{Deserialize, Serialize};

/// Its steps read and write numbered slots. The inputs come first, then the constants, then all that is computed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Program {
    /// Each constant, and after it its Montgomery form.
    constants: Vec<Element>,
    slots: u32,
    steps: Vec<Step>,
    /// The slot in which each wire ends up.
    wires: Vec<u32>,
    /// For each check, in the order that the circuit makes them, an index into `messages`.
    checks: Vec<u32>,
    messages: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Step {
    action: Action,
    /// A slot, or a check's number.
    out: u32,
    a: u32,
    b: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Action {
    Apply(Operator),
    /// Multiplies a by the constant b.
    Scale,
    /// The witness is bad unless a equals b.
    Check,
}

impl Program {
    pub(crate) fn wires(&self) -> usize {
        self.wires.len()
    }

    /// The witness, or the message of the first check that fails. `inputs` must be as many as it was built for.
    pub(crate) fn run(&self, field: &Field, inputs: Vec<Element>) -> Result<PackedWitness, &str> {
        let mut slots = inputs;
        slots.reserve_exact(self.slots as usize - slots.len());
        slots.extend_from_slice(&self.constants);
        slots.resize(self.slots as usize, ZERO);
        match self.checks.get(take_steps(field, &self.steps, &mut slots) as usize) {
            Some(&message) => Err(&self.messages[message as usize]),
            None => Ok(self.wires.iter().map(|&slot| Scalar { limbs: slots[slot as usize] }).collect()),
        }
    }
}

/// Returns the lowest number of a check that failed, or `u32::MAX`.
fn take_steps(field: &Field, mut steps: &[Step], slots: &mut [Element]) -> u32 {
    let mut first_failure = u32::MAX;
    while let [step, rest @ ..] = steps {
        let (a, b) = (slots[step.a as usize], slots[step.b as usize]);
        match step.action {
            Action::Apply(Operator::Invert) => {
                steps = invert_run(field, steps, slots);
                continue;
            }
            Action::Apply(operator) => slots[step.out as usize] = field.apply(operator, a, b),
            Action::Scale => slots[step.out as usize] = field.scale(a, b, slots[step.b as usize + 1]),
            Action::Check if a == b => {}
            Action::Check => first_failure = first_failure.min(step.out),
        }
        steps = rest;
    }
    first_failure
}

/// Takes the inversions at the start of `steps` together, and returns the steps after them. The schedule never lets
/// one inversion directly follow another that it depends on.
#[inline(never)]
fn invert_run<'a>(field: &Field, steps: &'a [Step], slots: &mut [Element]) -> &'a [Step] {
    let length = steps.iter().take_while(|step| step.action == Action::Apply(Operator::Invert)).count();
    let (run, rest) = steps.split_at(length);
    let mut values = Vec::from_iter(run.iter().map(|step| slots[step.a as usize]));
    field.invert_all(&mut values);
    run.iter().zip(values).for_each(|(step, inverse)| slots[step.out as usize] = inverse);
    rest
}

#[cfg(test)]
mod tests {
    use super::Operator::*;
    use super::*;
    use proofrack_groth16::CurveKind;
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};

    #[test]
    fn a_random_program_gives_what_its_operators_give_one_by_one() {
        let field = Field::of(CurveKind::Bn254);
        let operators = [Add, Sub, Mul, Mul, Invert, Invert, Equal, NotEqual, Or, ShiftRight, BitXor];
        for seed in 0..200 {
            let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
            let inputs = [ZERO, [5, 0, 0, 0], [1, 2, 3, 4]];
            let mut builder = Builder::new(field);
            let mut known = Vec::from_iter((0..).zip(inputs).map(|(index, it)| (builder.input(index), it)));
            known.extend([ZERO, [1, 0, 0, 0], [9, 8, 7, 6]].map(|it| (builder.constant(it), it)));
            for _ in 0..100 {
                let [a, b, c] = [(); 3].map(|()| *known.choose(&mut random).unwrap());
                let operator = *operators.choose(&mut random).unwrap();
                known.push(match random.gen_ratio(1, 8) {
                    true => (builder.select(a.0, b.0, c.0), if a.1 == ZERO { c.1 } else { b.1 }),
                    false => (builder.apply(operator, a.0, b.0), field.apply(operator, a.1, b.1)),
                });
            }
            let (wires, expected): (Vec<_>, Vec<_>) = known.choose_multiple(&mut random, 20).copied().unzip();
            let witness = builder.finish(3, &wires).run(&field, inputs.into()).unwrap();
            assert_eq!(Vec::from_iter(witness.view().iter().map(|it| it.limbs)), expected, "seed {seed}");
        }
    }

    #[test]
    fn the_failure_that_is_reported_is_the_circuits_first_though_it_is_computed_last() {
        let field = Field::of(CurveKind::Bn254);
        let mut builder = Builder::new(field);
        let input = builder.input(0);
        let inverse = builder.apply(Invert, input, Value::ZERO);
        builder.require(inverse, "first");
        builder.require(input, "second");
        assert_eq!(builder.finish(1, &[]).run(&field, vec![ZERO]).err(), Some("first"));
    }
}

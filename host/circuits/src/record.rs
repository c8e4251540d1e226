//! Runs a circuit for its constraints.

use crate::r1cs::{R1cs, SparseMatrix};
use crate::witness::{Assignment, to_integer};
use bellperson::{Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar as Fr;
use foldhash::HashMap;
use proofrack_groth16::CurveKind;
use proofrack_groth16::curve::{Bls12, Pairing};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{PackedWitness, Scalar};
use rayon::prelude::*;

/// Records a circuit's matrices. It asks for no wire's value, so a blank circuit will do.
///
/// # Errors
/// The circuit's own, or that it has 2³² wires, rows or distinct coefficients, or more.
pub fn record(circuit: impl Circuit<Fr>) -> Result<R1cs, SynthesisError> {
    record_on::<Bls12>(circuit)
}

pub(crate) fn record_on<C: Pairing>(circuit: impl Circuit<C::Scalar>) -> Result<R1cs, SynthesisError> {
    let mut recorder = Recorder::new(None);
    circuit.synthesize(&mut recorder)?;
    recorder.finish(C::KIND)
}

/// As [`record`] and [`synthesize`](crate::synthesize), in one run of the circuit.
pub fn record_with_witness(circuit: impl Circuit<Fr>) -> Result<(R1cs, PackedWitness), SynthesisError> {
    let mut recorder = Recorder::new(Some(Assignment::with_one()));
    circuit.synthesize(&mut recorder)?;
    let witness = recorder.values.take().unwrap_or_default().finish();
    Ok((recorder.finish(CurveKind::Bls12_381)?, witness))
}

/// A constraint system that keeps the matrices. Inputs are numbered first but may be allocated last, so until
/// `finish`, private wire i is stored as i, and input i as its bitwise complement, !i.
///
/// Like bellperson's key generator it is not extensible, so that wires are numbered as in the key.
struct Recorder {
    inputs: usize,
    private: usize,
    dictionary: HashMap<Scalar, u32>,
    matrices: [SparseMatrix; 3],
    values: Option<Assignment>,
}

impl Recorder {
    fn new(values: Option<Assignment>) -> Self {
        Self { inputs: 1, private: 0, dictionary: HashMap::default(), matrices: Default::default(), values }
    }

    fn push_row<F: ScalarField>(&mut self, matrix: usize, row: &LinearCombination<F>) {
        let rows = &mut self.matrices[matrix];
        for (variable, coefficient) in row.iter().filter(|(_, coefficient)| **coefficient != F::ZERO) {
            let next = self.dictionary.len() as u32;
            rows.coefficients.push(*self.dictionary.entry(to_integer(*coefficient)).or_insert(next));
            rows.wires.push(match variable.get_unchecked() {
                Index::Input(index) => !(index as u32),
                Index::Aux(index) => index as u32,
            });
        }
        rows.offsets.push(rows.wires.len() as u64);
    }

    fn finish(mut self, curve: CurveKind) -> Result<R1cs, SynthesisError> {
        let wires = self.inputs + self.private;
        if u32::try_from(wires.max(self.dictionary.len()).max(self.matrices[0].offsets.len())).is_err() {
            return Err(SynthesisError::PolynomialDegreeTooLarge);
        }
        let inputs = self.inputs as u32;
        let number = |name: &mut u32| *name = if !*name < inputs { !*name } else { *name + inputs };
        self.matrices.iter_mut().for_each(|rows| rows.wires.par_iter_mut().for_each(number));
        let mut coefficients = vec![Scalar::default(); self.dictionary.len()];
        self.dictionary.into_iter().for_each(|(value, index)| coefficients[index as usize] = value);
        Ok(R1cs { curve, inputs: self.inputs, wires, coefficients, matrices: self.matrices })
    }
}

impl<S: ScalarField> ConstraintSystem<S> for Recorder {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<S, SynthesisError>,
    {
        if let Some(values) = &mut self.values {
            values.private.push(to_integer(value()?));
        }
        self.private += 1;
        Ok(Variable::new_unchecked(Index::Aux(self.private - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<S, SynthesisError>,
    {
        if let Some(values) = &mut self.values {
            values.inputs.push(to_integer(value()?));
        }
        self.inputs += 1;
        Ok(Variable::new_unchecked(Index::Input(self.inputs - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(LinearCombination<S>) -> LinearCombination<S>,
        LB: FnOnce(LinearCombination<S>) -> LinearCombination<S>,
        LC: FnOnce(LinearCombination<S>) -> LinearCombination<S>,
    {
        self.push_row(0, &a(LinearCombination::zero()));
        self.push_row(1, &b(LinearCombination::zero()));
        self.push_row(2, &c(LinearCombination::zero()));
    }

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use ff::Field;

    /// (x + y − y)·2x = out, where the input is allocated last.
    pub(crate) struct TwiceSquare(pub(crate) Option<u64>);

    impl Circuit<Fr> for TwiceSquare {
        fn synthesize<CS: ConstraintSystem<Fr>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
            let value = || self.0.map(Fr::from).ok_or(SynthesisError::AssignmentMissing);
            let (x, y) = (cs.alloc(|| "x", value)?, cs.alloc(|| "y", || Ok(Fr::ONE))?);
            let out = cs.alloc_input(|| "out", || Ok(value()?.square().double()))?;
            cs.enforce(|| "", |lc| lc + x + y - y, |lc| lc + x + x, |lc| lc + out);
            Ok(())
        }
    }

    #[test]
    fn inputs_come_first_and_terms_are_merged_without_any_value() {
        let r1cs = record(TwiceSquare(None)).unwrap();
        let view = r1cs.view();
        assert_eq!((view.inputs, view.wires, view.constraints), (2, 4, 1));
        assert_eq!(view.coefficients, [1.into(), 2.into()]);
        assert_eq!(view.matrices.map(|matrix| matrix.wires), [[2], [2], [1]]);
        assert_eq!(view.matrices.map(|matrix| matrix.coefficients), [[0], [1], [0]]);
    }
}

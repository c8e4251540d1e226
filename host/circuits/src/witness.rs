//! Runs a circuit for its wires' values alone.

use bellperson::{Circuit, ConstraintSystem, Index, SynthesisError, Variable};
use blstrs::Scalar as Fr;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{PackedWitness, Scalar};

/// Computes a circuit's witness. It builds no constraint, and so checks none.
pub fn synthesize(circuit: impl Circuit<Fr>) -> Result<PackedWitness, SynthesisError> {
    synthesize_in::<Fr>(circuit)
}

pub(crate) fn synthesize_in<F: ScalarField>(
    circuit: impl Circuit<F>,
) -> Result<PackedWitness, SynthesisError> {
    let mut values = Values::default();
    circuit.synthesize(&mut values)?;
    Ok(values.inputs.iter().copied().chain(values.private.view().iter()).collect())
}

/// Inputs come first but may be allocated last, so they are kept apart.
pub(crate) struct Values {
    pub(crate) inputs: Vec<Scalar>,
    pub(crate) private: PackedWitness,
}

impl Default for Values {
    fn default() -> Self {
        Self { inputs: vec![1.into()], private: PackedWitness::default() }
    }
}

/// Most wires of a large circuit are bits, which can skip the conversion from Montgomery form.
fn plain<F: ScalarField>(value: F) -> Scalar {
    let one = value == F::ONE;
    if one | (value == F::ZERO) { u64::from(one).into() } else { value.to_scalar() }
}

impl<S: ScalarField> ConstraintSystem<S> for Values {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<S, SynthesisError>,
    {
        self.private.push(plain(value()?));
        Ok(Variable::new_unchecked(Index::Aux(self.private.view().wires() - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<S, SynthesisError>,
    {
        self.inputs.push(plain(value()?));
        Ok(Variable::new_unchecked(Index::Input(self.inputs.len() - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, _: LA, _: LB, _: LC) {}

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::TwiceSquare;

    #[test]
    fn the_witness_is_one_then_the_inputs_then_the_rest() {
        let witness = synthesize(TwiceSquare(Some(3))).unwrap();
        assert_eq!(witness.view().iter().collect::<Vec<_>>(), [1, 18, 3, 1].map(Scalar::from));
    }

    #[test]
    fn a_missing_value_is_an_error() {
        assert!(matches!(synthesize(TwiceSquare(None)), Err(SynthesisError::AssignmentMissing)));
    }
}

//! Runs a circuit for its wires' values alone.

use bellperson::{Circuit, ConstraintSystem, Index, SynthesisError, Variable};
use blstrs::Scalar as Fr;
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{PackedWitness, Scalar};

/// Computes a circuit's witness. It builds no constraint, and so checks none.
pub fn synthesize(circuit: impl Circuit<Fr>) -> Result<PackedWitness, SynthesisError> {
    generate::<Fr, true>(circuit)
}

/// As [`synthesize`], for a circuit that never compares its `Variable`s. One that does may get a wrong witness.
///
/// Gadgets build linear combinations even when no constraint is wanted, which takes most of their time.
/// Here every wire gets the same variable, so that no combination grows past one term.
pub fn synthesize_quickly(circuit: impl Circuit<Fr>) -> Result<PackedWitness, SynthesisError> {
    generate::<Fr, false>(circuit)
}

pub(crate) fn generate<F: ScalarField, const DISTINCT: bool>(
    circuit: impl Circuit<F>,
) -> Result<PackedWitness, SynthesisError> {
    let mut system = WitnessGenerator::<DISTINCT>(Assignment::with_one());
    circuit.synthesize(&mut system)?;
    Ok(system.0.finish())
}

/// The wires' values. Inputs are numbered first but may be allocated last, so they are kept apart.
#[derive(Default)]
pub(crate) struct Assignment {
    pub(crate) inputs: Vec<Scalar>,
    pub(crate) private: PackedWitness,
}

impl Assignment {
    pub(crate) fn with_one() -> Self {
        Self { inputs: vec![1.into()], ..Self::default() }
    }

    pub(crate) fn finish(self) -> PackedWitness {
        let mut witness = PackedWitness::from_iter(self.inputs);
        witness.append(self.private.view());
        witness
    }
}

/// Most wires of a large circuit are bits, which can skip the conversion from Montgomery form.
#[inline]
pub(crate) fn to_integer<F: ScalarField>(value: F) -> Scalar {
    let one = value == F::ONE;
    if one | (value == F::ZERO) { u64::from(one).into() } else { value.to_scalar() }
}

/// A constraint system that keeps only values. Unless `DISTINCT`, each wire is given the constant's variable.
#[derive(Default)]
pub(crate) struct WitnessGenerator<const DISTINCT: bool>(pub(crate) Assignment);

impl<S: ScalarField, const DISTINCT: bool> ConstraintSystem<S> for WitnessGenerator<DISTINCT> {
    type Root = Self;

    /// A part for `extend`. As with bellperson's prover, the circuit itself allocates the part's constant 1.
    fn new() -> Self {
        Self::default()
    }

    #[inline]
    fn alloc<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<S, SynthesisError>,
    {
        let index = if DISTINCT { Index::Aux(self.0.private.view().wires()) } else { Index::Input(0) };
        self.0.private.push(to_integer(value()?));
        Ok(Variable::new_unchecked(index))
    }

    fn alloc_input<F, A, AR>(&mut self, _: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<S, SynthesisError>,
    {
        let index = Index::Input(if DISTINCT { self.0.inputs.len() } else { 0 });
        self.0.inputs.push(to_integer(value()?));
        Ok(Variable::new_unchecked(index))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _: A, _: LA, _: LB, _: LC) {}

    fn push_namespace<NR, N>(&mut self, _: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }

    fn is_extensible() -> bool {
        true
    }

    fn extend(&mut self, Self(part): &Self) {
        self.0.inputs.extend(part.inputs.iter().skip(1));
        self.0.private.append(part.private.view());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::TwiceSquare;
    use crate::record_with_witness;
    use ff::Field;

    fn values(witness: &PackedWitness) -> Vec<Scalar> {
        witness.view().iter().collect()
    }

    /// Several squares, each in a part of its own where the system allows that.
    #[derive(Clone, Copy)]
    struct Parts(u64);

    impl Circuit<Fr> for Parts {
        fn synthesize<CS: ConstraintSystem<Fr>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
            for square in (0..self.0).map(Some).map(TwiceSquare) {
                if CS::is_extensible() {
                    let mut part = CS::new();
                    part.alloc_input(|| "one", || Ok(Fr::ONE))?;
                    square.synthesize(&mut part)?;
                    cs.extend(&part);
                } else {
                    square.synthesize(cs)?;
                }
            }
            Ok(())
        }
    }

    #[test]
    fn the_witness_is_one_then_the_inputs_then_the_rest() {
        assert_eq!(values(&synthesize(TwiceSquare(Some(3))).unwrap()), [1, 18, 3, 1].map(Scalar::from));
    }

    #[test]
    fn parts_give_the_witness_of_the_plain_order_with_no_spurious_input() {
        let (circuit, plain) = record_with_witness(Parts(40)).unwrap();
        assert_eq!((circuit.view().inputs, plain.view().wires()), (41, 121));
        assert_eq!(values(&synthesize(Parts(40)).unwrap()), values(&plain));
        assert_eq!(values(&synthesize_quickly(Parts(40)).unwrap()), values(&plain));
    }

    #[test]
    fn a_missing_value_is_an_error() {
        assert!(matches!(synthesize(TwiceSquare(None)), Err(SynthesisError::AssignmentMissing)));
    }
}

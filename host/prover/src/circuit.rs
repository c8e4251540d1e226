//! bellperson circuits as a witness source.

use crate::{Key, Part, RecordableCircuit, WitnessSource};
use bellperson::{Circuit, SynthesisError};
use blstrs::Scalar;
use proofrack_circuits::{R1cs, record_with_witness, synthesize_quickly};
use proofrack_engine::{Error, ErrorKind, Result};
use proofrack_formats::Witness;
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::PackedWitness;
use std::sync::Arc;

/// A bellperson circuit on BLS12-381 that is `Clone + Send`, or any `Send` one inside [`Once`].
///
/// A clone runs for its values alone. The original is kept, to be recorded if that proof does not verify.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `bellperson::Circuit<blstrs::Scalar> + Clone + Send`",
    note = "add `#[derive(Clone)]` to the circuit, or pass `proofrack::Once(circuit)`"
)]
pub trait Provable: Sealed + Send {}

/// A circuit that cannot be cloned. Each of its proofs builds every constraint, as bellperson's does.
#[derive(Debug)]
pub struct Once<C>(pub C);

/// Other crates cannot name this, and so cannot implement [`Provable`]. Their bounds do see its method.
pub trait Sealed {
    fn into_proofrack_part<'a>(self) -> Box<dyn RecordableCircuit + 'a>
    where
        Self: 'a;
}

#[diagnostic::do_not_recommend]
impl<C: Circuit<Scalar> + Clone + Send> Provable for C {}

impl<C: Circuit<Scalar> + Send> Provable for Once<C> {}

#[diagnostic::do_not_recommend]
impl<C: Circuit<Scalar> + Clone + Send> Sealed for C {
    fn into_proofrack_part<'a>(self) -> Box<dyn RecordableCircuit + 'a>
    where
        Self: 'a,
    {
        Box::new(BellpersonCircuit {
            circuit: self,
            fast_witness: Some(|circuit| synthesize_quickly(circuit.clone()).ok()),
        })
    }
}

impl<C: Circuit<Scalar> + Send> Sealed for Once<C> {
    fn into_proofrack_part<'a>(self) -> Box<dyn RecordableCircuit + 'a>
    where
        Self: 'a,
    {
        Box::new(BellpersonCircuit { circuit: self.0, fast_witness: None })
    }
}

struct BellpersonCircuit<C> {
    circuit: C,
    fast_witness: Option<fn(&C) -> Option<PackedWitness>>,
}

impl<C: Circuit<Scalar> + Send> RecordableCircuit for BellpersonCircuit<C> {
    fn has_fast_witness(&self) -> bool {
        self.fast_witness.is_some()
    }

    fn fast_witness(&mut self) -> Result<Option<Witness>> {
        let Some(packed) = self.fast_witness.and_then(|compute| compute(&self.circuit)) else {
            return Ok(None);
        };
        Ok(Some(Witness::wiped_copy_of("the witness", CurveKind::Bls12_381, packed.view())?))
    }

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness)> {
        record_with_witness(self.circuit).map_err(synthesis_error)
    }
}

impl<'a> Part<'a> {
    /// The part for a bellperson circuit.
    pub fn circuit(circuit: impl Provable + 'a) -> Self {
        Self::Circuit(circuit.into_proofrack_part())
    }
}

/// The source for an iterator of circuits, each of which is a part.
pub struct Circuits<I>(pub Arc<Key>, pub I);

impl<I: Iterator<Item: Provable>> WitnessSource for Circuits<I> {
    fn key(&self) -> &Arc<Key> {
        &self.0
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new(self.1.by_ref().map(Part::circuit))
    }
}

/// A circuit's own error, as a job's.
pub fn synthesis_error(cause: SynthesisError) -> Error {
    let message = format!("the circuit failed: {cause}");
    Error { cause: Some(Box::new(cause)), ..Error::new(ErrorKind::Synthesis, message) }
}

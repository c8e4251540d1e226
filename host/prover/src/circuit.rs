//! The circuits that can be proved, behind one type.

use bellperson::{Circuit, SynthesisError};
use blstrs::Scalar;
use proofrack_circuits::{R1cs, record_with_witness, synthesize_quickly};
use proofrack_plugin_api::PackedWitness;

/// A bellperson circuit on BLS12-381 that is `Clone + Send`, or any `Send` one inside [`Once`].
///
/// A clone runs for its values alone. The original is kept, to be recorded if that proof does not verify.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `bellperson::Circuit<blstrs::Scalar> + Clone + Send`",
    note = "add `#[derive(Clone)]` to the circuit, or pass `proofrack::Once(circuit)`"
)]
pub trait Provable: Task {}

/// A circuit that cannot be cloned. Each of its proofs builds every constraint, as bellperson's does.
#[derive(Debug)]
pub struct Once<C>(pub C);

/// Other crates cannot name this, and so cannot implement [`Provable`].
pub trait Task: Send {
    fn can_run_twice(&self) -> bool;

    /// Only for one that can run twice. It takes `&mut` so that the circuit need not be `Sync`.
    fn witness(&mut self) -> Result<PackedWitness, SynthesisError>;

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness), SynthesisError>;
}

#[diagnostic::do_not_recommend]
impl<C: Circuit<Scalar> + Clone + Send> Provable for C {}

impl<C: Circuit<Scalar> + Send> Provable for Once<C> {}

#[diagnostic::do_not_recommend]
impl<C: Circuit<Scalar> + Clone + Send> Task for C {
    fn can_run_twice(&self) -> bool {
        true
    }

    fn witness(&mut self) -> Result<PackedWitness, SynthesisError> {
        synthesize_quickly(self.clone())
    }

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness), SynthesisError> {
        record_with_witness(*self)
    }
}

impl<C: Circuit<Scalar> + Send> Task for Once<C> {
    fn can_run_twice(&self) -> bool {
        false
    }

    fn witness(&mut self) -> Result<PackedWitness, SynthesisError> {
        unreachable!("it can run only once")
    }

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness), SynthesisError> {
        record_with_witness(self.0)
    }
}

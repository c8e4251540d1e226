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
pub trait Provable: Sealed + Send {}

/// A circuit that cannot be cloned. Each of its proofs builds every constraint, as bellperson's does.
#[derive(Debug)]
pub struct Once<C>(pub C);

/// Other crates cannot name this, and so cannot implement [`Provable`]. Their bounds do see its method.
pub trait Sealed {
    fn into_proofrack_task<'a>(self) -> Box<dyn Task + 'a>
    where
        Self: 'a;
}

#[diagnostic::do_not_recommend]
impl<C: Circuit<Scalar> + Clone + Send> Provable for C {}

impl<C: Circuit<Scalar> + Send> Provable for Once<C> {}

#[diagnostic::do_not_recommend]
impl<C: Circuit<Scalar> + Clone + Send> Sealed for C {
    fn into_proofrack_task<'a>(self) -> Box<dyn Task + 'a>
    where
        Self: 'a,
    {
        Box::new(Held { circuit: self, quickly: Some(|circuit| synthesize_quickly(circuit.clone())) })
    }
}

impl<C: Circuit<Scalar> + Send> Sealed for Once<C> {
    fn into_proofrack_task<'a>(self) -> Box<dyn Task + 'a>
    where
        Self: 'a,
    {
        Box::new(Held { circuit: self.0, quickly: None })
    }
}

type Synthesized = Result<PackedWitness, SynthesisError>;

pub trait Task: Send {
    fn can_run_twice(&self) -> bool;

    /// `None` unless it can run twice. It takes `&mut` so that the circuit need not be `Sync`.
    fn witness(&mut self) -> Option<Synthesized>;

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness), SynthesisError>;
}

struct Held<C> {
    circuit: C,
    quickly: Option<fn(&C) -> Synthesized>,
}

impl<C: Circuit<Scalar> + Send> Task for Held<C> {
    fn can_run_twice(&self) -> bool {
        self.quickly.is_some()
    }

    fn witness(&mut self) -> Option<Synthesized> {
        self.quickly.map(|run| run(&self.circuit))
    }

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness), SynthesisError> {
        record_with_witness(self.circuit)
    }
}

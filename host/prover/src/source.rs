//! Where a job's witnesses come from.

use crate::Key;
use proofrack_circuits::R1cs;
use proofrack_engine::{Proved, Request, Result};
use proofrack_formats::Witness;
use proofrack_plugin_api::PackedWitness;
use std::sync::Arc;

/// A user's input, as the parts that each get a proof. All parts share one key.
pub trait WitnessSource {
    /// The key.
    fn key(&self) -> &Arc<Key>;

    /// Its parts, in order. The prover takes each only shortly before there is room for it.
    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_>;

    /// How many partitions it has, if it is one statement that is proved in several, as a Filecoin sector is.
    fn partitions(&self) -> Option<usize> {
        None
    }

    /// Checks that a part's proof is of the statement that the user's verifier will derive. The engine has only
    /// verified it against the public inputs in its own witness.
    fn check(&self, _part: usize, _proved: &Proved) -> Result<()> {
        Ok(())
    }
}

/// Computes a witness. It gets the job's request, to see whether that has been given up.
pub type Compute<'a> = Box<dyn FnOnce(Request<'_>) -> Result<PackedWitness> + Send + 'a>;

/// How one proof gets its witness.
pub enum Part<'a> {
    /// It is there already.
    Ready(&'a Witness),
    /// A function computes it, for the circuit in the key's files.
    Computed(Compute<'a>),
    /// It comes from a circuit that also defines the matrices.
    Circuit(Box<dyn RecordableCircuit + 'a>),
}

/// A circuit with its values, which has a fast way to its witness and a slow one that is the reference.
pub trait RecordableCircuit: Send {
    /// Whether it has the fast way at all.
    fn has_fast_witness(&self) -> bool;

    /// The fast way. If it gives `None`, or a witness that does not prove, the circuit is recorded.
    /// An error, such as a lack of memory, ends the job. It takes `&mut` so that the circuit need not be `Sync`.
    fn fast_witness(&mut self) -> Result<Option<Witness>>;

    /// The slow way, which builds every constraint.
    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness)>;
}

/// The source for a witness that the user has computed.
pub struct ReadyWitness<W>(pub Arc<Key>, pub W);

impl<W: std::borrow::Borrow<Witness>> WitnessSource for ReadyWitness<W> {
    fn key(&self) -> &Arc<Key> {
        &self.0
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new(std::iter::once(Part::Ready(self.1.borrow())))
    }
}

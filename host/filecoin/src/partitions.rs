//! A checked input of any kind, and how the prover gets its witnesses.

use crate::native::NoWitness;
use crate::{ProofType, guarded};
use bellperson::Circuit;
use blstrs::Scalar as Fr;
use proofrack_circuits::{R1cs, record_with_witness};
use proofrack_engine::{Error, Proved, Result};
use proofrack_formats::Witness;
use proofrack_plugin_api::PackedWitness;
use proofrack_prover::{Key, Part, Prover, RecordableCircuit, WitnessSource, synthesis_error};
use std::fmt::Display;
use std::num::NonZero;
use std::sync::Arc;

/// The vanilla proofs behind one Groth16 proof, which have verified.
pub(crate) trait Partition: Send + Sync {
    /// The public inputs, as a verifier derives them from what the chain holds.
    fn statement(&self) -> &[Fr];

    /// The fast way to the witness, on the current rayon pool.
    fn native_witness(&self) -> Result<Witness, NoWitness>;

    /// Builds the Filecoin crates' circuit, and runs it for its matrices and its witness.
    fn record(&self) -> Result<(R1cs, PackedWitness)>;
}

/// [`Partition::record`], for the circuit that `build` makes.
pub(crate) fn record_circuit<C: Circuit<Fr>, E: Display>(
    build: impl FnOnce() -> std::result::Result<C, E>,
) -> Result<(R1cs, PackedWitness)> {
    record_with_witness(guarded("the circuit", build)?).map_err(synthesis_error)
}

impl RecordableCircuit for &dyn Partition {
    fn has_fast_witness(&self) -> bool {
        true
    }

    fn fast_witness(&mut self) -> Result<Option<Witness>> {
        match self.native_witness() {
            Err(NoWitness::NoRoom(error)) => Err(error.into()),
            witness => Ok(witness.ok()),
        }
    }

    fn record(self: Box<Self>) -> Result<(R1cs, PackedWitness)> {
        Partition::record(*self)
    }
}

/// An input whose vanilla proofs have verified. Each of its partitions gets a Groth16 proof.
pub struct Partitions {
    name: String,
    proof_type: ProofType,
    partitions: Vec<Box<dyn Partition>>,
}

impl Partitions {
    pub(crate) fn new(name: String, proof_type: ProofType, partitions: Vec<Box<dyn Partition>>) -> Self {
        Self { name, proof_type, partitions }
    }

    /// Its registered proof.
    pub fn proof_type(&self) -> ProofType {
        self.proof_type
    }

    /// How many there are: at least one.
    pub fn count(&self) -> usize {
        self.partitions.len()
    }

    /// The native witness of a partition, counted from 0. It is computed on the current rayon pool.
    ///
    /// # Panics
    /// If there is no such partition.
    pub fn native_witness(&self, partition: usize) -> Result<Witness> {
        self.partitions[partition].native_witness().map_err(|cause| match cause {
            NoWitness::Malformed(cause) => Error::bad_input(format_args!("{}: {cause}", self.name)),
            NoWitness::NoRoom(error) => error.into(),
        })
    }

    /// Finds the key that the proof type names. With `is_alone`, no other job will use it.
    pub fn with_key(self, prover: &Prover, is_alone: bool) -> Result<Source> {
        let expected_proofs = NonZero::new(self.count() as u64).filter(|_| is_alone);
        Ok(Source { key: prover.standard_key(&self.proof_type, expected_proofs)?, input: self })
    }
}

/// The witness source for a proof of any kind: a part for each partition.
pub struct Source {
    input: Partitions,
    key: Arc<Key>,
}

impl WitnessSource for Source {
    fn key(&self) -> &Arc<Key> {
        &self.key
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new(self.input.partitions.iter().map(|partition| Part::Circuit(Box::new(&**partition))))
    }

    fn partitions(&self) -> Option<usize> {
        Some(self.input.count())
    }

    fn check(&self, part: usize, proved: &Proved) -> Result<()> {
        let Partitions { name, partitions, .. } = &self.input;
        let inputs = proved.public_inputs.iter().map(|input| input.limbs.map(u64::to_le_bytes).concat());
        if inputs.eq(partitions[part].statement().iter().map(Fr::to_bytes_le)) {
            return Ok(());
        }
        let (number, count) = (part + 1, partitions.len());
        Err(Error::bad_input(format_args!(
            "{name}: partition {number} of {count} does not answer the challenges that the chain will derive"
        )))
    }
}

//! The one entry for every job: [`Prover::prove`] takes a [`WitnessSource`] and a request.
//!
//! ```text
//! source -> parts -+- a ready witness ----------------------------+-> engine -> source's check -> proofs
//!                  +- synthesis queue -> fast witness ------------+
//!                            ^                                    |
//!                            +- circuit's matrices and witness <--+  at first, and after a proof that fails
//! ```
//!
//! A ready witness stays on its caller's thread. Every other part has a thread of its own, and the synthesis
//! queue bounds how many witnesses are being computed and their memory, so that work goes on while the engine proves.

mod cache;
mod circom;
mod circuit;
mod circuit_run;
mod config;
mod job;
mod key;
mod key_files;
mod overwrite;
mod prover;
mod recordings;
mod registry;
mod source;
mod synthesis;

pub use circom::{CircomInput, circom_error};
pub use circuit::{Circuits, Once, Provable, synthesis_error};
pub use config::{Config, SynthesisConfig};
pub use key::Key;
pub use key_files::{KeyFiles, StandardCircuit};
pub use proofrack_circom::{Calculator, Input, Run};
pub use prover::{PreparationStep, Prover};
pub use registry::NamedKeys;
pub use source::{Compute, Part, ReadyWitness, RecordableCircuit, WitnessSource};

//! The files that proofrack reads and writes, and the shared memory that they are read into.
//!
//! A reader trusts no count before it has seen that the file is long enough for it, and never maps a
//! file, which would raise SIGBUS if the file were cut. Every error names the file and the cause.

mod block;
mod circuit;
mod circuit_input;
mod container;
mod error;
mod json;
mod key;
mod kind;
mod mapping;
mod output;
mod proof;
mod public;
mod r1cs;
mod scalar;
mod sealed;
mod signature;
mod source;
mod witness;
mod wtns;

pub use circuit::{Circuit, CircuitSizes};
pub use circuit_input::{is_circuit_input, read_circuit_input};
pub use error::{Error, Result};
pub use key::prepared::{PreparedKey, PreparedWriter};
pub use key::{ProvingKey, VerifyingKeyJson, read_verifying_key};
pub use kind::FileKind;
pub use output::Output;
pub use proof::{ProofJson, read_proof};
pub use public::{parse_public_inputs, public_inputs_json, read_public_inputs, read_scalars};
pub use r1cs::{MatrixC, Provenance, R1cs, R1csView, Recording, WholeCircuit};
pub use sealed::Sealed;
pub use source::{Revision, Source, decode_text};
pub use witness::{PlacedRuns, Witness, WitnessFile, WitnessShape, WitnessSizes, WitnessWriter};
pub use wtns::Wtns;

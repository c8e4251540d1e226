//! Witnesses computed straight from vanilla proofs, without running a circuit.
//!
//! The Filecoin crates' circuits are the definition. Each function here names the gadget that it mirrors,
//! and writes the values of that gadget's wires in the order in which the gadget allocates them. Nothing
//! here builds or checks a constraint: a vanilla proof that is false gives a witness that does not prove.
//! So an input's paths are verified first, by `opening`.
//!
//! Each kind of proof works in two steps. Reading checks the shape of the vanilla proofs and can fail.
//! Writing fails only for lack of memory, and runs the challenges on the current rayon pool.

mod assemble;
mod label;
mod merkle;
mod opening;
mod porep;
pub(crate) mod poseidon;
mod post;
mod sha256;
mod update;
mod wires;
mod word;

pub use crate::read::Malformed;
use assemble::{assemble, assemble_in_groups};
pub(crate) use opening::{Opening, check_path};
pub(crate) use porep::porep_challenge_node;
pub use porep::porep_witness;
pub use post::post_witness;
pub use update::update_witness;

/// Why there is no native witness.
#[derive(Debug, thiserror::Error)]
pub enum NoWitness {
    /// The vanilla proofs do not have the circuit's shape.
    #[error(transparent)]
    Malformed(#[from] Malformed),
    /// The host has no memory for it.
    #[error(transparent)]
    NoRoom(#[from] proofrack_formats::Error),
}

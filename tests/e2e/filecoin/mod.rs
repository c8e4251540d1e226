//! The Filecoin crates' own verifiers accept our proofs.

mod commit2;
mod keys;
mod post;

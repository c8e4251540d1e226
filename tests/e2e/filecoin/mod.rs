//! The Filecoin crates' own verifiers accept our proofs.

mod bad_input;
mod commit2;
mod cuzk;
mod fallback;
mod keys;
mod library;
mod mutations;
mod post;
mod snap;
mod sparse_input;

//! The Filecoin crates' own verifiers accept our proofs. These tests run what `cargo build --workspace` made.

mod commit2;
mod post;
mod scene;
mod sector;

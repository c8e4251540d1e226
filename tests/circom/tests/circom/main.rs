//! zkeys and BN254, end to end. The README says what each part needs.
//!
//! These tests run what `cargo build --workspace` made, so start them with `make test`.

mod bad_input;
mod commands;
mod layout;
mod mutations;
mod scene;
mod snarkjs;

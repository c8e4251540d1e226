//! The engine and the command, end to end, with real workers and real shared libraries.
//!
//! These tests run what `cargo build --workspace` made, so start them with `make test`.

mod bad_input;
mod batches;
mod bench;
mod command;
mod engine;
mod faults;
mod fixtures;
mod scene;

//! The engine and the command, with real workers and real shared libraries.

mod bad_input;
mod batches;
mod bench;
mod command;
mod cuda_fallback;
mod engine;
mod faults;
mod fixtures;
mod prover;
mod systemd;

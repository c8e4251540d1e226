//! Computes the witnesses of circom circuits from their inputs.
//!
//! ```text
//! graph ---------------------------------+-> straight-line program -+
//! .wasm -+- flattened -------------------+                          +-> witness
//!        +- compiled by wasmtime, where it cannot be flattened -----+
//! ```
//!
//! The features `wasm` and `graph` bring the two kinds of [`Calculator`]. Without them it only says that it lacks them,
//! so that the layers above are the same in every build.

#![cfg_attr(
    not(feature = "wasm"),
    allow(dead_code, unused_imports, reason = "it builds few programs, or none")
)]

mod calculator;
mod error;
mod field;
#[cfg(feature = "graph")]
mod graph;
mod input;
mod operator;
mod program;
#[cfg(feature = "wasm")]
mod wasm;

pub use calculator::{Calculator, Run};
pub use error::{Error, Result};
pub use input::Input;

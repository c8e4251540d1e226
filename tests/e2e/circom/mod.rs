//! zkeys and BN254.

mod bad_input;
mod commands;
mod known_answers;
mod layout;
mod mutations;
mod snarkjs;

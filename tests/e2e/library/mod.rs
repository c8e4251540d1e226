//! The Rust and C libraries, as their users call them.

mod backends;
mod batches;
mod cache;
mod circuits;
mod outside;
mod packages;
mod rapidsnark;
mod zkeys;

//! The Rust library, as its users call it.

mod backends;
mod batches;
mod cache;
mod circuits;
mod outside;

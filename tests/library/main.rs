//! The Rust library, as its users call it. Some tests run what `cargo build --workspace` made.

mod backends;
mod batches;
mod cache;
mod circuits;
mod outside;
mod scene;

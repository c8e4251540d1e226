//! The service, end to end: the real binary, on loopback, with real workers and shared libraries.
//!
//! These tests run what `cargo build --workspace` made, so start them with `make test`.

mod browser;
mod client;
mod farm;
mod fleet;
mod fleet_limits;
mod http;
mod jobs;
mod load;
mod openapi;
mod page;
mod queue_cost;
mod rig;
mod safety;
#[allow(dead_code, reason = "the host's tests use the rest")]
#[path = "../host/scene.rs"]
mod scene;
mod scheduling;
mod swap;

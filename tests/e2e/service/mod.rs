//! The service: the real binary on loopback, with real workers and shared libraries.

mod client;
mod host_trouble;
mod jobs;
mod load;
mod openapi;
mod operating;
mod page;
mod safety;
mod scheduling;
mod shared_card;
mod swap;

//! End-to-end tests. They run what `make test` builds, and `README.md` says how to run only some.

mod circom;
mod farm;
mod filecoin;
mod host;
mod kit;
mod library;
mod service;
mod support;

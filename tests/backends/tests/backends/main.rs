//! What every backend must do, tested through its shared library.

mod conformance;
mod oracle;
mod sapling;
mod workloads;

//! Tables of a config file, which tests join into whole configs.

use super::built;

/// The key of [`Workdir::new`](super::Workdir::new), under the name `k`.
pub const KEY: &str = "[keys.k]\nkey = 'k.params'\nr1cs = 'c.r1cs'\n";

/// The CPU backend, by the bare name of its library.
pub const CPU: &str = "[backends.cpu]\nlibrary = 'libproofrack_cpu.so'\n";

/// The CPU backend's shared library, under any name.
pub fn honest(name: &str) -> String {
    format!("[backends.{name}]\nlibrary = {:?}\n", built("libproofrack_cpu.so"))
}

/// The plugin in `tests/plugins/faulty`, with one of its faults. `more` holds further lines of the table.
pub fn faulty(name: &str, fault: &str, more: &str) -> String {
    let library = built("libfaulty_plugin.so");
    format!("[backends.{name}]\nlibrary = {library:?}\noptions.fault = {fault:?}\n{more}\n")
}

/// A backend whose proofs each wait for [`TestService::let_one_through`](super::TestService::let_one_through).
pub fn gated(name: &str, more: &str) -> String {
    faulty(name, "gate", &format!("options.path = 'gate'\n{more}"))
}

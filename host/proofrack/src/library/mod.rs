//! The public API. Nothing here may change its meaning once released, so it shows little of the crates behind it.

mod error;
mod export;
mod job;
mod prover;
mod zkey;

pub use error::Error;
pub use export::{write_r1cs, write_wtns};
pub use job::{Job, Proved};
pub use prover::{Key, Prover};
pub use zkey::{Zkey, ZkeyProved};

use proofrack_cpu_backend::CpuBackend;
use proofrack_cuda_backend::CudaBackend;
use proofrack_engine::{Builtin, Program};
use proofrack_loader::Plugin;
use std::sync::OnceLock;

/// Set by [`enable_workers`].
static OWN_WORKER: OnceLock<Program> = OnceLock::new();

/// The circuits whose keys have names without a config. It is for the command, and may change.
#[doc(hidden)]
pub static STANDARD_CIRCUITS: &[&dyn proofrack_prover::StandardCircuit] = {
    #[cfg(feature = "filecoin")]
    let circuits = &proofrack_filecoin::STANDARD_CIRCUITS;
    #[cfg(not(feature = "filecoin"))]
    let circuits = &[];
    circuits
};

/// The stock backends, in the order that they are tried with no config. It is for the command, and may change.
#[doc(hidden)]
pub fn builtins() -> Vec<Builtin> {
    vec![
        Builtin { name: "cuda", library: "libproofrack_cuda.so", plugin: Plugin::linked::<CudaBackend>() },
        Builtin { name: "cpu", library: "libproofrack_cpu.so", plugin: Plugin::linked::<CpuBackend>() },
    ]
}

/// Runs backends in worker processes, so that a crash costs a job only a fallback.
///
/// Call it first thing in `main`. A worker is this same program, started again: there the call serves the
/// [`Prover`] that started it, and never returns.
///
/// ```no_run
/// fn main() -> Result<(), proofrack::Error> {
///     proofrack::enable_workers();
///     let prover = proofrack::Prover::new()?;
///     Ok(())
/// }
/// ```
#[allow(clippy::needless_doctest_main, reason = "its place in `main` is the point")]
pub fn enable_workers() {
    OWN_WORKER.get_or_init(|| Program::enter(builtins()));
}

fn program() -> Program {
    OWN_WORKER.get().cloned().unwrap_or_else(|| Program::without_worker(builtins()))
}

//! A whole proofrack backend from a vendor's MSM or NTT.
//!
//! Implement [`Kernels`], override the methods that you have kernels for, and call [`export_kernels!`].
//! The rest of the prover runs on the CPU. `examples/` has a plugin of each kind.

mod backend;
mod bases;
mod kernels;
mod quotient;

pub use backend::{Kit, KitKey};
pub use bases::Bases;
pub use kernels::{Kernels, Sum};
pub use proofrack_cpu_backend::{msm, ntt};
pub use proofrack_plugin_api as api;

/// Exports [`Kernels`], with the kit's prover around them, from a `cdylib` crate.
#[macro_export]
macro_rules! export_kernels {
    ($kernels:ty) => {
        $crate::api::export_plugin!($crate::Kit<$kernels>);
    };
}

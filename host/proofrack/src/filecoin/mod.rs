//! `proofrack filecoin`, and Filecoin's part in `setup`, `bench` and `serve`.

#[cfg(feature = "cli")]
pub mod command;

#[cfg_attr(feature = "filecoin", allow(dead_code, reason = "it is still checked"))]
mod absent;
#[cfg(feature = "filecoin")]
mod commit2;
#[cfg(feature = "filecoin")]
mod keys;

#[cfg(not(feature = "filecoin"))]
pub use absent::*;
#[cfg(feature = "filecoin")]
pub use {commit2::*, keys::*};

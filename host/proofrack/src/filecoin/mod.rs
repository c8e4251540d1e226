//! `proofrack filecoin`, and Filecoin's part in `setup`, `bench` and `serve`.

#[cfg(feature = "cli")]
pub mod command;

#[cfg_attr(feature = "filecoin", allow(dead_code, reason = "it is still checked"))]
mod absent;
#[cfg(feature = "filecoin")]
mod input;
#[cfg(feature = "filecoin")]
mod keys;
#[cfg(feature = "filecoin")]
mod prove;

#[cfg(not(feature = "filecoin"))]
pub use absent::*;
#[cfg(feature = "filecoin")]
pub use {input::*, keys::*, prove::*};

/// A kind of proof, by the name of the command that makes it.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum KindName {
    Commit2,
    WindowPost,
    WinningPost,
    Snap,
}

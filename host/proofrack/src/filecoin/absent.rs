//! What a build without the Filecoin crates says.

use crate::bench::Subject;
use crate::terminal::Progress;
use proofrack_engine::{Error, Result};
use proofrack_prover::{Config, KeyFiles, Prover};
use std::path::Path;

fn absent<T>() -> Result<T> {
    Err(Error::bad_input(
        "this build lacks Filecoin's circuits: use `make install`, or give cargo `--features filecoin`",
    ))
}

pub fn setup(_: &str, _: &Prover, _: Option<&str>, _: &Progress) -> Result<crate::setup::NewKey> {
    absent()
}

pub fn key_files(_: &str, _: &Config) -> Result<KeyFiles> {
    absent()
}

pub fn subject(_: &Path, _: super::KindName, _: &Prover, _: &Progress) -> Result<Subject> {
    absent()
}

#[cfg(feature = "cli")]
pub const READ_REQUEST: Option<proofrack_service::ReadFilecoin> = None;

#[cfg(feature = "cli")]
pub fn prove(
    _: &super::command::Prove,
    _: &proofrack_service::Submission,
    _: &crate::Context,
) -> Result<crate::exit::Outcome> {
    absent()
}

#[cfg(feature = "cli")]
pub fn key_name(_: &Path, _: &proofrack_service::Submission, _: &str) -> Result<String> {
    absent()
}

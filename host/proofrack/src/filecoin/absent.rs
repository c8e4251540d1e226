//! What a build without the Filecoin crates says.

use super::Commit2;
use crate::args::Args;
use crate::bench::Subject;
use crate::exit::{Outcome, Stop};
use crate::terminal::Progress;
use proofrack_engine::{Config, Engine, Program};
use proofrack_service::ReadCommit1;
use std::path::Path;

pub const READ_COMMIT1: Option<ReadCommit1> = None;

fn absent<T>() -> Result<T, Stop> {
    Err(Stop::bad_input(
        "this build lacks Filecoin's circuits: use `make install`, or give cargo `--features filecoin`",
    ))
}

pub fn commit2(_: &Commit2, _: Config, _: &Program, _: &Args) -> Result<Outcome, Stop> {
    absent()
}

pub fn setup(_: &str, _: &Engine, _: Option<&str>, _: &Progress) -> Result<crate::setup::Made, Stop> {
    absent()
}

pub fn subject(_: &Path, _: &Config, _: &Progress) -> Result<Subject, Stop> {
    absent()
}

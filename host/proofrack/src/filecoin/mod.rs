//! `proofrack filecoin`, and Filecoin's part in `setup`, `bench` and `serve`.

#[cfg_attr(feature = "filecoin", allow(dead_code, reason = "it is still checked"))]
mod absent;
#[cfg(feature = "filecoin")]
mod commit2;
#[cfg(feature = "filecoin")]
mod keys;

#[cfg(not(feature = "filecoin"))]
pub use absent::{READ_COMMIT1, commit2, setup, subject};
#[cfg(feature = "filecoin")]
pub use {
    commit2::{READ_COMMIT1, commit2},
    keys::{setup, subject},
};

use crate::args::{Args, PriorityName};
use crate::exit::{Outcome, Stop};
use crate::outputs;
use crate::service::{Server, Terms, deliver_or_detach};
use crate::terminal::Progress;
use proofrack_engine::{Config, Program};
use proofrack_formats::Source;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove a sealed sector, and write the bytes that seal_commit_phase2 would
    Commit2(Commit2),
    /// Have a service do the same
    Submit(Submit),
}

#[derive(clap::Args)]
pub struct Commit2 {
    /// The output of commit phase 1, as Lotus, Curio or lotus-bench write it
    #[arg(long, value_name = "FILE")]
    input: PathBuf,

    /// Where to write the proof: 192 bytes for each partition
    #[arg(long, value_name = "FILE")]
    proof: PathBuf,

    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// The priority that routes match
    #[arg(long, default_value = "normal")]
    priority: PriorityName,

    /// Where to write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Submit {
    /// The output of commit phase 1, as Lotus, Curio or lotus-bench write it
    #[arg(long, value_name = "FILE")]
    input: PathBuf,

    /// Where to write the proof: 192 bytes for each partition
    #[arg(long, value_name = "FILE", required_unless_present = "detach")]
    proof: Option<PathBuf>,

    /// Print the job's id for `fetch`, and do not wait
    #[arg(long, conflicts_with = "proof")]
    detach: bool,

    #[command(flatten)]
    terms: Terms,

    #[command(flatten)]
    server: Server,
}

pub fn run(command: &Command, config: Config, program: &Program, global: &Args) -> Result<Outcome, Stop> {
    match command {
        Command::Commit2(args) => commit2(args, config, program, global),
        Command::Submit(args) => submit(args, &config, global),
    }
}

fn read_input(path: &Path) -> Result<String, Stop> {
    Ok(Source::open(path)?.text("the output of commit phase 1")?)
}

fn submit(args: &Submit, config: &Config, global: &Args) -> Result<Outcome, Stop> {
    let (progress, commit1) = (Progress::new(global.quiet), read_input(&args.input)?);
    outputs::check(
        &args.proof,
        [&args.input].into_iter().chain(&global.config).chain(args.server.token_file()),
    )?;
    args.proof.iter().try_for_each(|proof| outputs::check_sector(proof, None))?;
    progress.say("waiting for the job");
    let (order, name) = (args.terms.order(""), args.terms.idempotency_key.as_deref());
    let job = args.server.client(config)?.submit_sector(&order, commit1, name, !args.detach)?;
    deliver_or_detach(job, args.proof.as_deref(), None)
}

//! `proofrack filecoin`: its arguments, and `submit`, which needs no Filecoin crate unless it goes to a farm.

use crate::args::priority;
use crate::exit::Outcome;
use crate::service::{Peer, RequestArgs, Server, submit_to};
use crate::{Context, outputs};
use proofrack_engine::{Priority, Result};
use proofrack_formats::Source;
use proofrack_service::InputKind;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove a sealed sector, and write the bytes that seal_commit_phase2 would
    Commit2(Commit2),
    /// Have a service or a farm do the same
    Submit(Submit),
}

#[derive(clap::Args)]
pub struct Commit2 {
    /// The output of commit phase 1, as Lotus, Curio or lotus-bench write it
    #[arg(long, value_name = "FILE")]
    pub(super) input: PathBuf,

    /// Where to write the proof: 192 bytes for each partition
    #[arg(long, value_name = "FILE")]
    pub(super) proof: PathBuf,

    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    pub(super) backend: Option<String>,

    /// The priority that routes match
    #[arg(long, default_value = "normal", value_parser = priority())]
    pub(super) priority: Priority,

    /// Where to write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub(super) trace: Option<PathBuf>,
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
    request: RequestArgs,

    #[command(flatten)]
    server: Server,

    /// Use a farm: the one on this NATS server, or with no URL the config's
    #[arg(long, value_name = "URL", num_args = 0..=1, conflicts_with_all = ["server", "token_file"])]
    nats: Option<Option<String>>,
}

pub fn run(command: &Command, context: &Context) -> Result<Outcome> {
    match command {
        Command::Commit2(args) => super::commit2(args, context),
        Command::Submit(args) => submit(args, context),
    }
}

pub(super) fn read_input(path: &Path) -> Result<String> {
    Ok(Source::open(path)?.text("the output of commit phase 1")?)
}

fn submit(args: &Submit, context: &Context) -> Result<Outcome> {
    let (progress, commit1) = (context.progress(), read_input(&args.input)?);
    outputs::check(
        &args.proof,
        [&args.input].into_iter().chain(&context.args.config).chain(args.server.token_file()),
    )?;
    args.proof.iter().try_for_each(|proof| outputs::check_sector(proof, None))?;
    progress.say("waiting for the job");
    // A service finds the key itself, and a farm's queue is by key.
    let (key, peer) = match &args.nats {
        Some(None) if context.service.nats.is_none() => {
            return Err(proofrack_engine::Error::bad_input(
                "--nats needs a URL, or a [nats] table in --config",
            ));
        }
        Some(url) => {
            (super::key_name(&args.input, &commit1)?, Peer::farm_or(&args.server, context, url.as_deref())?)
        }
        None => (String::new(), Peer::Service(args.server.client(context)?)),
    };
    submit_to(&peer, &key, (InputKind::Commit1, commit1.into()), &args.request, [&args.proof, &None], context)
}

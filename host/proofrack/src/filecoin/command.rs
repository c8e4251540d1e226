//! `proofrack filecoin`: its arguments, and `submit`, which needs no Filecoin crate unless it goes to a farm.

use super::KindName;
use crate::args::priority;
use crate::exit::Outcome;
use crate::service::{Peer, RequestArgs, Server, submit_to};
use crate::{Context, outputs};
use proofrack_engine::{Error, Priority, Result};
use proofrack_formats::Source;
use proofrack_service::{InputKind, Submission};
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove a sealed sector, and write the bytes that seal_commit_phase2 would
    Commit2 {
        #[command(flatten)]
        prove: Prove,
        #[command(flatten)]
        sector: SectorArgs,
    },
    /// Prove a WindowPoSt from its sectors' vanilla proofs
    WindowPost(Prove),
    /// Prove a WinningPoSt from its sector's vanilla proof
    WinningPost(Prove),
    /// Prove a SnapDeals update from its partitions' vanilla proofs
    Snap(Prove),
    /// Have a service or a farm prove any of these
    Submit(Submit),
}

#[derive(clap::Args)]
pub struct SectorArgs {
    /// The miner's id, 1000 for f01000. For commit2, it, the sector and the ticket must then give the replica id
    #[arg(long, value_name = "ID")]
    miner: Option<u64>,

    /// The sector's number
    #[arg(long, value_name = "NUMBER", requires = "miner")]
    sector: Option<u64>,
}

#[derive(clap::Args)]
pub struct Prove {
    /// The JSON with the vanilla proofs. For commit2, the output of commit phase 1 as Lotus, Curio or lotus-bench write it
    #[arg(long, value_name = "FILE")]
    pub(super) input: PathBuf,

    /// Where to write the proof: 192 bytes for each partition
    #[arg(long, value_name = "FILE")]
    pub(super) proof: PathBuf,

    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    pub(super) backend: Option<String>,

    /// The priority that routes match [default: normal, but high for a WindowPoSt and urgent for a WinningPoSt]
    #[arg(long, value_parser = priority())]
    pub(super) priority: Option<Priority>,

    /// Where to write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub(super) trace: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Submit {
    /// The command whose proof to make
    #[arg(long, default_value = "commit2")]
    kind: KindName,

    /// That command's input
    #[arg(long, value_name = "FILE")]
    input: PathBuf,

    /// Where to write the proof: 192 bytes for each partition
    #[arg(long, value_name = "FILE", required_unless_present = "detach")]
    proof: Option<PathBuf>,

    /// Print the job's id for `fetch`, and do not wait
    #[arg(long, conflicts_with = "proof")]
    detach: bool,

    #[command(flatten)]
    sector: SectorArgs,

    #[command(flatten)]
    request: RequestArgs,

    #[command(flatten)]
    server: Server,

    /// Use a farm: the one on this NATS server, or with no URL the config's
    #[arg(long, value_name = "URL", num_args = 0..=1, conflicts_with_all = ["server", "token_file"])]
    nats: Option<Option<String>>,
}

impl From<KindName> for InputKind {
    fn from(name: KindName) -> Self {
        match name {
            KindName::Commit2 => Self::Commit1,
            KindName::WindowPost => Self::WindowPost,
            KindName::WinningPost => Self::WinningPost,
            KindName::Snap => Self::Snap,
        }
    }
}

impl SectorArgs {
    fn submission(&self, input: InputKind) -> Result<Submission> {
        Submission { input, ..Submission::default() }.about(self.miner, self.sector).map_err(Error::bad_input)
    }
}

pub fn run(command: &Command, context: &Context) -> Result<Outcome> {
    let prove = |args, input| super::prove(args, &Submission { input, ..Submission::default() }, context);
    match command {
        Command::Commit2 { prove, sector } => {
            super::prove(prove, &sector.submission(InputKind::Commit1)?, context)
        }
        Command::WindowPost(args) => prove(args, InputKind::WindowPost),
        Command::WinningPost(args) => prove(args, InputKind::WinningPost),
        Command::Snap(args) => prove(args, InputKind::Snap),
        Command::Submit(args) => submit(args, context),
    }
}

pub(super) fn read_input(path: &Path, kind: InputKind) -> Result<String> {
    Ok(Source::open(path)?.text(kind.description())?)
}

fn submit(args: &Submit, context: &Context) -> Result<Outcome> {
    let (progress, submission) = (context.progress(), args.sector.submission(args.kind.into())?);
    let text = read_input(&args.input, submission.input)?;
    outputs::check(
        &args.proof,
        [&args.input].into_iter().chain(context.config_files()).chain(args.server.token_file()),
    )?;
    args.proof.iter().try_for_each(|proof| outputs::check_sector(proof, None))?;
    progress.say("waiting for the job");
    // A service finds the key itself, and a farm's queue is by key.
    let (key, peer) = match &args.nats {
        Some(None) if context.service.nats.is_none() => {
            return Err(Error::bad_input("--nats needs a URL, or a [nats] table in --config"));
        }
        Some(url) => (
            super::key_name(&args.input, &submission, &text)?,
            Peer::farm_or(&args.server, context, url.as_deref())?,
        ),
        None => (String::new(), Peer::Service(args.server.client(context)?)),
    };
    submit_to(
        &peer,
        Submission { key, ..submission },
        text.into(),
        &args.request,
        [&args.proof, &None],
        context,
    )
}

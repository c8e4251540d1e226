//! `proofrack conform`, and the worker that it starts.

mod print;

use crate::Context;
use crate::exit::{Code, Outcome};
use proofrack_conform::{Request, Scope, certify, serve};
use proofrack_cpu_backend::CpuBackend;
use proofrack_engine::{Error, Result};
use proofrack_loader::Plugin;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Certify a plugin against the ABI, in a worker process
    Conform(Conform),
    #[command(hide = true)]
    ConformWorker,
}

#[derive(clap::Args)]
pub struct Conform {
    /// The plugin's shared library
    library: PathBuf,

    /// Leave out the large keys, and shorten the soak
    #[arg(long)]
    quick: bool,

    /// The device to use [default: the plugin chooses]
    #[arg(long, value_name = "N")]
    device: Option<u32>,

    /// An option for the plugin; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = option)]
    option: Vec<(String, String)>,

    /// Run only these cases, such as infinity, bn254 or bn254/infinity
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    case: Vec<String>,

    /// Try domains up to 2^K [default: 17, or 11 with --quick]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(4..=26))]
    max_log_domain: Option<u32>,

    /// The longest that one trial may take [default: 60 s, plus 0.5 ms for each row of the largest domain]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout_ms: Option<u64>,
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

pub fn run(command: &Command, context: &Context) -> Result<Outcome> {
    match command {
        Command::Conform(args) => conform(args, context),
        Command::ConformWorker => serve(Plugin::linked::<CpuBackend>())
            .map(|()| Outcome { code: Code::Success, lines: Vec::new(), json: serde_json::Value::Null })
            .map_err(|cause| Error::bad_input(format_args!("only `conform` can start this worker: {cause}"))),
    }
}

fn conform(args: &Conform, context: &Context) -> Result<Outcome> {
    let scope = if args.quick { Scope::QUICK } else { Scope::FULL };
    let request = Request {
        library: args.library.clone(),
        device: args.device,
        options: args.option.iter().cloned().collect(),
        scope: Scope { max_log_domain: args.max_log_domain.unwrap_or(scope.max_log_domain), ..scope },
        cases: args.case.clone(),
        timeout: args.timeout_ms.map(Duration::from_millis),
    };
    let worker = || {
        // This path reaches the running executable even after an upgrade has replaced its file.
        let mut command = std::process::Command::new("/proc/self/exe");
        command.arg0("proofrack").arg("conform-worker").env("RUST_LOG", log::max_level().as_str());
        command
    };
    let progress = context.progress();
    let on_trial = |case: &str, trial: &str| {
        log::info!("{case}: {trial}");
        progress.say(format!("{case}: {trial}"));
    };
    match certify(&request, &worker, &on_trial) {
        Ok(report) => Ok(print::outcome(&report, args)),
        Err(proofrack_conform::Error::BadInput(message)) => Err(Error::bad_input(message)),
        Err(proofrack_conform::Error::Unavailable(message)) => Err(Error::no_backend(message)),
    }
}

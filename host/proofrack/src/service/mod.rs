//! `proofrack serve`, and the commands that talk to it.

mod jobs;
mod remote;
mod status;

pub use jobs::{Terms, deliver_or_detach};
pub use remote::Server;

use crate::args::Args;
use crate::exit::{Code, Outcome, Stop};
use proofrack_engine::{Config, Program};
use proofrack_service::{Address, Options, WipingAllocator};
use remote::{Peer, Remote};
use serde_json::json;
use std::io::Write;

#[global_allocator]
static ALLOCATOR: WipingAllocator = WipingAllocator;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep keys resident, and prove the jobs that come over HTTP
    Serve(Serve),
    /// Have a service or a farm prove a witness
    Submit(jobs::Submit),
    /// Wait for a job that was submitted with --detach, and write its proof
    Fetch(jobs::Fetch),
    /// Show a service's backends, keys and queue, or a farm's nodes and queue
    Status(Remote),
    /// Have a service read its config again, and swap the backends that changed
    Reload(Server),
}

#[derive(clap::Args)]
pub struct Serve {
    /// HOST:PORT or unix:PATH [default: the config's, or 127.0.0.1:7616]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,

    /// Also take jobs from the farm on this NATS server [default: the config's, if it has one]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
}

pub fn run(command: &Command, config: Config, program: &Program, global: &Args) -> Result<Outcome, Stop> {
    match command {
        Command::Serve(args) => serve(args, config, program, global),
        Command::Submit(args) => jobs::submit(args, &config, global),
        Command::Fetch(args) => jobs::fetch(args, &config, global),
        Command::Status(remote) => Ok(match remote.peer(&config)? {
            Peer::Service(client) => status::of_service(client.status()?),
            Peer::Farm(client) => status::of_farm(client.status()?),
        }),
        Command::Reload(server) => Ok(status::of_reload(server.client(&config)?.reload()?)),
    }
}

fn serve(args: &Serve, config: Config, program: &Program, global: &Args) -> Result<Outcome, Stop> {
    let nats = remote::farm(&config, args.nats.as_deref());
    let (config_path, listen) = (global.config.clone(), args.listen.clone());
    let options = Options { config_path, listen, nats, read_commit1: crate::filecoin::READ_COMMIT1 };
    proofrack_service::serve(config, program, options, |address| {
        let line = match global.json {
            true => json!({ "listening": address.to_string() }).to_string(),
            false => format!("listening on {address}"),
        };
        // It serves just as well when nobody reads this.
        let _ = writeln!(std::io::stdout(), "{line}");
    })?;
    Ok(Outcome { code: Code::Success, lines: vec!["stopped".into()], json: json!({ "stopped": true }) })
}

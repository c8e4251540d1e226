//! Shell completions and man pages, made from the arguments' own definitions.

use crate::args::Args;
use crate::exit::{Code, Outcome};
use clap::CommandFactory;
use proofrack_engine::Result;
use proofrack_formats::Error;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the script that completes this command's arguments in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command, as `make install` does
    #[command(hide = true)]
    Manual {
        /// Where to write them
        folder: PathBuf,
    },
}

pub fn run(command: &Command) -> Result<Outcome> {
    let (lines, json) = match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::command(), "proofrack", &mut script);
            let script = String::from_utf8_lossy(&script);
            (script.lines().map(String::from).collect(), json!({ "script": script }))
        }
        Command::Manual { folder } => {
            clap_mangen::generate_to(Args::command(), folder)
                .map_err(|cause| Error::io(folder.display(), "cannot be written to", &cause))?;
            (Vec::new(), json!({}))
        }
    };
    Ok(Outcome { code: Code::Success, lines, json })
}

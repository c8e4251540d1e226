//! The command line. Nothing here may change its meaning once released.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Parser, Subcommand};
use log::LevelFilter;
use proofrack_engine::Priority;
use std::path::PathBuf;

const EXIT_CODES: &str = "Exit codes:
  0  success
  1  the proof or the witness is not valid, or a plugin failed `conform`
  2  bad usage, config or files
  3  no backend could do the job, or the host has no room for it";

/// A Groth16 prover whose backends are plugins, and which verifies every proof that it returns
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,

    /// Backends, keys and routes, in TOML [default: the stock backends, fastest first]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub config: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long, global = true, display_order = 101)]
    pub json: bool,

    /// Prove with a Filecoin key that is not the network's, such as one from `setup`
    #[arg(long, global = true, display_order = 104)]
    pub allow_test_keys: bool,

    /// Log more; repeat for debugging detail
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 102)]
    verbose: u8,

    /// Show no progress bar and no warnings
    #[arg(short, long, global = true, conflicts_with = "verbose", display_order = 103)]
    pub quiet: bool,
}

impl Args {
    pub fn log_level(&self) -> LevelFilter {
        match self.verbose {
            _ if self.quiet => LevelFilter::Error,
            0 => LevelFilter::Warn,
            1 => LevelFilter::Info,
            _ => LevelFilter::Debug,
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Prove a witness, and write the proof once it has verified
    Prove(Prove),
    /// Check a proof against its public inputs
    Verify(Verify),
    /// List the backends and their devices, and why any cannot be used
    Backends,
    /// Prove and verify a built-in SHA-256 circuit on each usable backend
    Demo(Demo),
    /// Time backends side by side, verifying every proof
    Bench(crate::bench::Bench),
    /// Make a key for tests and benchmarks. This is not a ceremony
    Setup(crate::setup::Setup),
    /// Change a key's basis once, so that each later proof takes less work
    Prepare(crate::prepare::Prepare),
    #[cfg(feature = "cli")]
    #[command(flatten)]
    Service(crate::service::Command),
    #[command(flatten)]
    Circom(crate::circom::Command),
    /// Filecoin's proofs: PoRep, WindowPoSt, WinningPoSt and SnapDeals
    #[cfg(feature = "cli")]
    #[command(subcommand)]
    Filecoin(crate::filecoin::command::Command),
    #[cfg(feature = "cli")]
    #[command(flatten)]
    Conform(crate::conform::Command),
    #[cfg(feature = "cli")]
    #[command(flatten)]
    Manual(crate::manual::Command),
    #[cfg(not(feature = "cli"))]
    #[command(external_subcommand)]
    Other(Vec<String>),
}

#[derive(clap::Args)]
pub struct Prove {
    /// A .zkey or a bellperson parameter file, or the name of a key in the config
    #[arg(long)]
    pub key: PathBuf,

    /// The circuit (.r1cs). A parameter file needs it; beside a .zkey it lets an error name the failing constraint
    #[arg(long, value_name = "FILE")]
    pub r1cs: Option<PathBuf>,

    /// What `proofrack prepare` made from the key
    #[arg(long, value_name = "FILE")]
    pub prepared: Option<PathBuf>,

    /// The witness: a .wtns, or a JSON list of its values
    #[arg(long, value_name = "FILE")]
    pub witness: PathBuf,

    /// Where to write the proof: snarkjs' JSON if it ends in .json, otherwise bytes (bellperson's 192 on BLS12-381, Ethereum's 256 on BN254)
    #[arg(long, value_name = "FILE")]
    pub proof: PathBuf,

    /// Where to write the public inputs, as JSON
    #[arg(long, value_name = "FILE")]
    pub public: Option<PathBuf>,

    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    pub backend: Option<String>,

    /// The priority that routes match
    #[arg(long, default_value = "normal", value_parser = priority())]
    pub priority: Priority,

    /// Where to write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Verify {
    /// A verifying key (verification_key.json or bellperson's), a proving key, or the name of a key in the config
    #[arg(long)]
    pub key: PathBuf,

    /// The proof, as snarkjs' JSON, as bytes, or inside the JSON of its job
    #[arg(long, value_name = "FILE")]
    pub proof: PathBuf,

    /// The public inputs, as JSON
    #[arg(long, value_name = "FILE")]
    pub public: PathBuf,

    /// Verify even with a key for which anyone can forge proofs, such as one with no phase-2 contribution
    #[arg(long)]
    pub allow_forgeable_key: bool,
}

#[derive(clap::Args)]
pub struct Demo {
    /// Use only this backend
    #[arg(long, value_name = "NAME")]
    pub backend: Option<String>,
}

/// Reads a priority by its name in JSON.
pub fn priority() -> impl TypedValueParser<Value = Priority> {
    PossibleValuesParser::new(["low", "normal", "high", "urgent"])
        .try_map(|name| serde_json::from_value(name.into()))
}

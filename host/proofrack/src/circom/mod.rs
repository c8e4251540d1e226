//! The commands for those who come from circom and snarkjs.

mod calldata;
mod groth16;
mod inspect;
mod memory;

use crate::args::Args;
use crate::exit::{Outcome, Stop};
use proofrack_engine::{Config, Program};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove and verify with snarkjs' arguments and defaults
    #[command(subcommand)]
    Groth16(groth16::Command),
    /// Say what a key, circuit, witness or proof is, and the memory that proving will need
    Inspect(inspect::Inspect),
    /// snarkjs' short name for `groth16 prove`
    #[command(hide = true)]
    G16p(groth16::Prove),
    /// snarkjs' short name for `groth16 verify`
    #[command(hide = true)]
    G16v(groth16::Verify),
}

pub fn run(command: &Command, config: Config, program: &Program, global: &Args) -> Result<Outcome, Stop> {
    use groth16::Command::{Calldata, Prove, Verify};
    match command {
        Command::Groth16(Prove(args)) | Command::G16p(args) => groth16::prove(args, config, program, global),
        Command::Groth16(Verify(args)) | Command::G16v(args) => groth16::verify(args, &config),
        Command::Groth16(Calldata(args)) => calldata::run(args),
        Command::Inspect(args) => inspect::run(args, global),
    }
}

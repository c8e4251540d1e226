//! The commands for those who come from circom and snarkjs.

mod calldata;
mod groth16;
mod inspect;
mod memory;

use crate::Context;
use crate::exit::Outcome;
use proofrack_engine::Result;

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

pub fn run(command: &Command, context: &Context) -> Result<Outcome> {
    use groth16::Command::{Calldata, Prove, Verify};
    match command {
        Command::Groth16(Prove(args)) | Command::G16p(args) => groth16::prove(args, context),
        Command::Groth16(Verify(args)) | Command::G16v(args) => groth16::verify(args, context),
        Command::Groth16(Calldata(args)) => calldata::run(args),
        Command::Inspect(args) => inspect::run(args, context),
    }
}

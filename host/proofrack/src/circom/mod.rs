//! The commands for those who come from circom and snarkjs.

mod calculate;
mod calldata;
mod groth16;
mod inspect;
mod memory;
mod wtns;
mod zkey;

use crate::Context;
use crate::exit::Outcome;
use proofrack_engine::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove and verify with snarkjs' arguments and defaults
    #[command(subcommand)]
    Groth16(groth16::Command),
    /// Work on witnesses with snarkjs' arguments and defaults
    #[command(subcommand)]
    Wtns(wtns::Command),
    /// Export what a verifier needs, with snarkjs' arguments and defaults
    #[command(subcommand)]
    Zkey(zkey::Command),
    /// Say what a key, circuit, witness or proof is, and the memory that proving will need
    Inspect(inspect::Inspect),
    /// snarkjs' short name for `groth16 prove`
    #[command(hide = true)]
    G16p(groth16::Prove),
    /// snarkjs' short name for `groth16 fullprove`
    #[command(hide = true, alias = "g16i")]
    G16f(calculate::FullProve),
    /// snarkjs' short name for `wtns calculate`
    #[command(hide = true)]
    Wc(calculate::Calculate),
    /// snarkjs' short name for `groth16 verify`
    #[command(hide = true)]
    G16v(groth16::Verify),
    /// snarkjs' short name for `wtns check`
    #[command(hide = true)]
    Wchk(wtns::Check),
    /// snarkjs' short name for `zkey export verificationkey`
    #[command(hide = true)]
    Zkev(zkey::VerificationKey),
    /// snarkjs' short name for `zkey export soliditycalldata`
    #[command(hide = true)]
    Zkesc(calldata::Calldata),
}

pub fn run(command: &Command, context: &Context) -> Result<Outcome> {
    use groth16::Command::{Calldata, Fullprove, Prove, Verify};
    use zkey::Command::Export;
    use zkey::Export::{Soliditycalldata, Verificationkey};
    match command {
        Command::Groth16(Prove(args)) | Command::G16p(args) => groth16::prove(args, context),
        Command::Groth16(Fullprove(args)) | Command::G16f(args) => calculate::full_prove(args, context),
        Command::Groth16(Verify(args)) | Command::G16v(args) => groth16::verify(args, context),
        Command::Groth16(Calldata(args))
        | Command::Zkey(Export(Soliditycalldata(args)))
        | Command::Zkesc(args) => calldata::run(args),
        Command::Zkey(Export(Verificationkey(args))) | Command::Zkev(args) => zkey::export_key(args, context),
        Command::Wtns(wtns::Command::Calculate(args)) | Command::Wc(args) => {
            calculate::calculate(args, context)
        }
        Command::Wtns(wtns::Command::Check(args)) | Command::Wchk(args) => wtns::check(args),
        Command::Inspect(args) => inspect::run(args, context),
    }
}

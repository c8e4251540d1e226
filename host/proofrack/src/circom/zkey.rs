//! `proofrack zkey export`: what a verifier needs, under snarkjs' spelling.

use super::calldata::Calldata;
use crate::exit::{Code, Outcome};
use crate::verify::add_warning;
use crate::{Context, outputs};
use proofrack_engine::Result;
use proofrack_formats::{FileKind, Output, VerifyingKeyJson};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Export a verifying key, or a proof as a contract's arguments
    #[command(subcommand)]
    Export(Export),
}

#[derive(clap::Subcommand)]
pub enum Export {
    /// Write a key's verifying key as snarkjs' JSON
    Verificationkey(VerificationKey),
    /// Print a BN254 proof as the arguments of snarkjs' Solidity verifier
    Soliditycalldata(Calldata),
}

#[derive(clap::Args)]
pub struct VerificationKey {
    /// A zkey, a parameter file, a verifying key, or the name of a key in the config
    #[arg(default_value = "circuit_final.zkey")]
    zkey: PathBuf,

    // snarkjs' help says `verification_key.json`, but this is the name that it writes.
    /// Where to write the verifying key
    #[arg(default_value = "circuit_vk.json")]
    output: PathBuf,
}

pub fn export_key(args: &VerificationKey, context: &Context) -> Result<Outcome> {
    let files = context.config.key_files(&args.zkey)?;
    let inputs = files.paths().chain(context.config_files());
    outputs::check_replacing(Some(FileKind::VerifyingKey), [&args.output], inputs)?;
    let key = files.read_verifying_key()?;
    let (exported, forgeable) = (VerifyingKeyJson::of(&key), key.forgeable());
    forgeable.inspect(|reason| log::warn!("{}: {reason}", files.key.display()));
    Output::write_all(&[Output::bytes(&args.output, exported.to_bytes()).replacing(FileKind::VerifyingKey)])?;
    let mut outcome = Outcome {
        code: Code::Success,
        lines: vec![format!("EXPORT VERIFICATION KEY FINISHED: {}", args.output.display())],
        json: json!({ "verifying_key": exported }),
    };
    add_warning(&mut outcome, forgeable);
    Ok(outcome)
}

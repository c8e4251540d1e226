//! `proofrack groth16`: `prove` and `verify` under snarkjs' spelling.

use super::calculate::FullProve;
use super::calldata::Calldata;
use crate::Context;
use crate::args;
use crate::exit::{Code, Outcome};
use proofrack_engine::Result;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove a witness, and write the proof and the public inputs as JSON once the proof has verified
    Prove(Prove),
    /// Compute the witness from an input, and then do as `prove` does
    Fullprove(FullProve),
    /// Check a proof against its public inputs
    Verify(Verify),
    /// Print a BN254 proof as the arguments of snarkjs' Solidity verifier
    Calldata(Calldata),
}

#[derive(clap::Args)]
pub struct Prove {
    /// The proving key, or the name of a key in the config
    #[arg(default_value = "circuit_final.zkey")]
    zkey: PathBuf,

    /// The witness
    #[arg(default_value = "witness.wtns")]
    wtns: PathBuf,

    /// Where to write the proof
    #[arg(default_value = "proof.json")]
    proof: PathBuf,

    /// Where to write the public inputs
    #[arg(default_value = "public.json")]
    public: PathBuf,

    #[command(flatten)]
    options: ProveOptions,
}

/// What `prove` and `fullprove` take beyond snarkjs' arguments.
#[derive(clap::Args)]
pub struct ProveOptions {
    /// The circuit (.r1cs), so that an error can name the constraint that the witness fails
    #[arg(long, value_name = "FILE")]
    r1cs: Option<PathBuf>,

    /// What `proofrack prepare` made from the key
    #[arg(long, value_name = "FILE")]
    prepared: Option<PathBuf>,

    /// Use this backend, and do not fall back
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
}

#[derive(clap::Args)]
pub struct Verify {
    /// The verifying key, a proving key, or the name of a key in the config
    #[arg(default_value = "verification_key.json")]
    vk: PathBuf,

    /// The public inputs
    #[arg(default_value = "public.json")]
    public: PathBuf,

    /// The proof
    #[arg(default_value = "proof.json")]
    proof: PathBuf,

    /// Verify even with a key for which anyone can forge proofs, such as one with no phase-2 contribution
    #[arg(long)]
    allow_forgeable_key: bool,
}

impl ProveOptions {
    pub fn job(&self, key: &Path, witness: &Path, proof: &Path, public: &Path) -> args::Prove {
        args::Prove {
            key: key.into(),
            r1cs: self.r1cs.clone(),
            prepared: self.prepared.clone(),
            witness: witness.into(),
            proof: proof.into(),
            public: Some(public.into()),
            backend: self.backend.clone(),
            priority: Default::default(),
            trace: None,
        }
    }
}

pub fn prove(args: &Prove, context: &Context) -> Result<Outcome> {
    crate::prove::run(&args.options.job(&args.zkey, &args.wtns, &args.proof, &args.public), true, context)
}

pub fn verify(args: &Verify, context: &Context) -> Result<Outcome> {
    let args = args::Verify {
        key: args.vk.clone(),
        proof: args.proof.clone(),
        public: args.public.clone(),
        allow_forgeable_key: args.allow_forgeable_key,
    };
    let mut outcome = crate::verify::run(&args, context)?;
    // Scripts search the output for the words that snarkjs prints.
    outcome.lines = match outcome.code {
        Code::Success => vec!["OK!".into()],
        _ => vec![format!("Invalid proof: {}", outcome.json["reason"].as_str().unwrap_or_default())],
    };
    Ok(outcome)
}

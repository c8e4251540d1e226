//! `proofrack wtns`: witnesses, under snarkjs' spelling.

use crate::exit::{Code, Outcome};
use proofrack_engine::Result;
use proofrack_formats::{R1cs, Source, WitnessFile, WitnessShape};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compute a witness from a circuit's input
    Calculate(super::calculate::Calculate),
    /// Check a witness against every constraint of its circuit
    Check(Check),
}

#[derive(clap::Args)]
pub struct Check {
    /// The circuit
    #[arg(default_value = "circuit.r1cs")]
    r1cs: PathBuf,

    /// The witness
    #[arg(default_value = "witness.wtns")]
    wtns: PathBuf,
}

pub fn check(args: &Check) -> Result<Outcome> {
    let circuit = R1cs::open(Source::open(&args.r1cs)?)?;
    let shape = WitnessShape {
        key: circuit.source().name().into(),
        curve: circuit.curve(),
        wires: Some(circuit.wires()),
    };
    let witness = WitnessFile::open(Source::open(&args.wtns)?, Some(shape))?.read()?;
    // Scripts search the output for the words that snarkjs prints.
    Ok(match circuit.first_unsatisfied(&witness)? {
        None => Outcome {
            code: Code::Success,
            lines: vec!["WITNESS IS CORRECT".into(), "WITNESS CHECKING FINISHED SUCCESSFULLY".into()],
            json: json!({ "valid": true }),
        },
        Some(constraint) => Outcome {
            code: Code::Invalid,
            lines: vec![
                format!("aborting checking process at constraint {constraint}"),
                "WITNESS IS NOT CORRECT".into(),
                "WITNESS CHECKING FINISHED UNSUCCESSFULLY".into(),
            ],
            json: json!({ "valid": false, "constraint": constraint }),
        },
    })
}

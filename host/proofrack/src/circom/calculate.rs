//! `proofrack wtns calculate` and `proofrack groth16 fullprove`: the commands that start from a circuit's input.

use crate::exit::{Code, Outcome};
use crate::phases::ms;
use crate::{Context, outputs, prove};
use proofrack_circuits::write_wtns_on;
use proofrack_engine::Result;
use proofrack_formats::{self as formats, FileKind, Output, Witness, read_circuit_input};
use proofrack_plugin_api::{PackedWitness, now_ns};
use proofrack_prover::{Calculator, Input, Run, circom_error};
use serde_json::json;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Calculate {
    /// circom's .wasm, or a graph from circom-witnesscalc
    #[arg(default_value = "circuit.wasm")]
    wasm: PathBuf,

    /// The circuit's input
    #[arg(default_value = "input.json")]
    input: PathBuf,

    /// Where to write the witness
    #[arg(default_value = "witness.wtns")]
    wtns: PathBuf,
}

#[derive(clap::Args)]
pub struct FullProve {
    /// The circuit's input
    #[arg(default_value = "input.json")]
    input: PathBuf,

    /// circom's .wasm, or a graph from circom-witnesscalc
    #[arg(default_value = "circuit.wasm")]
    wasm: PathBuf,

    /// The proving key, or the name of a key in the config
    #[arg(default_value = "circuit_final.zkey")]
    zkey: PathBuf,

    /// Where to write the proof
    #[arg(default_value = "proof.json")]
    proof: PathBuf,

    /// Where to write the public inputs
    #[arg(default_value = "public.json")]
    public: PathBuf,

    #[command(flatten)]
    options: super::groth16::ProveOptions,
}

pub fn calculate(args: &Calculate, context: &Context) -> Result<Outcome> {
    let start_ns = now_ns();
    let inputs = [&args.wasm, &args.input].into_iter().chain(context.config_files());
    outputs::check_replacing(Some(FileKind::Witness), [&args.wtns], inputs)?;
    let (calculator, input) = open(&args.wasm, &args.input, context, |_| Ok(()))?;
    let witness = run(&calculator, &input, context.args.quiet)?;
    let (mut file, name) = (Vec::new(), args.wtns.display());
    write_wtns_on(calculator.curve(), witness.view(), &mut file)
        .map_err(|cause| formats::Error::no_room(&name, "the witness", cause))?;
    Output::write_all(&[Output::bytes(&args.wtns, file).replacing(FileKind::Witness)])?;
    let (wires, total_ms) = (calculator.wires(), ms(now_ns() - start_ns));
    Ok(Outcome {
        code: Code::Success,
        lines: vec![format!("computed {wires} wires in {total_ms:.0} ms: {name}")],
        json: json!({ "curve": calculator.curve(), "wires": wires, "total_ms": total_ms }),
    })
}

pub fn full_prove(args: &FullProve, context: &Context) -> Result<Outcome> {
    let job = args.options.job(&args.zkey, &args.input, &args.proof, &args.public);
    let quiet = context.args.quiet;
    prove::run_with(&job, true, context, &[&args.wasm], |key| {
        let (calculator, input) = open(&args.wasm, &args.input, context, |it| key.check_calculator(it))?;
        Ok(move || {
            Ok(Witness::copy_of("the witness", calculator.curve(), run(&calculator, &input, quiet)?.view())?)
        })
    })
}

/// An input for another circuit would give a less helpful error than `check` does.
fn open(
    wasm: &Path,
    input: &Path,
    context: &Context,
    check: impl FnOnce(&Calculator) -> Result<()>,
) -> Result<(Calculator, Input)> {
    let calculator = context.config.open_calculator(wasm)?;
    check(&calculator)?;
    let json = read_circuit_input(input)?;
    let input = calculator.read_input(&input.display().to_string(), json.as_bytes()).map_err(circom_error)?;
    Ok((calculator, input))
}

/// What the circuit logs goes to standard error, where it cannot mix with an output or steer the terminal.
fn run(calculator: &Calculator, input: &Input, quiet: bool) -> Result<PackedWitness> {
    let print = |line: &str| drop(writeln!(io::stderr(), "{}", line.replace(char::is_control, " ")));
    let run = Run { log: if quiet { None } else { Some(&print) }, ..Run::default() };
    calculator.calculate(input, run).map_err(circom_error)
}

//! `proofrack setup`.

use crate::args::Args;
use crate::exit::{Code, Outcome, Stop};
use crate::outputs;
use crate::phases::ms;
use crate::terminal::Progress;
use proofrack_circuits::{R1csView, SetupError, Trapdoor, write_test_key, write_test_zkey};
use proofrack_engine::Engine;
use proofrack_formats::{CurveKind, Output, R1cs, Source};
use proofrack_plugin_api::{Error, FixedBase, now_ns};
use serde_json::json;
use std::path::{Path, PathBuf};

const NO_CEREMONY: &str =
    "this is not a ceremony: whoever ran it could forge proofs, so use the key only for tests and benchmarks";

#[derive(clap::Args)]
pub struct Setup {
    /// The circuit (.r1cs)
    #[arg(long, value_name = "FILE")]
    r1cs: PathBuf,

    /// Where to write the key, which must not exist yet: a zkey if it ends in .zkey or the circuit is on
    /// BN254, otherwise a bellperson parameter file
    #[arg(long, value_name = "FILE")]
    key: PathBuf,

    /// Multiply on this backend [default: the first that can]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
}

pub fn run(args: &Setup, engine: &Engine, global: &Args) -> Result<Outcome, Stop> {
    let (start_ns, progress, key) = (now_ns(), Progress::new(global.quiet), args.key.display());
    let r1cs = R1cs::open(Source::open(&args.r1cs)?)?;
    outputs::check([&args.key], [])?;
    if args.key.exists() {
        return Err(Stop::bad_input(format_args!(
            "{key}: it exists, and a key cannot be made again: move it away first"
        )));
    }
    progress.say("reading the circuit");
    let whole = std::thread::scope(|scope| {
        scope.spawn(|| drop(engine.multiplier(r1cs.curve(), args.backend.as_deref())));
        r1cs.read_whole()
    })?;
    let circuit = R1csView {
        curve: r1cs.curve(),
        inputs: r1cs.inputs(),
        wires: r1cs.wires(),
        constraints: r1cs.constraints(),
        coefficients: whole.coefficients(),
        matrices: whole.matrices(),
    };
    let name = r1cs.source().name();
    let backend = write_key((name, circuit), &args.key, engine, args.backend.as_deref(), &progress)?;
    let (total_ms, constraints) = (ms(now_ns() - start_ns), circuit.constraints);
    Ok(Outcome {
        code: Code::Success,
        lines: vec![
            format!("made {key} for {constraints} constraints on {backend} in {total_ms:.0} ms"),
            NO_CEREMONY.into(),
        ],
        json: json!({ "backend": backend, "constraints": constraints, "total_ms": total_ms, "warning": NO_CEREMONY }),
    })
}

/// Makes a key from secrets that are then forgotten, and returns the backend that multiplied.
pub fn write_key<'a>(
    (name, circuit): (&str, R1csView<'_>),
    path: &Path,
    engine: &'a Engine,
    backend: Option<&str>,
    progress: &Progress,
) -> Result<&'a str, Stop> {
    let (backend, mut multiplier) = engine.multiplier(circuit.curve, backend)?;
    let as_zkey = circuit.curve != CurveKind::Bls12_381 || path.extension().is_some_and(|end| end == "zkey");
    let mut points = 0;
    let multiply = |task: FixedBase<'_>| {
        progress.say(format!("{backend}: making the key, {points} points so far"));
        points += task.scalars.len();
        multiplier.multiply(task).map_err(|fault| Error::failed(fault.message))
    };
    Output::stream(path, |file| {
        let written = match as_zkey {
            true => write_test_zkey(circuit, &Trapdoor::random(), file, multiply),
            false => write_test_key(circuit, &Trapdoor::random(), file, multiply),
        };
        written.map_err(|error| match error {
            SetupError::Multiply(_) => Stop::no_backend(format_args!("backend {backend}: {error}")),
            SetupError::Write(_) => Stop::bad_input(format_args!("{}: {error}", path.display())),
            _ => Stop::bad_input(format_args!("{name}: {error}")),
        })
    })?;
    Ok(backend)
}

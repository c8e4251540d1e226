//! `proofrack prove`.

use crate::args::{Args, Prove};
use crate::exit::{Code, Outcome, Stop};
use crate::phases::{self, ms};
use crate::terminal::Progress;
use crate::{outputs, trace};
use proofrack_engine::{Engine, JobOptions, Proved, Span};
use proofrack_formats::{Output, ProofJson, Source, Wtns, public_inputs_json};
use proofrack_plugin_api::now_ns;
use serde_json::json;
use std::num::NonZero;

pub fn run(args: &Prove, engine: &Engine, global: &Args) -> Result<Outcome, Stop> {
    let as_json = outputs::is_json(&args.proof);
    run_in_form(args, as_json, engine, global)
}

/// Writes the proof as snarkjs' JSON or as bytes, whatever its file's name.
pub fn run_in_form(args: &Prove, as_json: bool, engine: &Engine, global: &Args) -> Result<Outcome, Stop> {
    let (start_ns, progress) = (now_ns(), Progress::new(global.quiet));
    let mut files = engine.config().key_files(&args.key);
    files.r1cs = args.r1cs.clone().or(files.r1cs);
    let (key, wtns) = (files.open()?, Wtns::open(Source::open(&args.witness)?)?);
    let inputs = files.paths().chain([&args.witness]).chain(&global.config);
    outputs::check([&args.proof].into_iter().chain(&args.public).chain(&args.trace), inputs)?;

    let stage = |backend: &str, stage| progress.stage(backend, stage);
    let options = JobOptions {
        priority: args.priority.into(),
        backend: args.backend.as_deref(),
        progress: Some(&stage),
    };
    progress.say("reading the circuit and the witness");
    let shape = key.shape().clone();
    let (mut spans, mut proved) = std::thread::scope(|scope| {
        scope.spawn(|| engine.warm_up(&shape, options));
        let (key, witness) = rayon::join(|| key.read(NonZero::new(1)), || wtns.read());
        Ok::<_, Stop>((vec![Span::since("read files", start_ns)], engine.prove(&key?, &witness?, options)?))
    })?;
    spans.append(&mut proved.spans);
    write(args, as_json, &proved, &spans)?;
    drop(progress);
    phases::table(&spans).iter().for_each(|line| log::info!("{line}"));
    Ok(outcome(args, &proved, &spans, start_ns))
}

fn write(args: &Prove, as_json: bool, proved: &Proved, spans: &[Span]) -> proofrack_formats::Result<()> {
    let proof = match as_json {
        true => Output::json(&args.proof, &ProofJson::of(&proved.proof)),
        false => Output::bytes(&args.proof, proved.proof.to_bytes()),
    };
    let public =
        args.public.iter().map(|path| Output::json(path, &public_inputs_json(&proved.public_inputs)));
    let trace = args.trace.iter().map(|path| trace::output(path, &[(proved.backend.clone(), spans.into())]));
    // The proof comes last, so that whoever waits for it finds the public inputs there too.
    Output::write_all(&public.chain(trace).chain([proof]).collect::<Vec<_>>())
}

fn outcome(args: &Prove, proved: &Proved, spans: &[Span], start_ns: u64) -> Outcome {
    let (backend, total_ms) = (&proved.backend, ms(now_ns() - start_ns));
    let passed_over =
        proved.attempts.iter().map(|attempt| format!("passed over {}: {}", attempt.backend, attempt.fault));
    let summary = format!("proved by {backend} and verified in {total_ms:.0} ms: {}", args.proof.display());
    let json = json!({
        "backend": backend,
        "attempts": proved.attempts,
        "proof": ProofJson::of(&proved.proof),
        "public_inputs": public_inputs_json(&proved.public_inputs),
        "total_ms": total_ms,
        "phases": phases::to_json(spans, start_ns),
    });
    Outcome { code: Code::Success, lines: passed_over.chain([summary]).collect(), json }
}

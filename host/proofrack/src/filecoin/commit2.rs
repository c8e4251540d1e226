//! `proofrack filecoin commit2`.

use super::{Commit2, read_input};
use crate::args::Args;
use crate::exit::{Code, Outcome, Stop};
use crate::phases::{self, ms};
use crate::terminal::Progress;
use crate::{outputs, trace};
use proofrack_engine::{Config, Failure, Program, Proved, Rack};
use proofrack_filecoin::Commit1;
use proofrack_formats::Output;
use proofrack_plugin_api::now_ns;
use proofrack_prover::{Options, Partitions, Pipeline, Step};
use proofrack_service::ReadCommit1;
use serde_json::json;
use std::num::NonZero;

pub const READ_COMMIT1: Option<ReadCommit1> = Some(|text| Ok(Box::new(Commit1::parse("the request", text)?)));

pub fn commit2(args: &Commit2, config: Config, program: &Program, global: &Args) -> Result<Outcome, Stop> {
    let start_ns = now_ns();
    outputs::check_sector(&args.proof, None)?;
    let commit = Commit1::parse(&args.input.display().to_string(), &read_input(&args.input)?)?;
    let (files, count) = (commit.key_files(&config)?, commit.count());
    let inputs = files.paths().chain([&args.input]).chain(&global.config);
    outputs::check([&args.proof].into_iter().chain(&args.trace), inputs)?;
    let pipeline = Pipeline::new(config.synthesis())?;
    let key = pipeline.open_key(&files, NonZero::new(count as u64))?;
    let rack = Rack::without_keys(config, program).map_err(Failure::from)?;

    let line = |k| Progress::new(global.quiet).labelled(format!("partition {k} of {count}: "));
    let lines: Vec<_> = (1..=count).map(line).collect();
    let show = |index: usize, step: Step<'_>| match step {
        Step::Recording => lines[index].announce("recording the circuit"),
        Step::Synthesizing => lines[index].announce("computing the witness"),
        Step::Backend(backend, stage) => lines[index].stage(backend, stage),
        Step::Proved => lines[index].announce("proved and verified"),
    };
    let (priority, backend) = (args.priority.into(), args.backend.as_deref());
    let parts = commit.prove(
        &pipeline,
        &rack,
        &key,
        Options { priority, backend, on_step: Some(&show), ..Options::default() },
    )?;
    drop(lines);

    let timeline = |(k, part): (usize, &Proved)| (format!("partition {k}"), part.spans.clone());
    let trace =
        args.trace.iter().map(|path| trace::output(path, &Vec::from_iter((1..).zip(&parts).map(timeline))));
    let proof = Output::bytes(&args.proof, parts.iter().flat_map(|part| part.proof.to_bytes()).collect());
    Output::write_all(&trace.chain([proof]).collect::<Vec<_>>())?;
    Ok(outcome(args, &commit, &parts, start_ns))
}

fn outcome(args: &Commit2, commit: &Commit1, parts: &[Proved], start_ns: u64) -> Outcome {
    let (proof_type, total_ms) = (commit.proof_type().to_string(), ms(now_ns() - start_ns));
    let (mut lines, mut backends) = (Vec::new(), Vec::new());
    for part in parts {
        lines.extend(
            part.attempts.iter().map(|attempt| format!("passed over {}: {}", attempt.backend, attempt.fault)),
        );
        backends.push(part.backend.as_str());
    }
    lines.dedup();
    backends.sort_unstable();
    backends.dedup();
    let (backends, proof) = (backends.join(" and "), args.proof.display());
    lines.push(format!("{proof_type} proved by {backends} and verified in {total_ms:.0} ms: {proof}"));
    let partition = |part: &Proved| json!({ "backend": part.backend, "attempts": part.attempts, "phases": phases::to_json(&part.spans, start_ns) });
    let partitions: Vec<_> = parts.iter().map(partition).collect();
    Outcome {
        code: Code::Success,
        lines,
        json: json!({ "proof_type": proof_type, "partitions": partitions, "total_ms": total_ms }),
    }
}

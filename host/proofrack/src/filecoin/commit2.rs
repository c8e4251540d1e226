//! `proofrack filecoin commit2`, and a sector's way into the service.

use super::command::{Commit2, read_input};
use crate::exit::{Code, Outcome, passed_over};
use crate::phases::{self, ms};
use crate::{Context, outputs, trace};
use proofrack_engine::{Error, Event, Proved, Request, Result};
use proofrack_filecoin::{Commit1, ProofType, Sector};
use proofrack_formats::{Output, decode_text};
use proofrack_plugin_api::now_ns;
use proofrack_prover::{StandardCircuit, WitnessSource};
use proofrack_service::ReadCommit1;
use serde_json::json;
use std::path::Path;

pub const READ_COMMIT1: Option<ReadCommit1> = Some(|prover, body| {
    let text = decode_text(body).ok_or_else(|| Error::bad_input("the body must be JSON, in UTF-8"))?;
    Ok(Box::new(Sector::new(Commit1::parse("the request", &text)?, prover, false)?))
});

/// The name of the key for the output of commit phase 1 in a file.
pub fn key_name(path: &Path, text: &str) -> Result<String> {
    Ok(Commit1::parse(&path.display().to_string(), text)?.proof_type().key_name())
}

pub fn commit2(args: &Commit2, context: &Context) -> Result<Outcome> {
    let start_ns = now_ns();
    outputs::check_sector(&args.proof, None)?;
    let commit = Commit1::parse(&args.input.display().to_string(), &read_input(&args.input)?)?;
    let (proof_type, count) = (commit.proof_type(), commit.circuits().len());
    let prover = context.prover()?;
    let mut sector = Sector::new(commit, &prover, true)?;
    let inputs = sector.key().files().paths().chain([&args.input]).chain(&context.args.config);
    outputs::check([&args.proof].into_iter().chain(&args.trace), inputs)?;

    let lines = Vec::from_iter(
        (1..=count).map(|k| context.progress().labelled(format!("partition {k} of {count}: "))),
    );
    let on_event = |part: usize, event: Event<'_>| lines[part].show_event(event);
    let request = Request {
        priority: args.priority,
        backend: args.backend.as_deref(),
        on_event: Some(&on_event),
        ..Request::default()
    };
    let parts = prover.prove(&mut sector, request)?;
    drop(lines);

    let timeline = |(k, part): (usize, &Proved)| (format!("partition {k}"), part.spans.clone());
    let trace =
        args.trace.iter().map(|path| trace::output(path, &Vec::from_iter((1..).zip(&parts).map(timeline))));
    let proof = Output::bytes(&args.proof, parts.iter().flat_map(|part| part.proof.to_bytes()).collect());
    Output::write_all(&trace.chain([proof]).collect::<Vec<_>>())?;
    Ok(outcome(args, proof_type, &parts, start_ns))
}

fn outcome(args: &Commit2, proof_type: ProofType, parts: &[Proved], start_ns: u64) -> Outcome {
    let (proof_type, total_ms) = (proof_type.to_string(), ms(now_ns() - start_ns));
    let mut lines: Vec<_> = parts.iter().flat_map(|part| &part.attempts).map(passed_over).collect();
    let mut backends: Vec<_> = parts.iter().map(|part| part.backend.as_str()).collect();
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

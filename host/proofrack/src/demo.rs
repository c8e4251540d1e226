//! `proofrack demo`.

use crate::Context;
use crate::args::Demo;
use crate::backends::origin;
use crate::exit::{Code, Outcome};
use crate::phases::{self, ms};
use crate::scratch::ScratchFile;
use proofrack_circuits::{SetupError, Trapdoor, Workload, write_r1cs, write_test_key};
use proofrack_cpu_backend::CpuBackend;
use proofrack_engine::{BackendReport, Error, Event, Fault, Request, Result, Span};
use proofrack_formats::Witness;
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_plugin_api::now_ns;
use proofrack_prover::{Key, KeyFiles, Prover};
use serde_json::{Value, json};
use std::fmt::Display;
use std::num::NonZero;
use std::sync::Arc;

/// One SHA-256 compression.
const WORKLOAD: &str = "sha256:15";

pub fn run(args: &Demo, context: &Context) -> Result<Outcome> {
    let (prover, progress) = (context.prover()?, context.progress());
    let engine = prover.engine();
    progress.say("looking for backends");
    let names: Vec<&str> =
        args.backend.as_deref().map_or_else(|| engine.backends().collect(), |name| vec![name]);
    let reports = names.iter().map(|name| engine.inspect(name));
    let reports: Vec<_> = reports.collect::<Result<_, _>>()?;

    progress.say("making a throwaway key");
    let files = [ScratchFile::new()?, ScratchFile::new()?];
    let (key, witness) = make_job(&prover, &files)?;
    let constraints = key.shape().constraints;
    let mut lines = vec![format!("SHA-256, {constraints} constraints, on a throwaway key")];
    let (mut results, mut proofs) = (Vec::new(), 0);
    for report in &reports {
        let on_event = |_, event: Event<'_>| progress.show_event(event);
        let request =
            Request { backend: Some(&report.name), on_event: Some(&on_event), ..Request::default() };
        let start_ns = now_ns();
        let (text, result) = match &report.problem {
            Some(fault) => not_proved("skipped", report, fault),
            None => match prover.prove_witness(&key, &witness, request) {
                Ok(proved) => {
                    proofs += 1;
                    describe_proof(report, &proved.spans, start_ns)
                }
                Err(mut error) => not_proved("failed", report, &error.attempts.pop().ok_or(error)?.fault),
            },
        };
        lines.extend([String::new()].into_iter().chain(text));
        results.push(result);
    }
    let usable = reports.iter().filter(|report| report.problem.is_none()).count();
    let code = if proofs > 0 && proofs == usable { Code::Success } else { Code::NoBackend };
    Ok(Outcome { code, lines, json: json!({ "constraints": constraints, "results": results }) })
}

/// What one backend did, for people and for scripts.
type Entry = (Vec<String>, Value);

fn describe_proof(report: &BackendReport, spans: &[Span], start_ns: u64) -> Entry {
    let (name, total_ms) = (&report.name, ms(now_ns() - start_ns));
    let origin = origin(report).unwrap_or_default();
    let mut lines = vec![format!("{name} ({origin}): proved and verified in {total_ms:.0} ms")];
    lines.extend(phases::table(spans));
    let phases = phases::to_json(spans, start_ns);
    (lines, json!({ "backend": name, "status": "proved", "total_ms": total_ms, "phases": phases }))
}

fn not_proved(status: &str, report: &BackendReport, fault: &Fault) -> Entry {
    let result =
        json!({ "backend": report.name, "status": status, "cause": fault.cause, "message": fault.message });
    (vec![format!("{}: {status}: {fault}", report.name)], result)
}

/// Goes through files, as any other job does. They must outlive the key.
fn make_job(prover: &Prover, files: &[ScratchFile; 2]) -> Result<(Arc<Key>, Witness)> {
    let ([key, r1cs], workload) = (files, WORKLOAD.parse::<Workload>().expect("it names a workload"));
    let failed = |cause: &dyn Display| format!("cannot make the demo's files: {cause}");
    let cpu = Plugin::linked::<CpuBackend>().open(&Settings::default());
    let (circuit, cpu) = (workload.r1cs(), cpu.map_err(|cause| Error::no_backend(failed(&cause)))?);
    write_test_key(circuit.view(), &Trapdoor::random(), key.file(), |task| {
        cpu.fixed_base(task, &Call::default())
    })
    .map_err(|cause| match cause {
        SetupError::Multiply(_) => Error::no_backend(failed(&cause)),
        _ => Error::bad_input(failed(&cause)),
    })?;
    write_r1cs(circuit.view(), r1cs.file()).map_err(|cause| Error::bad_input(failed(&cause)))?;
    let files = KeyFiles { key: key.path(), r1cs: Some(r1cs.path()), ..KeyFiles::default() };
    let key = prover.open_key(files, NonZero::new(1))?;
    prover.load(&key)?;
    Ok((key, Witness::copy_of("the demo's witness", workload.curve(), workload.witness().view())?))
}

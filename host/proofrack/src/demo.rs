//! `proofrack demo`.

use crate::Context;
use crate::args::Demo;
use crate::backends::origin;
use crate::exit::{Code, Outcome};
use crate::phases::{self, ms};
use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_wtns};
use proofrack_cpu_backend::CpuBackend;
use proofrack_engine::{BackendReport, Error, Event, Fault, Request, Result, Span};
use proofrack_formats::{Source, Witness, Wtns};
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_plugin_api::now_ns;
use proofrack_prover::{Key, KeyFiles, Prover};
use serde_json::{Value, json};
use std::fs::File;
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
    let (key, witness) = make_job(&prover)
        .map_err(|cause| Error::bad_input(format_args!("cannot make the demo's files: {cause}")))?;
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

/// Goes through files, as any other job does. They are deleted at once, and stay readable while open.
fn make_job(prover: &Prover) -> Result<(Arc<Key>, Witness), Box<dyn std::error::Error>> {
    let (workload, folder): (Workload, _) = (WORKLOAD.parse()?, tempfile::tempdir()?);
    let [key, r1cs, wtns] = ["demo.params", "demo.r1cs", "demo.wtns"].map(|name| folder.path().join(name));
    let (circuit, cpu) = (workload.r1cs(), Plugin::linked::<CpuBackend>().open(&Settings::default())?);
    write_test_key(circuit.view(), &Trapdoor::random(), &File::create(&key)?, |task| {
        cpu.fixed_base(task, &Call::default())
    })?;
    write_r1cs(circuit.view(), File::create(&r1cs)?)?;
    write_wtns(workload.witness().view(), File::create(&wtns)?)?;
    let files = KeyFiles { key, r1cs: Some(r1cs), ..KeyFiles::default() };
    let key = prover.open_key(files, NonZero::new(1))?;
    prover.load(&key)?;
    Ok((key, Wtns::open(Source::open(&wtns)?)?.read()?))
}

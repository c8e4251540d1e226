//! `proofrack demo`.

use crate::args::{Args, Demo};
use crate::backends::origin;
use crate::exit::{Code, Outcome, Stop};
use crate::phases::{self, ms};
use crate::terminal::Progress;
use proofrack_circuits::{Trapdoor, Workload, write_r1cs, write_test_key, write_wtns};
use proofrack_cpu_backend::CpuBackend;
use proofrack_engine::{Attempt, BackendReport, Engine, Failure, JobOptions, Key, KeyFiles};
use proofrack_formats::{Source, Witness, Wtns};
use proofrack_loader::{Call, Plugin, Settings};
use proofrack_plugin_api::now_ns;
use serde_json::{Value, json};
use std::error::Error;
use std::fs::File;
use std::num::NonZero;

/// One SHA-256 compression.
const WORKLOAD: &str = "sha256:15";

pub fn run(args: &Demo, engine: &Engine, global: &Args) -> Result<Outcome, Stop> {
    let progress = Progress::new(global.quiet);
    progress.say("looking for backends");
    let names: Vec<&str> =
        args.backend.as_deref().map_or_else(|| engine.backends().collect(), |name| vec![name]);
    let reports = names.iter().map(|name| engine.inspect(name).map_err(Stop::bad_input));
    let reports: Vec<_> = reports.collect::<Result<_, _>>()?;

    progress.say("making a throwaway key");
    let (key, witness) =
        make_job().map_err(|cause| Stop::bad_input(format_args!("cannot make the demo's files: {cause}")))?;
    let constraints = key.shape().constraints;
    let mut lines = vec![format!("SHA-256, {constraints} constraints, on a throwaway key")];
    let (mut results, mut proofs) = (Vec::new(), 0);
    for report in &reports {
        let stage = |backend: &str, stage| progress.stage(backend, stage);
        let options =
            JobOptions { backend: Some(&report.name), progress: Some(&stage), ..JobOptions::default() };
        let (text, result) = match &report.problem {
            Some(fault) => not_proved("skipped", &Attempt::new(&report.name, fault.clone())),
            None => try_backend(engine, &key, &witness, options, report)?
                .inspect(|_| proofs += 1)
                .unwrap_or_else(|attempt| not_proved("failed", &attempt)),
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

fn try_backend(
    engine: &Engine,
    key: &Key,
    witness: &Witness,
    options: JobOptions<'_>,
    report: &BackendReport,
) -> Result<Result<Entry, Attempt>, Stop> {
    let start_ns = now_ns();
    let proved = match engine.prove(key, witness, options) {
        Ok(proved) => proved,
        Err(Failure { error, mut attempts }) => {
            return attempts.pop().map(Err).ok_or_else(|| Failure { error, attempts }.into());
        }
    };
    let (name, origin, total_ms) =
        (&report.name, origin(report).unwrap_or_default(), ms(now_ns() - start_ns));
    let mut lines = vec![format!("{name} ({origin}): proved and verified in {total_ms:.0} ms")];
    lines.extend(phases::table(&proved.spans));
    let phases = phases::to_json(&proved.spans, start_ns);
    Ok(Ok((lines, json!({ "backend": name, "status": "proved", "total_ms": total_ms, "phases": phases }))))
}

fn not_proved(status: &str, attempt: &Attempt) -> Entry {
    let mut result = json!(attempt);
    result["status"] = status.into();
    (vec![format!("{}: {status}: {}", attempt.backend, attempt.fault)], result)
}

/// Goes through files, as any other job does. They are deleted at once, and stay readable while open.
fn make_job() -> Result<(Key, Witness), Box<dyn Error>> {
    let (workload, folder): (Workload, _) = (WORKLOAD.parse()?, tempfile::tempdir()?);
    let [key, r1cs, wtns] = ["demo.params", "demo.r1cs", "demo.wtns"].map(|name| folder.path().join(name));
    let (circuit, cpu) = (workload.r1cs(), Plugin::linked::<CpuBackend>().open(&Settings::default())?);
    write_test_key(circuit.view(), &Trapdoor::random(), &File::create(&key)?, |task| {
        cpu.fixed_base(task, &Call::default())
    })?;
    write_r1cs(circuit.view(), File::create(&r1cs)?)?;
    write_wtns(workload.witness().view(), File::create(&wtns)?)?;
    let files = KeyFiles { key, r1cs: Some(r1cs), ..KeyFiles::default() };
    Ok((files.open()?.read(NonZero::new(1))?, Wtns::open(Source::open(&wtns)?)?.read()?))
}

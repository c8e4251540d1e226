//! The plugin's speed beside the CPU backend's. No time is too slow, but each proof must be right.

use super::{TestVector, VectorSpec};
use crate::Speed;
use crate::case_run::{CaseError, CaseResult, CaseRun};
use crate::oracle::{Basis, Instance, seeded};
use ff::Field;
use proofrack_groth16::on_curve;
use proofrack_loader::{Call, LoadedKey, Settings};
use proofrack_plugin_api::curve::Curve;
use std::time::{Duration, Instant};

const MAX_RUNS: usize = 5;

/// No further run starts once a backend has had this long.
const TIME_BUDGET: Duration = Duration::from_secs(1);

pub(super) fn compare_with_cpu(run: &CaseRun<'_>) -> CaseResult {
    let cpu = run.tested.cpu.as_ref().ok_or(CaseError::Skipped)?;
    run.begin_trial("making the key");
    let vector = on_curve!(run.curve, C => dense::<C>(run));
    run.begin_trial(&vector.name);
    let plugin_ms = match run.tested.backend.load_key(vector.key.source(None), &Call::default()) {
        Ok(key) => median_ms(run, &key, &vector)?,
        Err(error) => return run.record_refusal("load_key", &error).and(Err(CaseError::Unsupported)),
    };
    run.begin_trial(format_args!("{}, on the CPU backend", vector.name));
    let cpu = cpu.open(&Settings::default()).map_err(|error| run.failed_call("open", &error))?;
    let cpu_ms = median_ms(run, &run.load_into(&cpu, vector.key.source(None))?, &vector)?;
    run.speed.get_or_init(|| Speed { log_domain: run.scope.max_log_domain, plugin_ms, cpu_ms });
    Ok(())
}

/// As many full-width wires as rows.
fn dense<C: Curve>(run: &CaseRun<'_>) -> TestVector {
    let (log_domain, rng) = (run.scope.max_log_domain, &mut seeded(1));
    let count = (1 << log_domain) - 1;
    let mut instance = Instance::new(1, (0..count).map(|_| C::Scalar::random(&mut *rng)).collect());
    let one = C::Scalar::ONE;
    (1..=count).for_each(|wire| instance.constrain(vec![(wire, one)], vec![(wire - 1, one), (0, one)]));
    let basis = Basis { form: run.forms()[0], root_exponent: 1 };
    VectorSpec { basis, ..VectorSpec::new(format_args!("2^{log_domain} full-width wires"), instance) }
        .build::<C>()
}

fn median_ms(run: &CaseRun<'_>, key: &LoadedKey, vector: &TestVector) -> CaseResult<f64> {
    let timed = || {
        let start = Instant::now();
        run.prove(key, &vector.answers[0]).map(|()| start.elapsed())
    };
    // The first proof warms up.
    timed()?;
    let mut times = Vec::new();
    while times.len() < MAX_RUNS && times.iter().sum::<Duration>() < TIME_BUDGET {
        times.push(timed()?);
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}

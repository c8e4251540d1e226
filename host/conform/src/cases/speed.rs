//! The plugin's speed beside the CPU backend's. No time is too slow, but each proof must be right.

use super::{Recipe, Trial};
use crate::Speed;
use crate::exam::{Checked, Exam, Halt};
use crate::oracle::{Basis, Instance, seeded};
use ff::Field;
use proofrack_groth16::on_curve;
use proofrack_loader::{Call, LoadedKey, Settings};
use proofrack_plugin_api::curve::Curve;
use std::time::{Duration, Instant};

const MAX_RUNS: usize = 5;

/// No further run starts once a backend has had this long.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn beside_cpu(exam: &Exam<'_>) -> Checked {
    let cpu = exam.subject.cpu.as_ref().ok_or(Halt::Skipped)?;
    exam.begin("making the key");
    let trial = on_curve!(exam.curve, C => dense::<C>(exam));
    exam.begin(&trial.name);
    let plugin_ms = match exam.subject.backend.load_key(trial.key.source(None), &Call::default()) {
        Ok(key) => median_ms(exam, &key, &trial)?,
        Err(error) => return exam.refusal("load_key", &error).and(Err(Halt::Unsupported)),
    };
    exam.begin(format_args!("{}, on the CPU backend", trial.name));
    let cpu = cpu.open(&Settings::default()).map_err(|error| exam.failed_call("open", &error))?;
    let cpu_ms = median_ms(exam, &exam.load_into(&cpu, trial.key.source(None))?, &trial)?;
    exam.speed.get_or_init(|| Speed { log_domain: exam.scope.max_log_domain, plugin_ms, cpu_ms });
    Ok(())
}

/// As many full-width wires as rows.
fn dense<C: Curve>(exam: &Exam<'_>) -> Trial {
    let (log_domain, rng) = (exam.scope.max_log_domain, &mut seeded(1));
    let count = (1 << log_domain) - 1;
    let mut instance = Instance::new(1, (0..count).map(|_| C::Scalar::random(&mut *rng)).collect());
    let one = C::Scalar::ONE;
    (1..=count).for_each(|wire| instance.constrain(vec![(wire, one)], vec![(wire - 1, one), (0, one)]));
    let basis = Basis { form: exam.forms()[0], twist: 1 };
    Recipe { basis, ..Recipe::new(format_args!("2^{log_domain} full-width wires"), instance) }.prepare::<C>()
}

fn median_ms(exam: &Exam<'_>, key: &LoadedKey, trial: &Trial) -> Checked<f64> {
    let timed = || {
        let start = Instant::now();
        exam.prove(key, &trial.answers[0]).map(|()| start.elapsed())
    };
    // The first proof warms up.
    timed()?;
    let mut times = Vec::new();
    while times.len() < MAX_RUNS && times.iter().sum::<Duration>() < PATIENCE {
        times.push(timed()?);
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}

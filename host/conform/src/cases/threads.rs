//! The thread budget.
//!
//! The check counts runnable threads, not processor time, which would depend on the machine's load.

use crate::case_run::{CaseError, CaseResult, CaseRun};
use proofrack_loader::Settings;
use proofrack_plugin_api::abi;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

const SAMPLES: usize = 100;
const INTERVAL: Duration = Duration::from_millis(2);

/// The threads of this process that are running or ready to, without the one that asks.
fn busy_threads() -> usize {
    let is_busy = |task: &fs::DirEntry| {
        let stat = fs::read_to_string(task.path().join("stat")).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('R'))
    };
    fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter(is_busy).count().saturating_sub(1)
}

fn samples() -> impl Iterator<Item = usize> {
    std::iter::repeat_with(|| {
        sleep(INTERVAL);
        busy_threads()
    })
}

pub(super) fn budget(run: &CaseRun<'_>) -> CaseResult {
    run.skip_without(abi::CAPABILITY_THREAD_BUDGET)?;
    let vector = run.random_vector(if run.scope.quick { 1_000 } else { 8_000 }, 1);
    run.begin_trial("proving with a budget of one thread");
    let backend = run.open(&Settings { threads: Some(1), ..run.tested.settings.clone() })?;
    let key = run.load_into(&backend, run.source(&vector))?;
    // Pools that have just worked spin for a while. If they never stop, that counts against the plugin.
    let _ = samples().take(10 * SAMPLES).find(|&busy| busy == 0);

    let ended = AtomicBool::new(false);
    let mut counts = scope(|scope| {
        let sampler = scope.spawn(|| samples().take(SAMPLES).take_while(|_| !ended.load(Relaxed)).collect());
        while !sampler.is_finished() {
            run.prove(&key, &vector.answers[0]).inspect_err(|_| ended.store(true, Relaxed))?;
        }
        Ok::<Vec<usize>, CaseError>(sampler.join().expect("sampling cannot panic"))
    })?;
    counts.sort_unstable();
    // Two threads are busy for a moment whenever one hands work to the other.
    let usual = counts[SAMPLES / 3];
    run.require(usual <= 1, format_args!("it kept {usual} threads busy for most of the time"))
}

//! Calls that overlap, calls that are stopped, and the phases that calls report.

use crate::case_run::{CaseError, CaseResult, CaseRun};
use proofrack_loader::Call;
use proofrack_plugin_api::{abi, now_ns};
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

/// More threads than this would only queue for the cores.
const MAX_CALLERS: usize = 32;

/// One more than the plugin takes at once, so that a call is always ready to follow one that ends.
fn callers(run: &CaseRun<'_>) -> usize {
    (run.tested.backend.description().concurrency as usize + 1).min(MAX_CALLERS)
}

fn run_concurrently(threads: usize, work: impl Fn(usize) -> CaseResult + Sync) -> CaseResult {
    let start = Barrier::new(threads);
    let after_barrier = |thread| {
        start.wait();
        work(thread)
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || after_barrier(thread))).collect();
        running
            .into_iter()
            .try_for_each(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub(super) fn concurrent_proofs(run: &CaseRun<'_>) -> CaseResult {
    let (callers, rounds) = (callers(run), if run.scope.quick { 3 } else { 20 });
    let vector = run.random_vector(100, callers);
    run.begin_trial(format_args!("{callers} threads on one key"));
    let key = run.load(&vector)?;
    run_concurrently(callers, |thread| (0..rounds).try_for_each(|_| run.prove(&key, &vector.answers[thread])))
}

pub(super) fn concurrent_loads(run: &CaseRun<'_>) -> CaseResult {
    let (callers, rounds) = (callers(run).max(4), if run.scope.quick { 2 } else { 8 });
    let vectors = [3, 30, 91, 150].map(|constraints| run.random_vector(constraints, 1));
    run.begin_trial(format_args!("{callers} threads that load, prove and drop"));
    run_concurrently(callers, |thread| {
        let mut turns = vectors.iter().cycle().skip(thread).take(rounds);
        turns.try_for_each(|vector| run.prove(&run.load(vector)?, &vector.answers[0]))
    })
}

pub(super) fn batches(run: &CaseRun<'_>) -> CaseResult {
    let vector = run.random_vector(100, 3);
    run.begin_trial("the size of a batch");
    let key = run.load(&vector)?;
    if key.batch_size() == 1 {
        return Err(CaseError::Skipped);
    }
    for size in [key.batch_size().min(MAX_CALLERS), 2] {
        run.begin_trial(format_args!("a batch of {size}"));
        let answers = || vector.answers.iter().cycle().skip(size).take(size);
        let witnesses: Vec<_> = answers().map(|answer| answer.witness.view()).collect();
        let proofs = key
            .prove_batch(&witnesses, &Call::default())
            .map_err(|error| run.failed_call("prove", &error))?;
        proofs.into_iter().zip(answers()).try_for_each(|(proof, answer)| run.compare(Ok(proof), answer))?;
    }

    run.begin_trial("a batch of 2 whose first witness is given up");
    let (call, witnesses) = (Call::default(), [0, 1].map(|index| vector.answers[index].witness.view()));
    call.skip(0);
    run.compare(key.prove_batch(&witnesses, &call).map(|mut proofs| proofs.remove(1)), &vector.answers[1])
}

pub(super) fn preemption(run: &CaseRun<'_>) -> CaseResult {
    if run.tested.backend.description().extra_calls == 0 {
        return Err(CaseError::Skipped);
    }
    let vectors = [100, 30].map(|constraints| run.random_vector(constraints, 2));
    let keys = [run.load(&vectors[0])?, run.load(&vectors[1])?];
    let priorities = [abi::PRIORITY_LOW, abi::PRIORITY_NORMAL, abi::PRIORITY_HIGH, abi::PRIORITY_URGENT];
    run.begin_trial("a batch on one key, and calls of each higher priority on that key or another");
    let start = Instant::now();
    run.prove(&keys[0], &vectors[0].answers[0])?;
    let proof_time = start.elapsed();
    run_concurrently(priorities.len(), |thread| {
        let (key, answers) = (&keys[thread % 2], &vectors[thread % 2].answers);
        let answers = if thread == 0 { &answers[..] } else { &answers[1..] };
        let witnesses: Vec<_> = answers.iter().map(|answer| answer.witness.view()).collect();
        // Each call arrives while the less urgent ones are under way.
        thread::sleep(proof_time * thread as u32 / priorities.len() as u32);
        let proofs = key.prove_batch(&witnesses, &Call::new(priorities[thread]));
        let proofs = proofs.map_err(|error| run.failed_call("prove", &error))?;
        proofs.into_iter().zip(answers).try_for_each(|(proof, answer)| run.compare(Ok(proof), answer))
    })
}

pub(super) fn cancellation(run: &CaseRun<'_>) -> CaseResult {
    run.skip_without(abi::CAPABILITY_CANCELLATION)?;
    let (vector, stopped) = (run.random_vector(if run.scope.quick { 50 } else { 4_000 }, 2), Call::default());
    let (first, second) = (&vector.answers[0], &vector.answers[1]);
    stopped.stop();

    run.begin_trial("a load that is stopped before it starts");
    match run.tested.backend.load_key(run.source(&vector), &stopped) {
        Err(error) if error.status() != abi::STATUS_CANCELLED => {
            return Err(run.failed_call("load_key", &error));
        }
        Err(_) => {}
        Ok(key) => run.prove(&key, first)?,
    }

    run.begin_trial("a proof that is stopped before it starts");
    let key = run.load(&vector)?;
    match key.prove(first.witness.view(), &stopped) {
        Ok(_) => return Err(run.failure("`prove` went on to the end: it does not poll `should_stop`")),
        Err(error) if error.status() != abi::STATUS_CANCELLED => {
            return Err(run.failed_call("prove", &error));
        }
        Err(_) => {}
    }

    let stops = if run.scope.quick { 3 } else { 8 };
    for stop in 1..stops {
        run.begin_trial("the proof after a stopped one");
        let start = Instant::now();
        run.prove(&key, second)?;
        let (delay, call) = (start.elapsed() * stop / stops, Call::default());
        run.begin_trial(format_args!("a proof that is stopped {stop}/{stops} of the way"));
        let proved = thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                call.stop();
            });
            key.prove(first.witness.view(), &call)
        });
        // The stop may have come too late. Then the proof must be right.
        if !proved.as_ref().is_err_and(|error| error.status() == abi::STATUS_CANCELLED) {
            run.compare(proved, first)?;
        }
    }
    run.begin_trial("the proof after a stopped one");
    run.prove(&key, second)
}

pub(super) fn spans(run: &CaseRun<'_>) -> CaseResult {
    let (vector, call, earlier) = (run.random_vector(50, 1), Call::default(), now_ns());
    run.begin_trial("the phases of a proof");
    run.compare(run.load(&vector)?.prove(vector.answers[0].witness.view(), &call), &vector.answers[0])?;
    // Allow 5 ms at the end, because a device's clock is only roughly synchronised with the host's.
    let during = earlier..=now_ns() + 5_000_000;
    call.take_spans().iter().try_for_each(|span| {
        run.require(!span.name.is_empty(), "a span has no name")?;
        let inside = during.contains(&span.start_ns) && during.contains(&span.end_ns);
        run.require(inside, format_args!("the span `{}` is not in nanoseconds of CLOCK_MONOTONIC", span.name))
    })
}

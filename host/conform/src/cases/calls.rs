//! Calls that overlap, calls that are stopped, and the phases that calls report.

use super::needs;
use crate::exam::{Checked, Exam, Halt};
use proofrack_loader::Call;
use proofrack_plugin_api::{abi, now_ns};
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

/// More threads than this would only queue for the cores.
const MAX_CALLERS: usize = 32;

/// One more than the plugin takes at once, so that a call is always ready to follow one that ends.
fn callers(exam: &Exam<'_>) -> usize {
    (exam.subject.backend.description().concurrency as usize + 1).min(MAX_CALLERS)
}

fn at_once(threads: usize, work: impl Fn(usize) -> Checked + Sync) -> Checked {
    let start = Barrier::new(threads);
    let run = |thread| {
        start.wait();
        work(thread)
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || run(thread))).collect();
        running
            .into_iter()
            .try_for_each(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub(super) fn concurrent_proofs(exam: &Exam<'_>) -> Checked {
    let (callers, rounds) = (callers(exam), if exam.scope.quick { 3 } else { 20 });
    let trial = exam.ordinary(100, callers);
    exam.begin(format_args!("{callers} threads on one key"));
    let key = exam.load(&trial)?;
    at_once(callers, |thread| (0..rounds).try_for_each(|_| exam.prove(&key, &trial.answers[thread])))
}

pub(super) fn concurrent_loads(exam: &Exam<'_>) -> Checked {
    let (callers, rounds) = (callers(exam).max(4), if exam.scope.quick { 2 } else { 8 });
    let trials = [3, 30, 91, 150].map(|constraints| exam.ordinary(constraints, 1));
    exam.begin(format_args!("{callers} threads that load, prove and drop"));
    at_once(callers, |thread| {
        let mut turns = trials.iter().cycle().skip(thread).take(rounds);
        turns.try_for_each(|trial| exam.prove(&exam.load(trial)?, &trial.answers[0]))
    })
}

pub(super) fn batches(exam: &Exam<'_>) -> Checked {
    let trial = exam.ordinary(100, 3);
    exam.begin("the size of a batch");
    let key = exam.load(&trial)?;
    if key.batch_size() == 1 {
        return Err(Halt::Skipped);
    }
    for size in [key.batch_size().min(MAX_CALLERS), 2] {
        exam.begin(format_args!("a batch of {size}"));
        let answers = || trial.answers.iter().cycle().skip(size).take(size);
        let witnesses: Vec<_> = answers().map(|answer| answer.witness.view()).collect();
        let proofs = key
            .prove_batch(&witnesses, &Call::default())
            .map_err(|error| exam.failed_call("prove", &error))?;
        proofs.into_iter().zip(answers()).try_for_each(|(proof, answer)| exam.compare(Ok(proof), answer))?;
    }
    Ok(())
}

pub(super) fn cancellation(exam: &Exam<'_>) -> Checked {
    needs(exam, abi::CAPABILITY_CANCELLATION)?;
    let (trial, stopped) = (exam.ordinary(if exam.scope.quick { 50 } else { 4_000 }, 2), Call::default());
    let (first, second) = (&trial.answers[0], &trial.answers[1]);
    stopped.stop();

    exam.begin("a load that is stopped before it starts");
    match exam.subject.backend.load_key(exam.source(&trial), &stopped) {
        Err(error) if error.status() != abi::STATUS_CANCELLED => {
            return Err(exam.failed_call("load_key", &error));
        }
        Err(_) => {}
        Ok(key) => exam.prove(&key, first)?,
    }

    exam.begin("a proof that is stopped before it starts");
    let key = exam.load(&trial)?;
    match key.prove(first.witness.view(), &stopped) {
        Ok(_) => return Err(exam.failure("`prove` went on to the end: it does not poll `should_stop`")),
        Err(error) if error.status() != abi::STATUS_CANCELLED => {
            return Err(exam.failed_call("prove", &error));
        }
        Err(_) => {}
    }

    let stops = if exam.scope.quick { 3 } else { 8 };
    for stop in 1..stops {
        exam.begin("the proof after a stopped one");
        let start = Instant::now();
        exam.prove(&key, second)?;
        let (delay, call) = (start.elapsed() * stop / stops, Call::default());
        exam.begin(format_args!("a proof that is stopped {stop}/{stops} of the way"));
        let proved = thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                call.stop();
            });
            key.prove(first.witness.view(), &call)
        });
        // It may have been too late to stop, but never for the right proof.
        if !proved.as_ref().is_err_and(|error| error.status() == abi::STATUS_CANCELLED) {
            exam.compare(proved, first)?;
        }
    }
    exam.begin("the proof after a stopped one");
    exam.prove(&key, second)
}

pub(super) fn spans(exam: &Exam<'_>) -> Checked {
    let (trial, call, earlier) = (exam.ordinary(50, 1), Call::default(), now_ns());
    exam.begin("the phases of a proof");
    exam.compare(exam.load(&trial)?.prove(trial.answers[0].witness.view(), &call), &trial.answers[0])?;
    // A device's clock is matched to the host's only so well, which matters at the end of the call.
    let during = earlier..=now_ns() + 5_000_000;
    call.take_spans().iter().try_for_each(|span| {
        exam.require(!span.name.is_empty(), "a span has no name")?;
        let inside = during.contains(&span.start_ns) && during.contains(&span.end_ns);
        exam.require(
            inside,
            format_args!("the span `{}` is not in nanoseconds of CLOCK_MONOTONIC", span.name),
        )
    })
}

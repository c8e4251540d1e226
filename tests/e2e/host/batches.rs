//! Jobs that share a call, on a plugin that takes batches.

use crate::support::{Workdir, eventually, faulty, honest};
use proofrack_circuits::Workload;
use proofrack_engine::{Cancellation, Cause, ErrorKind, Priority, Proved, Request};
use proofrack_formats::Witness;
use proofrack_groth16::CurveKind;
use std::time::Duration;

/// The jobs that queue up, in this submission, behind an urgent one that is held at the gate. Each has its own witness.
fn queued_behind_one(options: &str, priorities: &[Priority]) -> Vec<Proved> {
    let dir = Workdir::new();
    let main = faulty(
        "main",
        "gate",
        &format!("options.path = {:?}\noptions.batch = 3\n{options}", dir.path("gate")),
    );
    let (engine, key) = (dir.engine(&(main + &honest("spare"))), dir.key());
    engine.preload(&key, Request::default()).unwrap();
    let prove = |seed: usize, priority| {
        let packed = "dense:6".parse::<Workload>().unwrap().with_seed(seed as u64).witness();
        let witness = Witness::copy_of("w", CurveKind::Bls12_381, packed.view()).unwrap();
        let proved = engine.prove(&key, &witness, Request { priority, ..Request::default() }).unwrap();
        assert!(proved.public_inputs.iter().copied().eq(packed.view().iter().skip(1).take(1)));
        proved
    };
    std::thread::scope(|scope| {
        let mut jobs = Vec::new();
        for (waiting, &priority) in [Priority::Urgent].iter().chain(priorities).enumerate() {
            jobs.push(scope.spawn(move || prove(waiting, priority)));
            eventually(|| engine.status()[0].waiting == waiting && engine.status()[0].workers[0].running > 0);
        }
        eventually(|| {
            dir.write("gate", "");
            jobs.iter().all(|job| job.is_finished())
        });
        jobs.into_iter().skip(1).map(|job| job.join().unwrap()).collect()
    })
}

/// For each job, the first job that was in the same call.
fn calls(jobs: &[Proved]) -> Vec<usize> {
    let sent = |job: &Proved| job.spans.iter().find(|span| span.name == "hand over").unwrap().start_ns;
    jobs.iter().map(|job| jobs.iter().position(|other| sent(other) == sent(job)).unwrap()).collect()
}

fn causes(job: &Proved) -> Vec<Cause> {
    job.attempts.iter().map(|attempt| attempt.fault.cause).collect()
}

#[test]
fn waiting_jobs_of_one_priority_share_a_call_up_to_the_plugins_size() {
    use Priority::{High, Normal};
    let jobs = queued_behind_one("", &[Normal, Normal, High, Normal, Normal, High]);
    assert_eq!(calls(&jobs), [0, 0, 2, 0, 4, 2]);
    assert!(jobs.iter().all(|job| job.backend == "main" && job.attempts.is_empty()));
}

#[test]
fn one_wrong_proof_in_a_batch_costs_only_its_own_job_a_fallback() {
    let jobs = queued_behind_one("options.in_batch = 'wrong-last-proof'", &[Priority::Normal; 3]);
    assert!(jobs.iter().map(|job| job.backend.as_str()).eq(["main", "main", "spare"]));
    assert_eq!(causes(&jobs[2]), [Cause::WrongProof]);
}

#[test]
fn a_crash_in_a_batch_loses_no_job() {
    let jobs = queued_behind_one("options.in_batch = 'abort'", &[Priority::Normal; 3]);
    assert!(jobs.iter().all(|job| job.backend == "spare" && causes(job) == [Cause::Crash]));
}

#[test]
fn a_shared_call_is_stopped_once_all_of_its_jobs_are_given_up() {
    let dir = Workdir::new();
    let options =
        format!("options.path = {:?}\noptions.batch = 2\noptions.in_batch = 'hang'", dir.path("gate"));
    let (engine, key, witness) = (dir.engine(&faulty("main", "gate", &options)), dir.key(), dir.witness());
    engine.preload(&key, Request::default()).unwrap();
    let cancels: [Cancellation; 3] = Default::default();
    let prove =
        |cancel| engine.prove(&key, &witness, Request { cancellation: Some(cancel), ..Request::default() });
    let is_waiting = |jobs| engine.status()[0].waiting == jobs && engine.status()[0].workers[0].running > 0;
    std::thread::scope(|scope| {
        let [_, leader, member] = [0, 1, 2].map(|index| {
            let cancel = &cancels[index];
            let job = scope.spawn(move || prove(cancel));
            eventually(|| is_waiting(index));
            job
        });
        dir.write("gate", "");
        eventually(|| is_waiting(0));
        cancels[1].cancel();
        std::thread::sleep(Duration::from_millis(700));
        assert!(!leader.is_finished() && !member.is_finished());
        cancels[2].cancel();
        assert!(
            [leader, member]
                .into_iter()
                .all(|job| job.join().unwrap().unwrap_err().kind == ErrorKind::Cancelled)
        );
    });
}

#[test]
fn a_batch_is_told_to_skip_a_job_that_is_given_up_and_the_others_keep_their_proofs() {
    let dir = Workdir::new();
    let options = format!(
        "options.path = {:?}\noptions.batch = 2\noptions.in_batch = 'wait-for-skip'",
        dir.path("gate")
    );
    let (engine, key, witness) = (dir.engine(&faulty("main", "gate", &options)), dir.key(), dir.witness());
    engine.preload(&key, Request::default()).unwrap();
    let cancel = Cancellation::default();
    let prove = |cancellation| engine.prove(&key, &witness, Request { cancellation, ..Request::default() });
    let is_waiting = |jobs| engine.status()[0].waiting == jobs && engine.status()[0].workers[0].running > 0;
    std::thread::scope(|scope| {
        let [_, leader, member] =
            [(0, None), (1, None), (2, Some(&cancel))].map(|(waiting, cancellation)| {
                let job = scope.spawn(move || prove(cancellation));
                eventually(|| is_waiting(waiting));
                job
            });
        dir.write("gate", "");
        eventually(|| is_waiting(0));
        cancel.cancel();
        let (proved, error) = (leader.join().unwrap().unwrap(), member.join().unwrap().unwrap_err());
        assert!(
            proved.attempts.is_empty() && error.kind == ErrorKind::Cancelled && error.attempts.is_empty()
        );
    });
}

//! One engine over many jobs.

use crate::support::{Workdir, built, eventually, faulty, honest, workers};
use proofrack_engine::{Cancellation, Cause, ErrorKind, Event, Lane, Proved, Request};
use std::sync::Mutex;
use std::time::{Duration, Instant};

fn phases(proved: &Proved) -> Vec<&str> {
    proved.spans.iter().filter(|span| span.lane == Lane::Host).map(|span| span.name.as_str()).collect()
}

#[test]
fn a_key_is_loaded_once_and_each_proof_is_blinded_anew() {
    for isolation in ["process", "none"] {
        let dir = Workdir::new();
        let engine = dir.engine(&format!("{}isolation = '{isolation}'", honest("cpu")));
        let (key, witness) = (dir.key(), dir.witness());
        let [cold, warm] = [(); 2].map(|()| engine.prove(&key, &witness, Request::default()).unwrap());
        assert_eq!(phases(&cold), ["wait for worker", "load key", "prove", "blind and verify"]);
        assert_eq!(phases(&warm), ["wait for worker", "prove", "blind and verify"]);
        assert_ne!(cold.proof, warm.proof);
        assert!(key.verifier().verify(&warm.proof, &warm.public_inputs));
    }
}

#[test]
fn a_plugins_spans_lie_inside_the_hosts_and_progress_reaches_the_end() {
    let (dir, events) = (Workdir::new(), Mutex::new(Vec::new()));
    let note = |_, event: Event<'_>| events.lock().unwrap().push(format!("{event:?}"));
    let options = Request { on_event: Some(&note), ..Request::default() };
    let proved = dir.engine(&honest("cpu")).prove(&dir.key(), &dir.witness(), options).unwrap();
    assert!(proved.spans.iter().any(|span| span.lane == Lane::Cpu));
    for phase in proved.spans.chunk_by(|_, next| next.lane != Lane::Host) {
        assert!(
            phase.iter().all(|span| phase[0].start_ns <= span.start_ns && span.end_ns <= phase[0].end_ns)
        );
    }
    let last = [r#"LoadingKey("cpu", 100)"#, r#"Proving("cpu")"#, "Proved"];
    assert!(events.lock().unwrap().ends_with(&last.map(String::from)));
}

#[test]
fn jobs_run_at_once_up_to_the_plugins_concurrency_and_the_rest_wait() {
    let dir = Workdir::new();
    let engine = dir.engine(&faulty("pairs", "wait-for-another", ""));
    let (key, witness) = (dir.key(), dir.witness());
    let proofs = std::thread::scope(|scope| {
        let jobs = [(); 8].map(|()| scope.spawn(|| engine.prove(&key, &witness, Request::default())));
        jobs.map(|job| job.join().unwrap().unwrap())
    });
    assert_eq!(proofs.iter().filter(|proved| phases(proved).contains(&"load key")).count(), 1);
}

#[test]
fn a_crashed_worker_restarts_with_the_bytes_that_it_first_had() {
    for (fault, cause) in
        [("segfault", Cause::Crash), ("panic", Cause::Panic), ("device-lost", Cause::DeviceLost)]
    {
        let dir = Workdir::new();
        std::fs::copy(built("libfaulty_plugin.so"), dir.path("main.so")).unwrap();
        let options = format!("options = {{ fault = '{fault}', once = {:?} }}", dir.path("done"));
        let engine =
            dir.engine(&format!("[backends.main]\nlibrary = 'main.so'\n{options}\n{}", honest("spare")));
        let (key, witness) = (dir.key(), dir.witness());

        let first = engine.prove(&key, &witness, Request::default()).unwrap();
        assert_eq!((first.backend.as_str(), first.attempts[0].fault.cause), ("spare", cause));
        dir.write("main.so", "overwritten");
        let second = engine.prove(&key, &witness, Request::default()).unwrap();
        assert!(second.backend == "main" && phases(&second).contains(&"load key"), "{second:?}");
    }
}

#[test]
fn a_crash_under_load_loses_no_job() {
    let dir = Workdir::new();
    let once = format!("options.once = {:?}", dir.path("done"));
    let engine = dir.engine(&(faulty("main", "segfault", &once) + &honest("spare")));
    let (key, witness) = (dir.key(), dir.witness());
    let proofs = std::thread::scope(|scope| {
        let jobs = [(); 12].map(|()| scope.spawn(|| engine.prove(&key, &witness, Request::default())));
        jobs.map(|job| job.join().unwrap().unwrap())
    });
    assert!(proofs.iter().any(|proved| proved.backend == "spare"));
    assert!(proofs.iter().any(|proved| proved.backend == "main"));
}

#[test]
fn the_key_that_was_used_longest_ago_makes_room_and_one_without_an_owner_goes_first() {
    for limit in ["options.room = 2", "options.room = 9\nkey_memory = '2 MiB'", "key_memory = '70 KiB'"] {
        let dir = Workdir::new();
        let (engine, witness) = (dir.engine(&faulty("small", "", limit)), dir.witness());
        let loads = |key: &std::sync::Arc<_>| {
            phases(&engine.prove(key, &witness, Request::default()).unwrap()).contains(&"load key")
        };
        let [a, b, c] = [(); 3].map(|()| dir.key());
        assert_eq!([&a, &b, &a, &c, &a, &b].map(loads), [true, true, false, true, false, true], "{limit}");
        drop(b);
        assert_eq!([&c, &a].map(loads), [true, false], "{limit}");
    }
}

#[test]
fn keys_that_do_not_fit_together_take_turns_under_load() {
    let dir = Workdir::new();
    let (engine, witness) = (dir.engine(&faulty("small", "", "options.room = 1")), dir.witness());
    let keys = [(); 3].map(|()| dir.key());
    std::thread::scope(|scope| {
        for key in keys.iter().cycle().take(18) {
            scope.spawn(|| {
                assert!(engine.prove(key, &witness, Request::default()).unwrap().attempts.is_empty())
            });
        }
    });
}

#[test]
fn a_job_whose_route_ends_at_a_dead_worker_is_tried_again_but_not_for_ever() {
    let dir = Workdir::new();
    let (key, witness, once) = (dir.key(), dir.witness(), format!("options.once = {:?}", dir.path("done")));
    let prove =
        |more| dir.engine(&faulty("only", "segfault", more)).prove(&key, &witness, Request::default());
    assert_eq!(prove(&once).unwrap().attempts.len(), 1);
    let attempts = prove("").unwrap_err().attempts;
    assert_eq!(attempts.iter().map(|attempt| attempt.fault.cause).collect::<Vec<_>>(), [Cause::Crash; 3]);
}

#[test]
fn a_deadline_ends_a_job_that_hangs_and_a_cancelled_job_never_starts() {
    let (dir, cancel) = (Workdir::new(), Cancellation::default());
    let (engine, key, witness) = (dir.engine(&faulty("stuck", "hang", "")), dir.key(), dir.witness());
    let kind = |request| engine.prove(&key, &witness, request).unwrap_err().kind;
    cancel.cancel();
    assert_eq!(kind(Request { cancellation: Some(&cancel), ..Request::default() }), ErrorKind::Cancelled);
    assert_eq!(engine.status()[0].workers[0].starts, 0);
    engine.preload(&key, Request::default()).unwrap();
    let deadline = Some(Instant::now() + Duration::from_millis(100));
    assert_eq!(kind(Request { deadline, ..Request::default() }), ErrorKind::DeadlinePassed);
}

#[test]
fn a_worker_keeps_no_witness_and_ends_with_its_engine() {
    let (dir, name) = (Workdir::new(), format!("tidy{}", std::process::id()));
    let engine = dir.engine(&honest(&name));
    engine.prove(&dir.key(), &dir.witness(), Request::default()).unwrap();
    let [worker] = workers(&name).try_into().unwrap();
    let maps = || std::fs::read_to_string(worker.join("maps")).unwrap();
    assert!(maps().contains("memfd:proofrack-plugin-") && !maps().contains("libproofrack_cpu.so"));
    eventually(|| !maps().contains("proofrack-witness"));
    drop(engine);
    assert!(!worker.exists());
}

#[test]
fn a_backend_on_the_hosts_threads_has_closed_once_its_engine_is_dropped() {
    let dir = Workdir::new();
    let more = format!("isolation = 'none'\noptions.path = {:?}", dir.path("closed"));
    let engine = dir.engine(&faulty("slow", "slow-to-close", &more));
    engine.prove(&dir.key(), &dir.witness(), Request::default()).unwrap();
    drop(engine);
    assert!(dir.path("closed").exists());
}

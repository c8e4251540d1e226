//! What an urgent job does not wait for, and how keys that cannot share a device take turns.

use crate::support::{Workdir, eventually, faulty};
use proofrack_engine::{Cancellation, Engine, ErrorKind, Event, Key, Priority, Proved, Request};
use proofrack_formats::Witness;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An engine whose plugin holds some calls until the file `gate` appears.
struct Setup {
    dir: Workdir,
    engine: Engine,
    witness: Witness,
}

impl Setup {
    fn new(fault: &str, options: &str) -> Self {
        let dir = Workdir::new();
        let engine =
            dir.engine(&faulty("main", fault, &format!("options.path = {:?}\n{options}", dir.path("gate"))));
        Self { witness: dir.witness(), dir, engine }
    }

    #[track_caller]
    fn prove(&self, key: &Key, request: Request<'_>) -> Proved {
        let proved = self.engine.prove(key, &self.witness, request).unwrap();
        assert!(proved.attempts.is_empty(), "{proved:?}");
        proved
    }

    /// Waits until so many jobs are in the queue, and so many calls are running.
    fn await_state(&self, waiting: usize, running: u32) {
        eventually(|| {
            self.engine.status()[0].waiting == waiting
                && self.engine.status()[0].workers[0].running == running
        });
    }

    fn open_gate_until(&self, has_ended: impl Fn() -> bool) {
        eventually(|| {
            self.dir.write("gate", "");
            has_ended()
        });
    }

    fn keys_loaded(&self) -> usize {
        self.engine.status()[0].workers[0].keys.len()
    }
}

fn at(priority: Priority) -> Request<'static> {
    Request { priority, ..Request::default() }
}

fn loads(proved: &Proved) -> usize {
    proved.spans.iter().filter(|span| span.name == "load key").count()
}

#[test]
fn an_urgent_job_does_not_wait_for_a_key_whose_batches_take_the_whole_worker() {
    let setup = Setup::new("gate-unless-urgent", "options.batch = 3");
    let [large, small] = [(); 2].map(|()| setup.dir.key());
    setup.engine.preload(&large, Request::default()).unwrap();
    std::thread::scope(|scope| {
        let held = scope.spawn(|| setup.prove(&large, at(Priority::Normal)));
        setup.await_state(0, 2);
        setup.prove(&small, at(Priority::Urgent));
        assert!(!held.is_finished());
        setup.open_gate_until(|| held.is_finished());
    });
}

#[test]
fn an_urgent_job_stops_another_keys_load_which_then_starts_again_at_no_cost_to_its_jobs() {
    let setup = Setup::new("gate-loads-unless-urgent", "");
    let ([large, small], started) = ([(); 2].map(|()| setup.dir.key()), AtomicUsize::new(0));
    let on_event = |_, event: Event<'_>| {
        started.fetch_add(matches!(event, Event::LoadingKey(_, 0)).into(), Relaxed);
    };
    let request = Request { on_event: Some(&on_event), ..Request::default() };
    std::thread::scope(|scope| {
        let held = [(); 3].map(|()| scope.spawn(|| setup.prove(&large, request)));
        eventually(|| started.load(Relaxed) == 1);
        setup.await_state(2, 1);
        setup.prove(&small, at(Priority::Urgent));
        eventually(|| started.load(Relaxed) == 2);
        setup.prove(&small, at(Priority::Urgent));
        assert_eq!(started.load(Relaxed), 2);
        setup.open_gate_until(|| held.iter().all(|job| job.is_finished()));
    });
}

#[test]
fn a_job_that_is_cancelled_while_it_waits_to_evict_a_key_leaves_it_loaded() {
    let setup = Setup::new("gate-unless-urgent", "options.room = 1");
    let ([resident, other], cancel) = ([(); 2].map(|()| setup.dir.key()), Cancellation::default());
    let evictor = Request { cancellation: Some(&cancel), ..at(Priority::High) };
    setup.engine.preload(&resident, Request::default()).unwrap();
    let has_begun = AtomicUsize::new(0);
    let on_event = |_, event: Event<'_>| {
        has_begun.fetch_add(matches!(event, Event::Proving(_)).into(), Relaxed);
    };
    let request = Request { on_event: Some(&on_event), ..Request::default() };
    std::thread::scope(|scope| {
        let held = scope.spawn(|| setup.prove(&resident, request));
        eventually(|| has_begun.load(Relaxed) == 1);
        let evicting = scope.spawn(|| setup.engine.prove(&other, &setup.witness, evictor));
        eventually(|| setup.keys_loaded() == 0);
        cancel.cancel();
        assert_eq!(evicting.join().unwrap().unwrap_err().kind, ErrorKind::Cancelled);
        assert_eq!(loads(&setup.prove(&resident, at(Priority::Urgent))), 0);
        setup.open_gate_until(|| held.is_finished());
    });
}

#[test]
fn keys_that_cannot_share_a_device_go_by_priority_and_then_each_takes_all_of_its_waiting_jobs() {
    use Priority::{High, Normal};
    let setup = Setup::new("gate-unless-urgent", "options.room = 1");
    let [first, a, b, pressing] = [(); 4].map(|()| setup.dir.key());
    let queued = [&a, &b, &a, &b, &a, &b, &pressing, &pressing];
    let proofs = std::thread::scope(|scope| {
        let setup = &setup;
        let _held = [(); 2].map(|()| scope.spawn(|| setup.prove(&first, at(High))));
        setup.await_state(0, 2);
        let submit = |(waiting, key): (usize, &std::sync::Arc<Key>)| {
            let (key, priority) = (key.clone(), if waiting < 6 { Normal } else { High });
            let job = scope.spawn(move || setup.prove(&key, at(priority)));
            setup.await_state(waiting + 1, 2);
            job
        };
        let jobs: Vec<_> = queued.into_iter().enumerate().map(submit).collect();
        setup.open_gate_until(|| jobs.iter().all(|job| job.is_finished()));
        Vec::from_iter(jobs.into_iter().map(|job| job.join().unwrap()))
    });
    assert_eq!(Vec::from_iter(proofs.iter().map(loads)), [1, 1, 0, 0, 0, 0, 1, 0]);
    let began = |job: usize| proofs[job].spans.iter().find(|span| span.name == "prove").unwrap().start_ns;
    assert!([7, 0, 1].map(began).is_sorted() && began(4) < began(1));
}

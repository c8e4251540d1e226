//! The pipeline, and its bounds.

use super::circuits::After;
use crate::support::{CPU, Chain, ChainSetup, faulty};
use proofrack::ErrorKind;
use rayon::prelude::*;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

#[test]
fn proofs_come_in_the_order_of_their_circuits() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "threads = 3");
    let proofs = prover.prove_batch((0..50).map(|x| setup.with_x(x)), &key).unwrap();
    assert_eq!(proofs.len(), 50);
    (0..).zip(&proofs).for_each(|(x, proof)| setup.assert_valid(proof, &setup.with_x(x)));
    assert!(prover.prove_batch(Vec::<Chain>::new(), &key).unwrap().is_empty());
}

#[test]
fn the_first_failure_ends_an_endless_batch_and_says_which_circuit() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    let circuits = (0..).map(|x| Chain { flaw: (x == 5).then_some(3), ..setup.with_x(x) });
    let error = prover.prove_batch(circuits, &key).unwrap_err();
    assert_eq!(
        (error.index(), error.to_string().as_str()),
        (Some(5), "circuit 5 of the batch: the witness fails constraint 3")
    );
}

/// How many of two batches' circuits are run while the backend holds every proof back, given that it is at least so many.
fn run_ahead(synthesis: &str, at_least: usize) -> usize {
    let (setup, runs) = (ChainSetup::new(), AtomicUsize::new(0));
    setup.assert_proves_afresh();
    let (prover, key) = setup
        .prover(&format!("{}options.path = {:?}", faulty("main", "gate", ""), setup.path("gate")), synthesis);
    let count = || {
        runs.fetch_add(1, SeqCst);
        Ok(())
    };
    std::thread::scope(|scope| {
        let batch = || prover.prove_batch((2..22).map(|x| After(count, setup.with_x(x))), &key).unwrap();
        let batches = [scope.spawn(batch), scope.spawn(batch)];
        let start = Instant::now();
        while runs.load(SeqCst) < at_least && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(5));
        }
        std::thread::sleep(Duration::from_millis(200));
        let ahead = runs.load(SeqCst);
        while !batches.iter().all(|batch| batch.is_finished()) {
            std::fs::write(setup.path("gate"), "").unwrap();
            std::thread::sleep(Duration::from_millis(1));
        }
        ahead
    })
}

#[test]
fn witnesses_are_made_while_others_wait_for_proofs_as_far_as_one_budget_allows() {
    assert_eq!(run_ahead("threads = 1", 34), 2 * (1 + 16));
    // A witness has 1,360 bytes, and making one takes 4,096.
    assert_eq!(run_ahead("threads = 1\nmemory = 8200", 4), 4);
}

#[test]
fn a_witness_that_cannot_fit_the_budget_is_refused_before_it_is_made_with_its_size() {
    let setup = ChainSetup::new();
    setup.assert_proves_afresh();
    let (prover, key) = setup.prover(CPU, "memory = '1 KiB'");
    let error = prover.prove(After(|| unreachable!(), setup.chain.clone()), &key).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(
        error.to_string().ends_with("needs 4096 bytes, and `memory` in [synthesis] allows 1024"),
        "{error}"
    );
}

#[test]
fn callers_may_fill_rayons_global_pool() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    Vec::from_iter(0..4 * rayon::current_num_threads() as u64).into_par_iter().with_max_len(1).for_each(
        |x| {
            let circuit = Chain { flaw: (x % 2 == 1).then_some(0), ..setup.with_x(x) };
            assert_eq!(
                prover.prove(circuit, &key).err().and_then(|error| error.constraint()),
                (x % 2 == 1).then_some(0)
            );
        },
    );
}

#[test]
fn a_deadline_ends_the_wait_for_another_calls_recording() {
    let (setup, meeting) = (ChainSetup::new(), Barrier::new(2));
    let (prover, key) = setup.prover(CPU, "");
    let held = || {
        meeting.wait();
        meeting.wait();
        Ok(())
    };
    std::thread::scope(|scope| {
        scope.spawn(|| prover.prove(After(held, setup.chain.clone()), &key).unwrap());
        meeting.wait();
        let late =
            prover.job(&key).deadline(Instant::now() + Duration::from_millis(20)).prove(setup.chain.clone());
        meeting.wait();
        assert_eq!(late.unwrap_err().kind(), ErrorKind::DeadlinePassed);
    });
}

#[test]
fn a_deadline_ends_a_batch_whose_key_waits_to_be_loaded() {
    let setup = ChainSetup::new();
    setup.assert_proves_afresh();
    let (prover, key) = setup.prover(
        &format!("{}options.path = {:?}\noptions.batch = 2", faulty("main", "gate", ""), setup.path("gate")),
        "",
    );
    let open_gate = || std::fs::write(setup.path("gate"), "").unwrap();
    open_gate();
    prover.prove(setup.chain.clone(), &key).unwrap();
    let slow = || {
        std::thread::sleep(Duration::from_millis(100));
        Ok(())
    };
    std::thread::scope(|scope| {
        // A key that takes batches has its worker to itself, so this holds up any load.
        let held = scope.spawn(|| prover.prove(setup.chain.clone(), &key).unwrap());
        let is_late = |_| {
            let other = prover.key_from_parameters(&setup.params).unwrap();
            let job = prover.job(&other).deadline(Instant::now() + Duration::from_millis(100));
            job.prove(After(slow, setup.chain.clone())).unwrap_err().kind() == ErrorKind::DeadlinePassed
        };
        assert!((0..3).all(is_late) && !held.is_finished());
        open_gate();
    });
}

//! Recorded matrices, and what becomes of wrong ones.

use crate::circuits::After;
use crate::scene::{CPU, Chain, Scene, faulty};
use proofrack::ErrorKind;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

#[test]
fn a_circuit_is_recorded_once_for_a_batch_and_not_again_in_a_later_prover() {
    let scene = Scene::new();
    let (prover, key) = scene.prover(CPU, "");
    prover.prove_batch((0..6).map(|x| scene.with_x(x)), &key).unwrap();
    assert_eq!(scene.recordings(), 1);
    scene.assert_proves_afresh();
    assert_eq!(scene.recordings(), 0);
}

#[test]
fn a_damaged_cache_is_rebuilt_by_one_circuit_of_a_batch() {
    let scene = Scene::new();
    scene.assert_proves_afresh();
    let good = fs::read(scene.cache_file()).unwrap();
    let flipped = |offset: usize| [&good[..offset], &[!good[offset]], &good[offset + 1..]].concat();
    let cuts = [0, 10, good.len() - 1].map(|end| good[..end].to_vec());
    for damaged in [4, 40, 70, good.len() / 2, good.len() - 1].map(flipped).into_iter().chain(cuts) {
        fs::write(scene.cache_file(), damaged).unwrap();
        let ((prover, key), _) = (scene.prover(CPU, ""), scene.recordings());
        let proofs = prover.prove_batch(vec![scene.chain.clone(); 3], &key).unwrap();
        proofs.iter().for_each(|proof| scene.assert_valid(proof, &scene.chain));
        assert!(scene.recordings() == 1 && fs::read(scene.cache_file()).unwrap() == good);
    }
}

#[test]
fn a_cache_that_is_damaged_while_in_use_still_gives_the_failing_constraint() {
    let scene = Scene::new();
    let (prover, key) = scene.prover(CPU, "");
    prover.prove(scene.chain.clone(), &key).unwrap();
    fs::write(scene.cache_file(), "").unwrap();
    let error = prover.prove(Chain { flaw: Some(9), ..scene.chain.clone() }, &key).unwrap_err();
    assert_eq!(error.constraint(), Some(9));
}

#[test]
fn matrices_that_another_circuit_left_are_replaced_and_nothing_is_blamed() {
    let scene = Scene::new();
    let (prover, key) = scene.prover(CPU, "");
    // With y = 0 the weight does not show, so this proof verifies and its matrices are kept.
    prover.prove(Chain { y: 0, weight: 2, ..scene.chain.clone() }, &key).unwrap();
    let proved = prover.job(&key).prove(scene.chain.clone()).unwrap();
    scene.assert_valid(&proved.proof, &scene.chain);
    assert!(proved.attempts.is_empty() && scene.recordings() == 2);
    scene.assert_proves_afresh();
    assert_eq!(scene.recordings(), 0);
}

#[test]
fn a_batch_that_finds_the_matrices_wrong_brings_the_right_ones_to_a_backend_once() {
    let scene = Scene::new();
    let (prover, key) = scene.prover(CPU, "");
    prover.prove(Chain { y: 0, weight: 2, ..scene.chain.clone() }, &key).unwrap();
    let (prover, key) = scene
        .prover(&format!("{}options.path = {:?}", faulty("count-loads"), scene.path("loads")), "threads = 4");
    let all_recording = Barrier::new(4);
    let circuit = |x| {
        let (runs, all_recording) = (Arc::new(AtomicUsize::new(0)), &all_recording);
        After(
            move || {
                if runs.fetch_add(1, SeqCst) == 1 {
                    all_recording.wait();
                }
                Ok(())
            },
            scene.with_x(x),
        )
    };
    prover.prove_batch((1..5).map(circuit), &key).unwrap();
    assert_eq!(fs::read_to_string(scene.path("loads")).unwrap().lines().count(), 2);
}

#[test]
fn another_circuit_is_named_as_that_and_leaves_the_cache_alone() {
    let scene = Scene::new();
    let (prover, key) = scene.prover(CPU, "");
    let refusal = |circuit| prover.prove(circuit, &key).unwrap_err();
    let longer = Chain { rows: 41, ..scene.chain.clone() };
    assert!(refusal(longer.clone()).to_string().ends_with("it has 40 public inputs, and this circuit 41"));
    // Before any proof has verified, nothing tells another circuit of the same sizes from a faulty backend.
    assert_eq!(refusal(Chain { weight: 2, ..scene.chain.clone() }).kind(), ErrorKind::NoBackend);
    assert_eq!(fs::read_dir(scene.path("cache")).unwrap().count(), 0);

    prover.prove(scene.chain.clone(), &key).unwrap();
    let good = fs::read(scene.cache_file()).unwrap();
    for other in
        [longer, Chain { weight: 2, ..scene.chain.clone() }, Chain { weight: 0, ..scene.chain.clone() }]
    {
        assert_eq!(refusal(other).kind(), ErrorKind::WrongCircuit);
    }
    scene.recordings();
    prover.prove(scene.chain.clone(), &key).unwrap();
    assert!(scene.recordings() == 0 && fs::read(scene.cache_file()).unwrap() == good);
}

#[test]
fn with_nowhere_to_cache_each_prover_records_once() {
    let scene = Scene::new();
    fs::write(scene.path("cache"), "a file, not a folder").unwrap();
    let (prover, key) = scene.prover(CPU, "");
    (0..2).for_each(|x| scene.assert_valid(&prover.prove(scene.with_x(x), &key).unwrap(), &scene.with_x(x)));
    assert_eq!(scene.recordings(), 1);
}

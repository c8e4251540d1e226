//! Recorded matrices, and what becomes of wrong ones.

use super::circuits::After;
use crate::support::{CPU, Chain, ChainSetup, faulty};
use proofrack::ErrorKind;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

#[test]
fn a_circuit_is_recorded_once_for_a_batch_and_not_again_in_a_later_prover() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    prover.prove_batch((0..6).map(|x| setup.with_x(x)), &key).unwrap();
    assert_eq!(setup.recordings(), 1);
    setup.assert_proves_afresh();
    assert_eq!(setup.recordings(), 0);
}

#[test]
fn a_damaged_cache_is_rebuilt_by_one_circuit_of_a_batch() {
    let setup = ChainSetup::new();
    setup.assert_proves_afresh();
    let good = fs::read(setup.cache_file()).unwrap();
    let flipped = |offset: usize| [&good[..offset], &[!good[offset]], &good[offset + 1..]].concat();
    let cuts = [0, 10, good.len() - 1].map(|end| good[..end].to_vec());
    for damaged in [4, 40, 70, good.len() / 2, good.len() - 1].map(flipped).into_iter().chain(cuts) {
        fs::write(setup.cache_file(), damaged).unwrap();
        let ((prover, key), _) = (setup.prover(CPU, ""), setup.recordings());
        let proofs = prover.prove_batch(vec![setup.chain.clone(); 3], &key).unwrap();
        proofs.iter().for_each(|proof| setup.assert_valid(proof, &setup.chain));
        assert!(setup.recordings() == 1 && fs::read(setup.cache_file()).unwrap() == good);
    }
}

#[test]
fn a_cache_that_is_damaged_while_in_use_still_gives_the_failing_constraint() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    prover.prove(setup.chain.clone(), &key).unwrap();
    fs::write(setup.cache_file(), "").unwrap();
    let error = prover.prove(Chain { flaw: Some(9), ..setup.chain.clone() }, &key).unwrap_err();
    assert_eq!(error.constraint(), Some(9));
}

#[test]
fn matrices_that_another_circuit_left_are_replaced_and_nothing_is_blamed() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    // With y = 0 the weight does not show, so this proof verifies and its matrices are kept.
    prover.prove(Chain { y: 0, weight: 2, ..setup.chain.clone() }, &key).unwrap();
    let proved = prover.job(&key).prove(setup.chain.clone()).unwrap();
    setup.assert_valid(&proved.proof, &setup.chain);
    assert!(proved.attempts.is_empty() && setup.recordings() == 2);
    setup.assert_proves_afresh();
    assert_eq!(setup.recordings(), 0);
}

#[test]
fn a_batch_that_finds_the_matrices_wrong_brings_the_right_ones_to_a_backend_once() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    prover.prove(Chain { y: 0, weight: 2, ..setup.chain.clone() }, &key).unwrap();
    let (prover, key) = setup.prover(
        &format!("{}options.path = {:?}", faulty("main", "count-loads", ""), setup.path("loads")),
        "threads = 4",
    );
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
            setup.with_x(x),
        )
    };
    prover.prove_batch((1..5).map(circuit), &key).unwrap();
    assert_eq!(fs::read_to_string(setup.path("loads")).unwrap().lines().count(), 2);
}

#[test]
fn another_circuit_is_named_as_that_and_leaves_the_cache_alone() {
    let setup = ChainSetup::new();
    let (prover, key) = setup.prover(CPU, "");
    let refusal = |circuit| prover.prove(circuit, &key).unwrap_err();
    let longer = Chain { rows: 41, ..setup.chain.clone() };
    assert!(refusal(longer.clone()).to_string().ends_with("it has 40 public inputs, and this circuit 41"));
    // Before any proof has verified, nothing tells another circuit of the same sizes from a faulty backend.
    assert_eq!(refusal(Chain { weight: 2, ..setup.chain.clone() }).kind(), ErrorKind::NoBackend);
    assert_eq!(fs::read_dir(setup.path("cache")).unwrap().count(), 0);

    prover.prove(setup.chain.clone(), &key).unwrap();
    let good = fs::read(setup.cache_file()).unwrap();
    for other in
        [longer, Chain { weight: 2, ..setup.chain.clone() }, Chain { weight: 0, ..setup.chain.clone() }]
    {
        assert_eq!(refusal(other).kind(), ErrorKind::WrongCircuit);
    }
    setup.recordings();
    prover.prove(setup.chain.clone(), &key).unwrap();
    assert!(setup.recordings() == 0 && fs::read(setup.cache_file()).unwrap() == good);
}

#[test]
fn with_nowhere_to_cache_each_prover_records_once() {
    let setup = ChainSetup::new();
    fs::write(setup.path("cache"), "a file, not a folder").unwrap();
    let (prover, key) = setup.prover(CPU, "");
    (0..2).for_each(|x| setup.assert_valid(&prover.prove(setup.with_x(x), &key).unwrap(), &setup.with_x(x)));
    assert_eq!(setup.recordings(), 1);
}

#[test]
fn a_recording_that_the_cache_cannot_hold_counts_against_the_budget() {
    let setup = ChainSetup::new();
    // That is just what making a witness takes.
    let (prover, key) = setup.prover(CPU, "memory = 4096");
    (0..2).for_each(|_| setup.assert_valid(&prover.prove(setup.chain.clone(), &key).unwrap(), &setup.chain));
    let left = 4096 - setup.cache_file().metadata().unwrap().len();
    fs::remove_dir_all(setup.path("cache")).unwrap();
    fs::write(setup.path("cache"), "a file, not a folder").unwrap();
    let (prover, key) = setup.prover(CPU, "memory = 4096");
    let error = (0..2).find_map(|_| prover.prove(setup.chain.clone(), &key).err()).unwrap();
    assert!(error.to_string().ends_with(&format!("allows {left}")), "{error}");
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
}

#[test]
fn a_keys_point_outside_its_subgroup_is_blamed_on_the_key_and_not_on_the_cache() {
    let mut setup = ChainSetup::new();
    setup.assert_proves_afresh();
    let point_near = |byte| {
        let mut bytes = setup.params.h[0].to_compressed();
        bytes[10] ^= byte;
        Option::from(blstrs::G1Affine::from_compressed_unchecked(&bytes))
    };
    let stray = (1..=u8::MAX).find_map(point_near).unwrap();
    Arc::make_mut(&mut setup.params.h)[0] = stray;
    let ((prover, key), _) = (setup.prover(CPU, ""), setup.recordings());
    let error = prover.prove(setup.chain.clone(), &key).unwrap_err();
    assert!(
        error.to_string().starts_with("the parameters: ") && error.to_string().contains("subgroup"),
        "{error}"
    );
    assert_eq!((error.kind(), setup.recordings()), (ErrorKind::BadInput, 0));
}

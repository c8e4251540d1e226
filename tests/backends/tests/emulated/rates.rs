//! Measuring and caching the cost model's rates, on an emulated card whose kernels take whatever time a test says.

use crate::setup::Setup;
use proofrack_loader::LoadedKey;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;

const ALWAYS: &[(&str, &str)] = &[("measure_rates", "true")];

/// The ms of each affine accumulation, where one in XYZZ form takes 10.
const QUICK_AFFINE: f32 = 0.2;
const SLOW_AFFINE: f32 = 50.0;

/// Opens a backend and loads a key for so many proofs, and tells whether that timed any MSM. The key has no tables.
fn load(
    setup: &Setup,
    options: &[(&str, &str)],
    proofs: u64,
    mut affine_ms: impl FnMut() -> f32 + Send + 'static,
) -> (LoadedKey, bool) {
    let (sender, timed) = mpsc::channel();
    let options = [options, &[("quotient_copies", "1"), ("witness_copies", "1")]].concat();
    let backend = setup.open(&options).unwrap();
    let is_named = |kernel: &str, words: &[&str]| words.iter().any(|word| kernel.contains(word));
    setup.emulator.set_launch_hook(Some(Box::new(move |launch| match launch.kernel {
        kernel if kernel.ends_with("accumulate_affine") => Some(affine_ms()),
        kernel if kernel.ends_with("accumulate") => sender.send(()).ok().and(Some(10.0)),
        kernel => is_named(
            kernel,
            &["_bins", "_buckets", "_tiles", "transpose", "merge", "subtrees", "results", "double"],
        )
        .then_some(0.1),
    })));
    let key = setup.load_for(&backend, Some(proofs)).unwrap();
    setup.emulator.set_launch_hook(None);
    (key, timed.try_recv().is_ok())
}

/// Whether a proof with the key, which must be right, accumulates any of G1 in affine form.
fn is_affine(setup: &Setup, key: &LoadedKey) -> bool {
    setup.launches(key).iter().any(|launch| launch.kernel.ends_with("g1_accumulate_affine"))
}

fn rates_folder() -> PathBuf {
    crate::cache_folder().join("proofrack/rates-v1")
}

#[test]
fn the_plan_follows_the_measured_rates_and_the_proof_does_not() {
    for (affine_ms, expected) in [(QUICK_AFFINE, true), (SLOW_AFFINE, false)] {
        let setup = Setup::new();
        let (key, _) = load(&setup, ALWAYS, 1, move || affine_ms);
        assert_eq!(is_affine(&setup, &key), expected);
    }
}

#[test]
fn only_a_key_with_much_work_ahead_is_delayed_by_measuring() {
    let setup = Setup::new();
    let measures = |options, proofs| load(&setup, options, proofs, || QUICK_AFFINE).1;
    assert!(!measures(&[], 1) && !measures(&[("measure_rates", "false")], u64::MAX));
    assert!(measures(&[], u64::MAX));
}

#[test]
fn cached_rates_serve_any_key_on_the_same_card_with_the_same_limits() {
    let setup = Setup::new();
    let affine_and_measured = |options| {
        let (key, measured) = load(&setup, options, 1, || QUICK_AFFINE);
        (is_affine(&setup, &key), measured)
    };
    assert_eq!(affine_and_measured(ALWAYS), (true, true));
    assert_eq!(affine_and_measured(&[]), (true, false));
    assert_eq!(affine_and_measured(&[("measure_rates", "false")]), (false, false));

    setup.emulator.set_arch(90);
    let measures = |options| load(&setup, options, 1, || QUICK_AFFINE).1;
    let held = [ALWAYS[0], ("hold_to", "sm_80")];
    assert_eq!([measures(ALWAYS), measures(ALWAYS), measures(&held)], [true, false, true]);
}

#[test]
fn a_damaged_cache_is_replaced_and_an_unwritable_one_does_no_harm() {
    let setup = Setup::new();
    let measures = || load(&setup, ALWAYS, 1, || QUICK_AFFINE).1;
    assert!(measures());
    fs::write(fs::read_dir(rates_folder()).unwrap().next().unwrap().unwrap().path(), [7; 144]).unwrap();
    assert_eq!([measures(), measures()], [true, false]);

    fs::remove_dir_all(rates_folder()).unwrap();
    fs::write(rates_folder(), "not a folder").unwrap();
    assert!(is_affine(&setup, &load(&setup, ALWAYS, 1, || QUICK_AFFINE).0));
}

#[test]
fn a_passing_disturbance_is_outvoted_and_times_that_never_settle_are_not_kept() {
    let setup = Setup::new();
    let mut ms = QUICK_AFFINE;
    let (key, _) = load(&setup, ALWAYS, 1, move || {
        ms *= 1.2;
        ms
    });
    assert!(!is_affine(&setup, &key) && !rates_folder().exists());

    let mut first = Some(SLOW_AFFINE);
    let (key, _) = load(&setup, ALWAYS, 1, move || first.take().unwrap_or(QUICK_AFFINE));
    assert!(is_affine(&setup, &key));
}

#[test]
fn a_card_with_no_room_to_be_timed_still_takes_a_small_key() {
    let setup = Setup::new();
    let (key, measured) = load(&setup, &[ALWAYS[0], ("memory", "4 MiB")], 1, || QUICK_AFFINE);
    assert!(!measured);
    setup.assert_proves(&key);
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "it emulates millions of additions")]
fn the_trials_stay_within_their_memory_when_the_kernels_really_run() {
    let setup = Setup::new();
    let (backend, mut seen) = (setup.open(ALWAYS).unwrap(), 0);
    // The first three MSMs are G1's first round. With no time passing, it never settles, and what follows need not run.
    setup.emulator.set_launch_hook(Some(Box::new(move |launch| {
        let is_trial = launch.kernel.contains("accumulate");
        seen += u32::from(is_trial);
        (seen > 3 && (is_trial || launch.kernel.contains("merge") || launch.kernel.contains("sum_")))
            .then_some(0.0)
    })));
    let key = setup.load(&backend).unwrap();
    setup.emulator.set_launch_hook(None);
    setup.assert_proves(&key);
}

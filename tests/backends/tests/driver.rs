//! How the CUDA backend treats its driver, seen through the emulator's counters and faults.

use blstrs::Scalar;
use ff::Field;
use proofrack_backend_tests::{Basis, Instance, Points, SyntheticKey, seeded};
use proofrack_emulator::{Emulator, Schedule};
use proofrack_loader::{Backend, Call, LoadedKey, Plugin, Settings};
use proofrack_plugin_api::{Proof, Result, abi};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The emulator's state belongs to the process, so these tests have it one at a time.
struct Rig {
    emulator: &'static Emulator,
    plugin: Plugin,
    instance: Instance,
    key: SyntheticKey,
    _turn: MutexGuard<'static, ()>,
}

impl Rig {
    /// A and L differ by one wire, so they share a sort and both need spreading.
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let (_turn, rng) = (TURN.lock().unwrap_or_else(PoisonError::into_inner), &mut seeded(1));
        let value = |wire: u64| Scalar::from(wire % 3).pow_vartime([1000 + wire]);
        let mut instance = Instance::new(1, (0..45).map(value).collect());
        instance.constrain((2..46).map(|wire| (wire, 5.into())).collect(), vec![(3, 1.into())]);
        let key = SyntheticKey::new(&instance, Basis::BELLPERSON, Points::Distinct, rng);
        let library = std::env::current_exe().unwrap().with_file_name("libproofrack_cuda.so");
        // SAFETY: it is this project's plugin.
        let plugin = unsafe { Plugin::load(&library) }.unwrap();
        let emulator = proofrack_emulator::install();
        emulator.set_schedule(Schedule::AtOnce);
        Self { emulator, plugin, instance, key, _turn }
    }

    fn open(&self, options: &[(&str, &str)]) -> Result<Backend> {
        let options = options.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.plugin.open(&Settings { options, threads: Some(2), ..Settings::default() })
    }

    fn load(&self, backend: &Backend) -> Result<LoadedKey> {
        backend.load_key(self.key.key.source(Some(1)), &Call::default())
    }

    fn prove(&self, key: &LoadedKey) -> Result<Proof> {
        key.prove(self.instance.witness().view(), &Call::default())
    }

    fn assert_proves(&self, key: &LoadedKey) {
        assert!(self.prove(key).unwrap() == self.key.oracle_proof(&self.instance));
    }

    /// Runs `work` once for each allocation that it makes, with that one failing. Returns their number.
    fn fail_each_allocation<T>(&self, work: impl Fn() -> Result<T>) -> u64 {
        let (made, live) = (self.emulator.allocations_made(), self.emulator.live_objects());
        assert!(work().is_ok());
        let count = self.emulator.allocations_made() - made;
        for spared in 0..count {
            self.emulator.fail_allocation_after(spared);
            let error = work().err().expect("a failed allocation fails the call");
            assert_eq!(error.status(), abi::STATUS_OUT_OF_MEMORY, "allocation {spared}: {error}");
            assert!(error.to_string().contains("CUDA_ERROR_OUT_OF_MEMORY"), "{error}");
            assert_eq!(self.emulator.live_objects(), live, "allocation {spared} leaks");
        }
        count
    }
}

#[test]
fn each_failed_allocation_is_out_of_memory_and_leaves_the_backend_whole() {
    let rig = Rig::new();
    assert!(rig.fail_each_allocation(|| rig.open(&[])) >= 4);
    let backend = rig.open(&[]).unwrap();
    let earlier = rig.load(&backend).unwrap();
    assert!(rig.fail_each_allocation(|| rig.load(&backend)) > 50);
    rig.assert_proves(&earlier);
    rig.assert_proves(&rig.load(&backend).unwrap());
}

#[test]
fn a_proof_allocates_pins_and_loads_nothing() {
    let rig = Rig::new();
    let key = rig.load(&rig.open(&[]).unwrap()).unwrap();
    let counts = || {
        [Emulator::allocations_made, Emulator::modules_loaded, Emulator::live_objects]
            .map(|count| count(rig.emulator))
    };
    let before = counts();
    (0..3).for_each(|_| rig.assert_proves(&key));
    assert_eq!(counts(), before);
}

#[test]
fn digits_that_are_spread_over_more_buckets_than_a_tile_counts_are_sorted_too() {
    let rig = Rig::new();
    let backend = rig.open(&[("witness_copies", "17"), ("witness_window", "15")]).unwrap();
    rig.assert_proves(&rig.load(&backend).unwrap());
}

#[test]
fn a_head_start_of_any_length_waits_for_its_values_however_late_the_streams_run() {
    let rig = Rig::new();
    for (percent, schedule) in
        [("10", Schedule::Late), ("60", Schedule::CopiesFirst), ("100", Schedule::Late)]
    {
        rig.emulator.set_schedule(schedule);
        rig.assert_proves(&rig.load(&rig.open(&[("head_start", percent)]).unwrap()).unwrap());
    }
}

#[test]
fn closing_the_backend_frees_all_that_it_had() {
    let rig = Rig::new();
    rig.assert_proves(&rig.load(&rig.open(&[]).unwrap()).unwrap());
    assert_eq!(rig.emulator.live_objects(), 0);
}

#[test]
fn the_memory_option_bounds_all_keys_together() {
    let rig = Rig::new();
    let backend = rig.open(&[("memory", "4 MiB")]).unwrap();
    let mut keys: Vec<_> = (0..100).map_while(|_| rig.load(&backend).ok()).collect();
    assert!((1..100).contains(&keys.len()));
    assert_eq!(rig.load(&backend).err().unwrap().status(), abi::STATUS_OUT_OF_MEMORY);
    keys.pop();
    rig.assert_proves(&rig.load(&backend).unwrap());
}

#[test]
fn a_faulted_context_is_a_lost_device() {
    let rig = Rig::new();
    let key = rig.load(&rig.open(&[]).unwrap()).unwrap();
    rig.emulator.set_lost(true);
    let outcome = rig.prove(&key);
    rig.emulator.set_lost(false);
    assert_eq!(outcome.err().map(|error| error.status()), Some(abi::STATUS_DEVICE_LOST));
}

#[test]
fn devices_are_listed_and_a_missing_one_is_unavailable() {
    let rig = Rig::new();
    let devices = rig.plugin.devices().unwrap();
    assert_eq!(devices.len(), 1);
    assert_eq!(devices[0].uuid.as_deref(), Some("GPU-e0e0e0e0-e0e0-e0e0-e0e0-e0e0e0e0e0e0"));
    let error = rig.plugin.open(&Settings { devices: vec![1], ..Settings::default() }).err().unwrap();
    assert_eq!(error.status(), abi::STATUS_UNAVAILABLE);
    assert!(error.to_string().contains("no CUDA device 1"), "{error}");
}

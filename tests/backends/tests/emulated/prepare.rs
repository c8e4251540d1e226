//! Preparing a key on the CUDA backend, in batches and short of memory, seen through the emulator's counters and schedules.

use blstrs::Scalar;
use ff::Field;
use parking_lot::{Mutex, MutexGuard};
use proofrack_backend_tests::{Basis, Instance, PointPattern, SyntheticKey, seeded};
use proofrack_conform::oracle::{mixed_values, random_row};
use proofrack_emulator::{Emulator, Schedule};
use proofrack_loader::{Backend, Call, Plugin, Preparation, Settings};
use proofrack_plugin_api::curve::ScalarField;
use proofrack_plugin_api::{Error, Matrix, Query, Result, abi};

/// The CUDA plugin on the emulator, with a circuit and its key.
struct Setup {
    plugin: Plugin,
    instance: Instance,
    key: SyntheticKey,
    emulator: MutexGuard<'static, &'static Emulator>,
}

impl Setup {
    /// The wires and the terms take several batches of 64, and wire 0's column of C crosses from one to the next.
    fn new(rows: usize, form: abi::QuotientForm) -> Self {
        let ((emulator, plugin), rng, wires) = (crate::lock_emulator(), &mut seeded(rows), 150);
        let mut instance = Instance::new(1, mixed_values(wires - 1, rng));
        let power = |exponent: usize| Scalar::from(2).pow_vartime([exponent as u64]);
        for row in 0..rows {
            let packed =
                (0..25).map(|bit| (if bit % 2 == 0 { 0 } else { 6 * bit + row }, power(10 * bit + row)));
            let a = [random_row(2, wires, rng), vec![(0, -power(row))]].concat();
            instance.constraints.push([a, random_row(row, wires, rng), packed.collect()]);
        }
        let key = SyntheticKey::new(&instance, Basis { form, root_exponent: 1 }, PointPattern::Distinct, rng);
        Self { emulator, plugin, instance, key }
    }

    fn open(&self, memory: u64) -> Backend {
        let options =
            [("chunk", 64), ("memory", memory)].map(|(name, value)| (name.into(), value.to_string()));
        self.plugin
            .open(&Settings { options: options.into(), threads: Some(2), ..Settings::default() })
            .unwrap()
    }

    fn prepare(
        &self,
        backend: &Backend,
        call: &Call,
        write_points: &proofrack_loader::WritePoints<'_>,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<()> {
        let (mut row_offsets, mut wires, mut dictionary) = (vec![0], Vec::new(), Vec::new());
        for [_, _, c] in &self.instance.constraints {
            wires.extend(c.iter().map(|&(wire, _)| wire as u32));
            dictionary.extend(c.iter().map(|(_, coefficient)| coefficient.to_scalar()));
            row_offsets.push(wires.len() as u64);
        }
        row_offsets.resize(row_offsets.len() + self.instance.inputs, wires.len() as u64);
        let coefficients = Vec::from_iter(0..wires.len() as u32);
        let c = Matrix { row_offsets: &row_offsets, wires: &wires, coefficients: &coefficients };
        let key = self.key.key.source(None);
        backend.prepare(&Preparation { key, c, coefficients: &dictionary, write_points, progress }, call)
    }

    /// The failure of a call that is stopped from the start, which takes no time.
    fn stopped(&self, memory: u64) -> Error {
        let call = Call::default();
        call.stop();
        self.prepare(&self.open(memory), &call, &|_, _, _| Ok(()), &drop).unwrap_err()
    }
}

#[test]
fn the_least_memory_that_is_not_refused_gives_the_oracles_points_however_late_the_device_runs() {
    for (schedule, form) in
        [(Schedule::Late, abi::QUOTIENT_COSET_LAGRANGE), (Schedule::CopiesFirst, abi::QUOTIENT_MONOMIAL)]
    {
        let setup = Setup::new(3, form);
        let (mut refused, mut enough) = (1, 16 << 20);
        while enough - refused > 1 {
            let middle = u64::midpoint(refused, enough);
            let is_refused = setup.stopped(middle).to_string().starts_with("preparing the key needs");
            (refused, enough) = if is_refused { (middle, enough) } else { (refused, middle) };
        }
        assert_eq!(setup.stopped(refused).status(), abi::STATUS_OUT_OF_MEMORY);

        setup.emulator.set_schedule(schedule);
        let right = setup.key.oracle_preparation(&setup.instance);
        let written = Mutex::new(right.each_ref().map(|limbs| vec![1; limbs.len()]));
        let write = |query: Query, first: usize, limbs: &[u64]| {
            written.lock()[query as usize][12 * first..][..limbs.len()].copy_from_slice(limbs);
            Ok(())
        };
        let shares = Mutex::new(Vec::new());
        setup
            .prepare(&setup.open(enough), &Call::default(), &write, &|share| shares.lock().push(share))
            .unwrap();
        assert!(written.into_inner() == right);
        let shares = shares.into_inner();
        assert!(shares.is_sorted() && matches!(shares[..], [0.0, .., 0.9..1.0, 1.0]), "{shares:?}");
    }
}

#[test]
fn a_preparation_ends_at_the_next_batch_once_it_is_stopped_or_cannot_write_and_frees_all() {
    let setup = Setup::new(1, abi::QUOTIENT_MONOMIAL);
    let (backend, call, batches) = (setup.open(16 << 20), Call::default(), Mutex::new(0));
    let stop = |_| {
        *batches.lock() += 1;
        call.stop();
    };
    let error = setup.prepare(&backend, &call, &|_, _, _| Ok(()), &stop).unwrap_err();
    assert_eq!((error.status(), batches.into_inner()), (abi::STATUS_CANCELLED, 1));

    let live = setup.emulator.live_objects();
    let full = |_, _, _: &[u64]| Err(Error::failed("the disk is full"));
    let error = setup.prepare(&backend, &Call::default(), &full, &drop).unwrap_err();
    assert!(error.to_string().contains("the disk is full"), "{error}");
    assert_eq!(setup.emulator.live_objects(), live);
}

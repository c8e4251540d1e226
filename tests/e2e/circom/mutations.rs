//! Seeded damage to a good file of each kind: no parser panics, or asks for much more memory than its input.

use crate::support::{Workdir, ZKEY, in_own_process};
use proofrack_circuits::Workload;
use proofrack_formats::Recording;
use proofrack_groth16::CurveKind;
use proofrack_test_parsers::{
    Parser, circuit, json_witness, message, proof, proving_key, public_inputs, recording, verifying_key,
    witness,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::alloc::{GlobalAlloc, Layout, System};
use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// No parser needs a larger allocation for these files. A damaged count that is believed asks for far more.
const MOST_BYTES: usize = 32 << 20;

/// The largest allocation of the whole process, which is why each test here has a process of its own.
static LARGEST: AtomicUsize = AtomicUsize::new(0);

/// Every test of this binary allocates through here, so it writes only when there is a new maximum.
fn record(size: usize) {
    if size > LARGEST.load(Relaxed) {
        LARGEST.fetch_max(size, Relaxed);
    }
}

struct PeakAllocator;

#[global_allocator]
static ALLOCATOR: PeakAllocator = PeakAllocator;

// SAFETY: the system's allocator does all of the work.
unsafe impl GlobalAlloc for PeakAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(size);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Most counts lie near the start of a file, so half of the damage goes there.
fn damage(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    let reach = if rng.r#gen() { bytes.len().min(160) } else { bytes.len() };
    let at = rng.gen_range(0..reach);
    let end = bytes.len().min(at + rng.gen_range(1..64));
    match rng.gen_range(0..8) {
        0 => bytes.truncate(at.max(1)),
        1 => bytes[at..end].fill([0, 0xff, b'9'][rng.gen_range(0..3)]),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        3 => drop(bytes.drain(at + 1..end)),
        4 => bytes[at] ^= 1 << rng.gen_range(0..8),
        _ => {
            let count: u32 =
                [0, 1, 2, 1 << 24, 1 << 28, 1 << 31, u32::MAX - 1, u32::MAX][rng.gen_range(0..8)];
            bytes[at / 4 * 4..].iter_mut().zip(count.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
    }
}

fn survives(rounds: usize) {
    for curve in CurveKind::ALL {
        let (dir, mut rng) = (Workdir::with_zkey("dense:4", curve), StdRng::seed_from_u64(rounds as u64));
        dir.run("groth16 prove").exits(0);
        dir.run(&format!("prove --key {ZKEY} --witness witness.wtns --proof proof.bin")).exits(0);
        if curve == CurveKind::Bn254 {
            dir.write("witness.json", dir.witness_json("witness.wtns").to_string());
        }
        let r1cs = "dense:4".parse::<Workload>().unwrap().on(curve).r1cs();
        Recording::of(r1cs.view())
            .write(&File::create(dir.path("recording")).unwrap(), &[7; 32], 100)
            .unwrap();
        let files: [(_, Parser); 12] = [
            (ZKEY, proving_key),
            (ZKEY, verifying_key),
            ("circuit.params", proving_key),
            ("verification_key.json", verifying_key),
            ("circuit.r1cs", circuit),
            ("witness.wtns", witness),
            ("witness.wtns", message),
            ("recording", recording),
            ("witness.json", json_witness),
            ("proof.json", proof),
            ("proof.bin", proof),
            ("public.json", public_inputs),
        ];
        for (name, parse) in files.into_iter().filter(|(name, _)| dir.path(name).exists()) {
            let (good, mut refused) = (dir.read(name), 0);
            parse(&good).unwrap();
            for round in 0..rounds {
                let mut bytes = good.clone();
                (0..rng.gen_range(1..3)).for_each(|_| damage(&mut bytes, &mut rng));
                refused += usize::from(parse(&bytes).is_err());
                assert!(LARGEST.load(Relaxed) <= MOST_BYTES, "{name} on {curve}, round {round}");
            }
            assert!(refused > rounds / 2, "{name} on {curve}: only {refused} were refused");
        }
    }
}

#[test]
fn no_parser_panics_or_runs_away_on_a_damaged_file() {
    in_own_process(|| survives(200));
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow")]
fn nor_on_many_more() {
    in_own_process(|| survives(5000));
}

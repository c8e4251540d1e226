//! Seeded damage to a good file of each kind: no parser panics, or asks for much more memory than its input.

use crate::scene::{Scene, ZKEY};
use proofrack_circom_tests::{
    Parser, circuit, message, proof, proving_key, public_inputs, verifying_key, witness,
};
use proofrack_groth16::CurveKind;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// No test of this program needs more at once. A damaged count that is believed asks for far more.
const MOST_BYTES: usize = 32 << 20;

static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: the system's allocator does all of the work.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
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
        let (scene, mut rng) = (Scene::of("dense:4", curve), StdRng::seed_from_u64(rounds as u64));
        scene.run(0, "groth16 prove");
        scene.run(0, &format!("prove --key {ZKEY} --witness witness.wtns --proof proof.bin"));
        let files: [(_, Parser); 10] = [
            (ZKEY, proving_key),
            (ZKEY, verifying_key),
            ("circuit.params", proving_key),
            ("verification_key.json", verifying_key),
            ("circuit.r1cs", circuit),
            ("witness.wtns", witness),
            ("witness.wtns", message),
            ("proof.json", proof),
            ("proof.bin", proof),
            ("public.json", public_inputs),
        ];
        for (name, parse) in files.into_iter().filter(|(name, _)| scene.path(name).exists()) {
            let (good, mut refused) = (scene.read(name), 0);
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
    survives(200);
}

#[test]
#[ignore = "slow"]
fn nor_on_many_more() {
    survives(5000);
}

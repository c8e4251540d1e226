//! Seeded damage to a good input of each kind: no reader panics, or asks for much more memory than its input.

use crate::support::damage::{MOST_BYTES, damage, largest_allocation};
use crate::support::filecoin::with_filecoin_folder;
use crate::support::sector::SECTOR;
use crate::support::vanilla::{Post, SNAP, WINDOW, WINNING, bytes_of};
use proofrack_test_parsers::filecoin::{json, vanilla_proof};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The readers turn a panic of the Filecoin crates into an error, so only the hook sees it.
static PANICS: AtomicUsize = AtomicUsize::new(0);

type Reader = fn(&[u8]) -> bool;

/// What [`vanilla_proof`] takes for an input with one vanilla proof.
fn unwrapped(input: &Value, fields: [&str; 3]) -> Vec<u8> {
    fields.iter().map(|field| &input[field]).chain([&input["vanilla_proofs"][0]]).flat_map(bytes_of).collect()
}

/// Changes a number or the length of a list, anywhere in a value, and so keeps it JSON.
fn reshape(value: &mut Value, rng: &mut StdRng) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            // Most of a sector's JSON is in one field, so each field's chance follows its size.
            let sizes = fields.values().map(|field| field.to_string().len().isqrt());
            let chosen = rng.sample(rand::distributions::WeightedIndex::new(sizes).unwrap());
            reshape(fields.values_mut().nth(chosen).unwrap(), rng);
        }
        Value::Array(items) if !items.is_empty() => {
            let index = rng.gen_range(0..items.len());
            match rng.gen_range(0..12) {
                0 => items.truncate(index),
                1 => items.push(items[index].clone()),
                2 if items[0].is_number() => items.fill(json!(255)),
                _ => reshape(&mut items[index], rng),
            }
        }
        other => *other = json!([0, 1, 8, 255, u64::MAX][rng.gen_range(0..5)]),
    }
}

fn survives(rounds: usize) {
    let (window, winning) = (Post::new(WINDOW, &[7]).input(), Post::new(WINNING, &[7]).input());
    let (commit1, mut rng) = (json!(SECTOR.commit1), StdRng::seed_from_u64(rounds as u64));
    let inputs: [(_, _, Reader); 5] = [
        ("a WindowPoSt", unwrapped(&window, ["randomness"; 3]), vanilla_proof),
        ("a WinningPoSt", unwrapped(&winning, ["randomness"; 3]), vanilla_proof),
        ("an update", unwrapped(&SNAP, ["comm_r_old", "comm_r_new", "comm_d_new"]), vanilla_proof),
        ("a WindowPoSt's JSON", window.to_string().into(), json),
        ("a sector's JSON", commit1.to_string().into(), json),
    ];
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Relaxed);
        report(panic);
    }));
    let run = |name: &str, read: Reader, damaged: &mut dyn FnMut() -> Vec<u8>| {
        let mut refused = 0;
        for round in 0..rounds {
            refused += usize::from(!read(&damaged()));
            assert!(PANICS.load(Relaxed) == 0 && largest_allocation() <= MOST_BYTES, "{name}, round {round}");
        }
        assert!(refused > rounds / 2, "{name}: only {refused} were refused");
    };
    for (name, good, read) in inputs {
        assert!(read(&good), "{name}");
        run(name, read, &mut || {
            let mut bytes = good.clone();
            damage(&mut bytes, &mut rng);
            bytes
        });
    }
    run("a sector's values", json, &mut || {
        let mut input = commit1.clone();
        reshape(&mut input, &mut rng);
        input.to_string().into()
    });
}

#[test]
fn no_reader_panics_or_runs_away_on_a_damaged_input() {
    with_filecoin_folder(|| survives(100));
}

#[test]
#[cfg_attr(not(slow_tests), ignore = "slow")]
fn nor_on_many_more() {
    with_filecoin_folder(|| survives(1000));
}

//! A program that is its own worker, and that has no thread or child left once its prover is dropped.
//!
//! `backends.rs` runs it with two configs: in the first a worker crashes, and in the second a plugin panics in this process.

#[path = "../support/chain.rs"]
mod chain;

use chain::{Chain, parameters};
use proofrack::{Cause, Prover};
use std::fs;
use std::time::{Duration, Instant};

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

fn children() -> usize {
    let parent = format!("\nPPid:\t{}\n", std::process::id());
    let is_child = |process: &fs::DirEntry| {
        fs::read_to_string(process.path().join("status")).is_ok_and(|it| it.contains(&parent))
    };
    fs::read_dir("/proc").unwrap().flatten().filter(is_child).count()
}

fn main() {
    proofrack::enable_workers();
    let configs: [String; 2] = Vec::from_iter(std::env::args().skip(1)).try_into().expect("two configs");
    let params = parameters(Chain::new());
    // This starts bellperson's own threads.
    bellperson::groth16::create_random_proof(Chain::new(), &params, &mut rand::thread_rng()).unwrap();
    let before = threads();
    for (config, cause) in configs.into_iter().zip([Cause::Crash, Cause::Panic]) {
        let prover = Prover::with_config(config).unwrap();
        let key = prover.key_from_parameters(&params).unwrap();
        let proved = prover.job(&key).prove(Chain::new()).unwrap();
        assert!(Chain::new().is_proved_by(&proved.proof, &params));
        assert!(proved.attempts[0].fault.cause == cause && children() > 0 && threads() > before);

        drop(prover);
        assert_eq!(children(), 0);
        let start = Instant::now();
        while threads() > before {
            assert!(start.elapsed() < Duration::from_secs(30), "{} threads are left", threads() - before);
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

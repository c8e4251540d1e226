//! A program that is its own worker, and that has nothing left over once its prover is dropped.

#[allow(dead_code, reason = "the other tests use the rest")]
mod scene;

use proofrack::Cause;
use scene::{CPU, Scene, faulty};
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
    if std::env::args().any(|argument| argument == "--list") {
        return;
    }
    let scene = Scene::new();
    // This starts bellperson's own threads.
    bellperson::groth16::create_random_proof(scene.chain.clone(), &scene.params, &mut rand::thread_rng())
        .unwrap();
    let before = threads();
    for (config, cause) in
        [(faulty("segfault"), Cause::Crash), (faulty("panic") + "isolation = 'none'\n", Cause::Panic)]
    {
        let (prover, key) = scene.prover(&(config + CPU), "");
        let proved = prover.job(&key).prove(scene.chain.clone()).unwrap();
        scene.assert_valid(&proved.proof, &scene.chain);
        assert!(proved.attempts[0].fault.cause == cause && children() > 0 && threads() > before);

        drop(prover);
        assert_eq!(children(), 0);
        let start = Instant::now();
        while threads() > before {
            assert!(start.elapsed() < Duration::from_secs(30), "{} threads are left", threads() - before);
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    println!("a dropped prover leaves no worker and no thread ... ok");
}

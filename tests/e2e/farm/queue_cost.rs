//! A benchmark of the queue alone.
//!
//! Its witnesses do not fit the key. So each job takes every step of a real one, from the client to a
//! node's engine and back, but is never proved.

use crate::support::{TestFarm, Workdir, honest, submission};
use proofrack_circuits::Workload;
use proofrack_formats::Witness;
use proofrack_groth16::CurveKind;
use std::time::{Duration, Instant};

/// The processor time of a process, from its ticks of 10 ms.
pub fn busy_ms(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    10.0 * stat
        .rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
}

/// Each job's time, sorted.
fn run(farm: &TestFarm, witness: &Witness, clients: usize, jobs: usize) -> Vec<Duration> {
    let client = || {
        let client = farm.client();
        let job = |_| {
            let start = Instant::now();
            let job = client.submit(&submission(), None, &witness.to_message(), None, true).unwrap();
            assert!(
                job.tries.len() == 1
                    && job.total_ms.is_some()
                    && job.error.unwrap().message.contains("wires")
            );
            start.elapsed()
        };
        Vec::from_iter((0..jobs / clients).map(job))
    };
    let mut times: Vec<_> = std::thread::scope(|scope| {
        Vec::from_iter((0..clients).map(|_| scope.spawn(client)))
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    times.sort();
    times
}

#[test]
#[cfg_attr(not(all(slow_tests, has_nats)), ignore = "a slow benchmark, which needs nats-server")]
fn the_queue_carries_every_job_once() {
    // A node fetches no witness that is too large for its key.
    let large = Workdir::of("dense:17", 1);
    let copy = || {
        let dir = Workdir::new();
        ["k.params", "c.r1cs"].into_iter().for_each(|name| dir.write(name, large.read(name)));
        dir
    };
    for (log_wires, jobs) in [(7, 12_000), (13, 2000), (16, 240)] {
        let farm = TestFarm::start();
        let nodes = ["a", "b"]
            .map(|name| farm.launch_node(copy(), name, &honest("cpu"), "prefetch = 2\nlease_ms = 15000"));
        ["a", "b"].into_iter().for_each(|name| farm.await_node(name));
        let packed = format!("dense:{log_wires}").parse::<Workload>().unwrap().witness();
        let witness = Witness::copy_of("w", CurveKind::Bls12_381, packed.view()).unwrap();
        let alone = run(&farm, &witness, 1, jobs / 4);

        let busy = || [busy_ms(farm.server.id()), nodes.iter().map(|node| busy_ms(node.process.id())).sum()];
        let (before, start) = (busy(), Instant::now());
        run(&farm, &witness, 8, jobs);
        let rate = jobs as f64 / start.elapsed().as_secs_f64();
        farm.await_cleanup();
        let [server_ms, node_ms] = [0, 1].map(|index| (busy()[index] - before[index]) / jobs as f64);
        println!(
            "{} KiB: alone, median {:.2?}; 8 clients, {rate:.1} jobs/s; for each job, server {server_ms:.2} ms and nodes {node_ms:.2} ms of processor time",
            witness.to_message().len() >> 10,
            alone[alone.len() / 2],
        );
    }
}

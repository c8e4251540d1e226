//! Seeded damage to a good file of each kind: no parser panics, or asks for much more memory than its input.

use crate::support::damage::{MOST_BYTES, damage, largest_allocation};
use crate::support::{Workdir, ZKEY, in_own_process};
use proofrack_circuits::Workload;
use proofrack_formats::Recording;
use proofrack_groth16::CurveKind;
use proofrack_test_parsers::{
    GRAPH, INPUT, Parser, circuit, circuit_input, graph, json_witness, message, proof, proving_key,
    public_inputs, recording, verifying_key, witness,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::fs::File;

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
        dir.write("graph.bin", GRAPH);
        dir.write("input.json", INPUT);
        let files: [(_, Parser); 14] = [
            ("graph.bin", graph),
            ("input.json", circuit_input),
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
                assert!(largest_allocation() <= MOST_BYTES, "{name} on {curve}, round {round}");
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

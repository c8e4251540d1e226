//! Times the synthesis of a sector's first partition on one thread, by proofrack and by bellperson.
//!
//! `cargo bench -p proofrack-filecoin -- C1.json [RUNS]`. bellperson takes 18 GB for a 32 GiB sector.

use bellperson::SynthesisError;
use bellperson::groth16::{ParameterSource, VerifyingKey, create_proof};
use blstrs::{Bls12, G1Affine, G2Affine};
use proofrack_circuits::{synthesize, synthesize_quickly};
use proofrack_filecoin::Commit1;
use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

/// bellperson's synthesis is private. Its prover asks for the key just after it, and this ends the proof there.
struct NoKey;

type Points<P> = (Arc<Vec<P>>, usize);
type Refused<T> = Result<T, SynthesisError>;

impl ParameterSource<Bls12> for NoKey {
    type G1Builder = Points<G1Affine>;
    type G2Builder = Points<G2Affine>;

    fn get_vk(&self, _: usize) -> Refused<&VerifyingKey<Bls12>> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_h(&self, _: usize) -> Refused<Self::G1Builder> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_l(&self, _: usize) -> Refused<Self::G1Builder> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_a(&self, _: usize, _: usize) -> Refused<(Self::G1Builder, Self::G1Builder)> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_b_g1(&self, _: usize, _: usize) -> Refused<(Self::G1Builder, Self::G1Builder)> {
        Err(SynthesisError::MalformedVerifyingKey)
    }

    fn get_b_g2(&self, _: usize, _: usize) -> Refused<(Self::G2Builder, Self::G2Builder)> {
        Err(SynthesisError::MalformedVerifyingKey)
    }
}

fn time<T>(name: &str, runs: usize, run: impl Fn() -> T) -> Option<T> {
    let timed = |_| {
        let (start, result) = (Instant::now(), run());
        (start.elapsed(), result)
    };
    let mut results: Vec<_> = (0..runs).map(timed).collect();
    results.sort_by_key(|(elapsed, _)| *elapsed);
    let (median, result) = results.into_iter().nth(runs / 2)?;
    println!("{name:<32}{:>9.3} s", median.as_secs_f64());
    Some(result)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let path = arguments.next().ok_or("give the output of commit phase 1")?;
    let runs: usize = arguments.next().map_or(Ok(1), |runs| runs.parse())?;
    let commit = Commit1::parse(&path, &std::fs::read_to_string(&path)?)?;
    let circuit = || commit.circuits()[0].clone();

    let quick = time("proofrack", runs, || synthesize_quickly(circuit())).ok_or("no runs")??;
    let plain = time("with a variable for each wire", runs, || synthesize(circuit())).ok_or("no runs")??;
    assert!(quick.view().iter().eq(plain.view().iter()), "the two witnesses differ");
    let stopped = time("bellperson", runs, || create_proof(circuit(), NoKey, 1.into(), 1.into()));
    assert!(matches!(stopped, Some(Err(SynthesisError::MalformedVerifyingKey))));
    Ok(())
}

//! Many proofs in a row, of all subjects in turn, with the worker's memory sampled on the way.

use super::measure::mib;
use super::subject::Subject;
use crate::terminal::Progress;
use proofrack_engine::{Request, Result};
use proofrack_prover::Prover;
use serde::Serialize;

const SAMPLES: u32 = 10;

#[derive(Serialize)]
pub struct Report {
    backend: String,
    proofs: u32,
    memory: Vec<Sample>,
}

#[derive(Serialize)]
struct Sample {
    proofs: u32,
    host_bytes: u64,
    device_bytes: Option<u64>,
}

pub fn run(
    prover: &Prover,
    backend: &str,
    subjects: &[Subject],
    proofs: u32,
    progress: &Progress,
) -> Result<Report> {
    let (request, mut memory) = (Request { backend: Some(backend), ..Request::default() }, Vec::new());
    for (done, subject) in (1..=proofs).zip(subjects.iter().cycle()) {
        progress.say(format!("{backend}: proof {done} of {proofs}"));
        subject.prove(prover, &subject.jobs(done - 1..done)?[0], request)?;
        if done % proofs.div_ceil(SAMPLES) == 0 || done == proofs {
            let usage = prover.engine().usage(backend)?;
            let device_bytes = usage.device.map(|device| device.held_bytes);
            memory.push(Sample { proofs: done, host_bytes: usage.host_bytes, device_bytes });
        }
    }
    Ok(Report { backend: backend.into(), proofs, memory })
}

impl Report {
    pub fn lines(&self) -> Vec<String> {
        let sample = |Sample { proofs, host_bytes, device_bytes }: &Sample| {
            format!("  after {proofs}: host {}, device {}", mib(Some(*host_bytes)), mib(*device_bytes))
        };
        let summary = format!("{}: all {} proofs verified", self.backend, self.proofs);
        [summary].into_iter().chain(self.memory.iter().map(sample)).collect()
    }
}

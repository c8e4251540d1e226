//! What a benchmark proves: a key, and witnesses or an input for it.

use super::workload_files::FileMaker;
use crate::prepare;
use crate::scratch::ScratchFile;
use crate::terminal::Progress;
use proofrack_circuits::Workload;
use proofrack_engine::{Error, Proved, Request, Result};
use proofrack_formats::{Source, Witness, WitnessFile, WitnessShape, read_circuit_input};
use proofrack_groth16::CurveKind;
use proofrack_prover::{CircomInput, Key, KeyFiles, Prover};
use rayon::prelude::*;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub struct Subject {
    pub name: String,
    pub key: Arc<Key>,
    jobs: Jobs,
    /// The key's files, unless they have names.
    _scratch: Vec<ScratchFile>,
}

enum Jobs {
    Fresh(Workload),
    Fixed(Vec<Job>),
}

/// What one timed proof starts from.
#[derive(Clone)]
pub enum Job {
    Witness(Arc<Witness>),
    Input { file: Arc<str>, json: Arc<str> },
}

impl Subject {
    pub fn of_files(prover: &Prover, files: KeyFiles, witness: &Path) -> Result<Self> {
        let name = files.name.clone().unwrap_or_else(|| files.key.display().to_string());
        let key = prover.open_key(files, None)?;
        let witness = WitnessFile::open(Source::open(witness)?, Some(WitnessShape::of(key.file())))?;
        prover.load(&key)?;
        Ok(Self::of_witnesses(name, key, vec![Arc::new(witness.read()?)]))
    }

    pub fn of_input(prover: &Prover, files: KeyFiles, input: &Path) -> Result<Self> {
        if files.witness.is_none() {
            return Err(Error::bad_input(
                "--input needs --calculator, or a key whose entry in the config has a `witness`",
            ));
        }
        let name = files.name.clone().unwrap_or_else(|| files.key.display().to_string());
        let (key, file, json) =
            (prover.open_key(files, None)?, input.display().to_string(), read_circuit_input(input)?);
        CircomInput::new(Arc::clone(&key), &file, json.as_bytes())?;
        prover.load(&key)?;
        let jobs = Jobs::Fixed(vec![Job::Input { file: file.into(), json: json.into() }]);
        Ok(Self { name, key, jobs, _scratch: Vec::new() })
    }

    /// Takes at least one witness.
    pub fn of_witnesses(name: String, key: Arc<Key>, witnesses: Vec<Arc<Witness>>) -> Self {
        let jobs = Jobs::Fixed(witnesses.into_iter().map(Job::Witness).collect());
        Self { name, key, jobs, _scratch: Vec::new() }
    }

    /// Goes through files, as any other job does.
    pub fn of_workload(
        workload: Workload,
        cache: Option<&Path>,
        is_prepared: bool,
        prover: &Prover,
        progress: &Progress,
    ) -> Result<Self> {
        let name = match workload.curve() {
            CurveKind::Bls12_381 => workload.to_string(),
            CurveKind::Bn254 => format!("{workload}:bn254"),
        };
        let maker = FileMaker { name: &name, workload, prover, progress };
        let (scratch, [key, r1cs]) = match cache {
            Some(cache) => (Vec::new(), maker.in_folder(&cache.join(name.replace(':', "-")))?),
            None => {
                let files = maker.in_scratch_files()?;
                let paths = files.each_ref().map(ScratchFile::path);
                (files.into(), paths)
            }
        };
        progress.say(format!("reading {name}"));
        let plain = KeyFiles { key, r1cs: Some(r1cs), ..KeyFiles::default() };
        let prepared = is_prepared.then(|| plain.usual_prepared_path());
        if let Some(path) = prepared.as_ref().filter(|path| !path.exists()) {
            prepare::write(prover, &*prover.open_key(plain.clone(), None)?, path, None, progress)?;
        }
        let key = prover.open_key(KeyFiles { prepared, ..plain }, None)?;
        prover.load(&key)?;
        Ok(Self { name, key, jobs: Jobs::Fresh(workload), _scratch: scratch })
    }

    /// A job for each seed. Given ones are taken in turn.
    pub fn jobs(&self, seeds: Range<u32>) -> Result<Vec<Job>> {
        let make = |seed: u32| match &self.jobs {
            Jobs::Fixed(given) => Ok(given[seed as usize % given.len()].clone()),
            Jobs::Fresh(workload) => {
                let packed = workload.with_seed(seed.into()).witness();
                Ok(Job::Witness(Arc::new(Witness::copy_of(
                    &self.name,
                    self.key.file().curve(),
                    packed.view(),
                )?)))
            }
        };
        seeds.into_par_iter().map(make).collect()
    }

    pub fn prove(&self, prover: &Prover, job: &Job, request: Request<'_>) -> Result<Proved> {
        match job {
            Job::Witness(witness) => prover.prove_witness(&self.key, witness, request),
            Job::Input { file, json } => {
                let mut source = CircomInput::new(Arc::clone(&self.key), file, json.as_bytes())?;
                Ok(prover.prove(&mut source, request)?.remove(0))
            }
        }
    }
}

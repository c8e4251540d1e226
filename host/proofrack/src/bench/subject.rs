//! What a benchmark proves: a key, and witnesses for it.

use super::workload_files::FileMaker;
use crate::prepare;
use crate::scratch::ScratchFile;
use crate::terminal::Progress;
use proofrack_circuits::Workload;
use proofrack_engine::Result;
use proofrack_formats::{Source, Witness, WitnessFile, WitnessShape};
use proofrack_groth16::CurveKind;
use proofrack_prover::{Key, KeyFiles, Prover};
use rayon::prelude::*;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub struct Subject {
    pub name: String,
    pub key: Arc<Key>,
    witnesses: Witnesses,
    /// The key's files, unless they have names.
    _scratch: Vec<ScratchFile>,
}

enum Witnesses {
    Fresh(Workload),
    Fixed(Vec<Arc<Witness>>),
}

impl Subject {
    pub fn of_files(prover: &Prover, files: KeyFiles, witness: &Path) -> Result<Self> {
        let name = files.name.clone().unwrap_or_else(|| files.key.display().to_string());
        let key = prover.open_key(files, None)?;
        let witness = WitnessFile::open(Source::open(witness)?, Some(WitnessShape::of(key.file())))?;
        prover.load(&key)?;
        Ok(Self::of_witnesses(name, key, vec![Arc::new(witness.read()?)]))
    }

    /// Takes at least one witness.
    pub fn of_witnesses(name: String, key: Arc<Key>, witnesses: Vec<Arc<Witness>>) -> Self {
        Self { name, key, witnesses: Witnesses::Fixed(witnesses), _scratch: Vec::new() }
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
        Ok(Self { name, key, witnesses: Witnesses::Fresh(workload), _scratch: scratch })
    }

    /// A witness for each seed. Given ones are taken in turn.
    pub fn witnesses(&self, seeds: Range<u32>) -> Result<Vec<Arc<Witness>>> {
        let make = |seed: u32| match &self.witnesses {
            Witnesses::Fixed(given) => Ok(Arc::clone(&given[seed as usize % given.len()])),
            Witnesses::Fresh(workload) => {
                let packed = workload.with_seed(seed.into()).witness();
                Ok(Arc::new(Witness::copy_of(&self.name, self.key.file().curve(), packed.view())?))
            }
        };
        seeds.into_par_iter().map(make).collect()
    }
}

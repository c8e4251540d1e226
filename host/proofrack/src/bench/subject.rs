//! What a benchmark proves: a key, and witnesses for it.

use crate::setup::write_key;
use crate::terminal::Progress;
use proofrack_circuits::{Workload, write_r1cs, write_wtns_on};
use proofrack_engine::Result;
use proofrack_formats::{Error, Output, Source, Witness, Wtns};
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
}

enum Witnesses {
    Fresh(Workload),
    Fixed(Vec<Arc<Witness>>),
}

impl Subject {
    pub fn of_files(prover: &Prover, files: KeyFiles, witness: &Path) -> Result<Self> {
        let name = files.name.clone().unwrap_or_else(|| files.key.display().to_string());
        let (key, witness) = (prover.open_key(files, None)?, Wtns::open(Source::open(witness)?)?);
        prover.load(&key)?;
        Ok(Self::of_witnesses(name, key, vec![Arc::new(witness.read()?)]))
    }

    /// Takes at least one witness.
    pub fn of_witnesses(name: String, key: Arc<Key>, witnesses: Vec<Arc<Witness>>) -> Self {
        Self { name, key, witnesses: Witnesses::Fixed(witnesses) }
    }

    /// Goes through files, as any other job does. With no cache they are deleted at once, and stay
    /// readable while open.
    pub fn of_workload(
        workload: Workload,
        cache: Option<&Path>,
        prover: &Prover,
        progress: &Progress,
    ) -> Result<Self> {
        let (name, key) = match workload.curve() {
            CurveKind::Bls12_381 => (workload.to_string(), "circuit.params"),
            CurveKind::Bn254 => (format!("{workload}:bn254"), "circuit.zkey"),
        };
        let scratch;
        let folder = match cache {
            Some(cache) => cache.join(name.replace(':', "-")),
            None => {
                scratch =
                    tempfile::tempdir().map_err(|cause| Error::new(std::env::temp_dir().display(), cause))?;
                scratch.path().into()
            }
        };
        std::fs::create_dir_all(&folder).map_err(|cause| Error::new(folder.display(), cause))?;
        let [key, r1cs, wtns] = [key, "circuit.r1cs", "witness.wtns"].map(|file| folder.join(file));
        if !(key.exists() && r1cs.exists() && wtns.exists()) {
            progress.say(format!("recording {name}"));
            let circuit = workload.r1cs();
            let failed = |path: &Path, cause| Error::io(path.display(), "cannot be written", &cause);
            std::thread::scope(|scope| {
                let writers = [
                    scope.spawn(|| {
                        Output::stream(&r1cs, |file| {
                            write_r1cs(circuit.view(), file).map_err(|cause| failed(&r1cs, cause))
                        })
                    }),
                    scope.spawn(|| {
                        Output::stream(&wtns, |file| {
                            write_wtns_on(workload.curve(), workload.witness().view(), file)
                                .map_err(|cause| failed(&wtns, cause))
                        })
                    }),
                ];
                write_key((&name, circuit.view()), &key, &prover.engine(), None, progress)?;
                writers
                    .into_iter()
                    .try_for_each(|writer| writer.join().expect("writing does not panic"))
                    .map_err(proofrack_engine::Error::from)
            })?;
        }
        progress.say(format!("reading {name}"));
        let key = prover.open_key(KeyFiles { key, r1cs: Some(r1cs), ..KeyFiles::default() }, None)?;
        prover.load(&key)?;
        Ok(Self { name, key, witnesses: Witnesses::Fresh(workload) })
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

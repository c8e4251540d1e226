//! Makes a workload's key and circuit, in the cache or in scratch files.

use crate::scratch::ScratchFile;
use crate::setup::{fill_key, write_key};
use crate::terminal::Progress;
use crate::threads;
use proofrack_circuits::{R1cs, Workload, write_r1cs, write_wtns_on};
use proofrack_engine::Result;
use proofrack_formats::{Error, Output};
use proofrack_groth16::CurveKind;
use proofrack_prover::Prover;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub struct FileMaker<'a> {
    pub name: &'a str,
    pub workload: Workload,
    pub prover: &'a Prover,
    pub progress: &'a Progress,
}

impl FileMaker<'_> {
    /// Adds the files that a folder lacks, a witness too, and returns the key's and the circuit's paths.
    pub fn in_folder(&self, folder: &Path) -> Result<[PathBuf; 2]> {
        std::fs::create_dir_all(folder).map_err(|cause| Error::new(folder.display(), cause))?;
        let curve = self.workload.curve();
        let key = if curve == CurveKind::Bls12_381 { "circuit.params" } else { "circuit.zkey" };
        let [key, r1cs, wtns] = [key, "circuit.r1cs", "witness.wtns"].map(|file| folder.join(file));
        if !(key.exists() && r1cs.exists() && wtns.exists()) {
            let (circuit, engine) = (self.record(), self.prover.engine());
            let make_key =
                || write_key((self.name, circuit.view()), &key, &engine, None, self.progress).map(drop);
            let write_rest = || {
                create(&r1cs, |file| write_r1cs(circuit.view(), file))?;
                create(&wtns, |file| write_wtns_on(curve, self.workload.witness().view(), file))
            };
            side_by_side(|| unless_it_exists(&key, make_key), write_rest)?;
        }
        Ok([key, r1cs])
    }

    /// The key and the circuit.
    pub fn in_scratch_files(&self) -> Result<[ScratchFile; 2]> {
        let ([key, r1cs], folder) = ([ScratchFile::new()?, ScratchFile::new()?], std::env::temp_dir());
        let (circuit, engine) = (self.record(), self.prover.engine());
        side_by_side(
            || {
                fill_key((self.name, circuit.view()), (&folder, key.file()), &engine, None, self.progress)
                    .map(drop)
            },
            || write_r1cs(circuit.view(), r1cs.file()).map_err(|cause| unwritable(&folder, cause)),
        )?;
        Ok([key, r1cs])
    }

    fn record(&self) -> R1cs {
        self.progress.say(format!("recording {}", self.name));
        self.workload.r1cs()
    }
}

fn side_by_side(here: impl FnOnce() -> Result<()>, there: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    std::thread::scope(|scope| {
        let there = threads::spawn(scope, there)?;
        here().and(there.join().expect("writing does not panic"))
    })
}

/// Another benchmark may make the file in the meantime, and that one is as good.
fn unless_it_exists(path: &Path, make: impl FnOnce() -> Result<()>) -> Result<()> {
    if path.exists() {
        Ok(())
    } else {
        make().or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
    }
}

fn create(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    unless_it_exists(path, || {
        Output::create(path, |file| write(file).map_err(|cause| unwritable(path, cause)))
    })
}

fn unwritable(path: &Path, cause: io::Error) -> proofrack_engine::Error {
    Error::io(path.display(), "cannot be written", &cause).into()
}

//! A small circuit that counts how it is run, its key, and a folder for a config and a cache.

use bellperson::groth16::{self, Parameters, Proof};
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::{Bls12, Scalar};
use proofrack::{Key, Prover};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tempfile::TempDir;

pub const CPU: &str = "[backends.cpu]\nlibrary = 'libproofrack_cpu.so'\n";

/// Row i claims (xᵢ + weight·y)·xᵢ = xᵢ₊₁, and every x but the first is public.
#[derive(Clone)]
pub struct Chain {
    pub x: u64,
    pub y: u64,
    pub weight: u64,
    pub rows: usize,
    /// The row whose result is off by one.
    pub flaw: Option<usize>,
    pub recordings: Arc<AtomicUsize>,
}

impl Chain {
    pub fn inputs(&self) -> Vec<Scalar> {
        let step = |x: &mut Scalar, row| {
            *x = (*x + Scalar::from(self.weight * self.y)) * *x
                + Scalar::from(u64::from(self.flaw == Some(row)));
            Some(*x)
        };
        (0..self.rows).scan(self.x.into(), step).collect()
    }
}

impl Circuit<Scalar> for Chain {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let (mut x, y) = (cs.alloc(|| "x", || Ok(self.x.into()))?, cs.alloc(|| "y", || Ok(self.y.into()))?);
        for (row, value) in self.inputs().into_iter().enumerate() {
            let next = cs.alloc_input(|| "next", || Ok(value))?;
            let count = |lc| {
                self.recordings.fetch_add(usize::from(row == 0), SeqCst);
                lc
            };
            cs.enforce(|| "", |lc| count(lc) + x + (self.weight.into(), y), |lc| lc + x, |lc| lc + next);
            x = next;
        }
        Ok(())
    }
}

pub struct Scene {
    folder: TempDir,
    pub params: Parameters<Bls12>,
    /// The circuit of the key.
    pub chain: Chain,
}

/// Something that `cargo build --workspace` made.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(path.exists(), "{} is missing: run `make test`", path.display());
    path
}

pub fn faulty(fault: &str) -> String {
    format!("[backends.main]\nlibrary = {:?}\noptions.fault = {fault:?}\n", built("libfaulty_plugin.so"))
}

pub fn parameters(circuit: impl Circuit<Scalar>) -> Parameters<Bls12> {
    groth16::generate_random_parameters(circuit, &mut rand::thread_rng()).unwrap()
}

impl Scene {
    pub fn new() -> Self {
        let chain = Chain { x: 2, y: 3, weight: 1, rows: 40, flaw: None, recordings: Arc::default() };
        let params = parameters(chain.clone());
        Self {
            folder: tempfile::tempdir().unwrap(),
            params,
            chain: Chain { recordings: Arc::default(), ..chain },
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The config ends in its `[synthesis]` table, which `synthesis` adds to.
    pub fn configure(&self, config: &str, synthesis: &str) -> PathBuf {
        fs::write(self.path("rack.toml"), format!("{config}\n[synthesis]\ncache = 'cache'\n{synthesis}"))
            .unwrap();
        self.path("rack.toml")
    }

    pub fn prover(&self, config: &str, synthesis: &str) -> (Prover, Key) {
        let prover = Prover::with_config(self.configure(config, synthesis)).unwrap();
        let key = prover.key_from_parameters(&self.params).unwrap();
        (prover, key)
    }

    pub fn with_x(&self, x: u64) -> Chain {
        Chain { x, ..self.chain.clone() }
    }

    /// How often its circuits have been recorded since this was last asked.
    pub fn recordings(&self) -> usize {
        self.chain.recordings.swap(0, SeqCst)
    }

    pub fn cache_file(&self) -> PathBuf {
        let files: Vec<_> =
            fs::read_dir(self.path("cache")).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 1, "{files:?}");
        files[0].clone()
    }

    #[track_caller]
    pub fn assert_valid(&self, proof: &Proof<Bls12>, circuit: &Chain) {
        let key = groth16::prepare_verifying_key(&self.params.vk);
        assert!(groth16::verify_proof(&key, proof, &circuit.inputs()).unwrap());
    }

    /// Proves the key's circuit in a new prover, as another process would.
    #[track_caller]
    pub fn assert_proves_afresh(&self) {
        let (prover, key) = self.prover(CPU, "");
        self.assert_valid(&prover.prove(self.chain.clone(), &key).unwrap(), &self.chain);
    }
}

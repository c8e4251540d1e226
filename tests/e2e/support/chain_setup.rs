//! The key of a [`Chain`], and a folder for a prover's config and cache.

use super::{CPU, Chain, Workdir, parameters};
use bellperson::groth16::{Parameters, Proof};
use blstrs::Bls12;
use proofrack::{Key, Prover};
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

pub struct ChainSetup {
    pub dir: Workdir,
    pub params: Parameters<Bls12>,
    /// The circuit of the key.
    pub chain: Chain,
}

impl ChainSetup {
    pub fn new() -> Self {
        Self { dir: Workdir::empty(), params: parameters(Chain::new()), chain: Chain::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path(name)
    }

    /// The config ends in its `[synthesis]` table, which `synthesis` adds to.
    pub fn configure(&self, config: &str, synthesis: &str) -> PathBuf {
        fs::write(self.path("config.toml"), format!("{config}\n[synthesis]\ncache = 'cache'\n{synthesis}"))
            .unwrap();
        self.path("config.toml")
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
        assert!(circuit.is_proved_by(proof, &self.params));
    }

    /// Proves the key's circuit in a new prover, as another process would.
    #[track_caller]
    pub fn assert_proves_afresh(&self) {
        let (prover, key) = self.prover(CPU, "");
        self.assert_valid(&prover.prove(self.chain.clone(), &key).unwrap(), &self.chain);
    }
}

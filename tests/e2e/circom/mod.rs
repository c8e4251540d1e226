//! zkeys and BN254.

mod bad_input;
mod calculators;
mod commands;
mod exports;
mod inputs;
mod known_answers;
mod layout;
mod mutations;
mod ordinary_files;
mod snarkjs;
mod verified;

use crate::support::Workdir;
use proofrack_formats::{Source, Wtns, public_inputs_json};

impl Workdir {
    /// A `.wtns` file's values, as `snarkjs wtns export json` lists them.
    pub fn witness_json(&self, name: &str) -> serde_json::Value {
        let witness = Wtns::open(Source::open(&self.path(name)).unwrap()).unwrap().read().unwrap();
        public_inputs_json(&Vec::from_iter(witness.view().iter()))
    }
}

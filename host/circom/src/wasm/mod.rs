//! The WebAssembly modules that circom 2 makes.
//!
//! A module that has circom's own field library is [flattened](flatten) into a straight-line program. If a signal decides
//! one of its loops or addresses, it is [compiled](compiled) instead, with native products and inverses. Any other module
//! is compiled as it is.

mod cache;
mod compiled;
mod flatten;
mod library;
mod module;
mod runtime;
mod table;

pub(crate) use compiled::Compiled;
pub(crate) use table::input_names;

use crate::field::Field;
use crate::input::Signals;
use crate::program::Program;
use crate::{Error, Result};
use cache::Cache;
use module::Module;
use proofrack_groth16::CurveKind;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A module's memory may grow by this much from the size that it declares, which has all its signals.
const MAX_GROWTH_BYTES: usize = 256 << 20;

/// A module as a straight-line program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Flattened {
    curve: CurveKind,
    pub(crate) signals: Signals,
    pub(crate) program: Program,
    /// Whether the circuit calls `log`, which the program leaves out.
    pub(crate) logs: bool,
}

impl Flattened {
    pub(crate) fn field(&self) -> Field {
        Field::of(self.curve)
    }
}

/// A module's file, and where what is made from it is cached.
pub(crate) struct Wasm {
    name: String,
    bytes: Vec<u8>,
    cache: Cache,
}

impl Wasm {
    pub(crate) fn new(name: &str, bytes: Vec<u8>, cache: Option<&Path>) -> Self {
        Self { name: name.into(), cache: Cache::new(cache, &bytes), bytes }
    }

    /// The inner error says why the module has to be compiled instead.
    pub(crate) fn flatten(&self) -> Result<Result<Flattened, String>> {
        if let Some(cached) = self.cache.read("flat").and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(cached);
        }
        let flattened = flatten::flatten(&self.parse()?).map_err(String::from);
        self.cache.write("flat", || postcard::to_allocvec(&flattened).ok());
        Ok(flattened)
    }

    pub(crate) fn compile(&self) -> Result<Compiled> {
        Compiled::new(&self.name, &self.parse()?, &self.cache)
    }

    fn parse(&self) -> Result<Module<'_>> {
        Module::parse(&self.bytes).map_err(|cause| Error::in_file(&self.name, cause))
    }
}

//! A circom circuit's input as a witness source, and the calculator that goes with a key.

use crate::{Config, Key, Part, WitnessSource};
use parking_lot::Mutex;
use proofrack_circom::{self as circom, Calculator, Input, Run};
use proofrack_engine::{Error, ErrorKind, Request, Result};
use proofrack_formats::WitnessShape;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The room for each value in an input's JSON: 78 digits on an indented line in UTF-16, with a field's name.
const BYTES_PER_VALUE: u64 = 512;
const SPARE_BYTES: u64 = 64 << 10;

/// The source for an input that has been checked against its key's circuit. It has one part.
pub struct CircomInput {
    key: Arc<Key>,
    calculator: Arc<Calculator>,
    input: Input,
}

impl CircomInput {
    /// Reads an input's JSON, which errors call `name`, for a key that has a [calculator](Key::calculator).
    pub fn new(key: Arc<Key>, name: &str, json: &[u8]) -> Result<Self> {
        let calculator = key.calculator()?;
        let input = calculator.read_input(name, json).map_err(circom_error)?;
        Ok(Self { key, calculator, input })
    }

    /// The most JSON that a calculator's input needs.
    pub fn largest_json(calculator: &Calculator) -> u64 {
        SPARE_BYTES + BYTES_PER_VALUE * calculator.input_values() as u64
    }
}

impl WitnessSource for CircomInput {
    fn key(&self) -> &Arc<Key> {
        &self.key
    }

    fn parts(&mut self) -> Box<dyn Iterator<Item = Part<'_>> + '_> {
        Box::new(std::iter::once(Part::Computed(Box::new(|request: Request<'_>| {
            let run = Run { is_abandoned: Some(&|| request.check().is_err()), ..Run::default() };
            let witness = self.calculator.calculate(&self.input, run);
            witness.map_err(|cause| request.check().err().unwrap_or_else(|| circom_error(cause)))
        }))))
    }
}

/// A calculator's error as a job's.
pub fn circom_error(cause: circom::Error) -> Error {
    match cause {
        circom::Error::File(cause) => cause.into(),
        circom::Error::Unsatisfied(message) => Error::new(ErrorKind::UnsatisfiedWitness, message),
        circom::Error::Abandoned => Error::cancelled(),
    }
}

/// A key's calculator, which is loaded when it is first needed.
pub(crate) struct LazyCalculator {
    cache: Option<PathBuf>,
    loaded: Mutex<Option<Arc<Calculator>>>,
}

impl LazyCalculator {
    pub(crate) fn new(cache: Option<&Path>) -> Self {
        Self { cache: cache.map(PathBuf::from), loaded: Mutex::default() }
    }
}

impl Key {
    /// The calculator that its files name as `witness`. Once loaded, it no longer depends on its file.
    pub fn calculator(&self) -> Result<Arc<Calculator>> {
        let Some(path) = &self.files.witness else {
            let key = self.files.name.as_deref().unwrap_or(self.file.source().name());
            return Err(Error::bad_input(format_args!(
                "the key {key} takes witnesses, and not inputs: give it a `witness`, the circuit's .wasm or graph"
            )));
        };
        let mut loaded = self.calculator.loaded.lock();
        if let Some(calculator) = &*loaded {
            return Ok(Arc::clone(calculator));
        }
        let calculator = open(path, self.calculator.cache.as_deref())?;
        self.check_calculator(&calculator)?;
        Ok(Arc::clone(loaded.insert(Arc::new(calculator))))
    }

    /// Fails unless a calculator has its curve and its number of wires.
    pub fn check_calculator(&self, calculator: &Calculator) -> Result<()> {
        Ok(WitnessShape::of(&self.file).check(calculator.name(), calculator.curve(), calculator.wires())?)
    }
}

impl Config {
    /// Loads a calculator that belongs to no key.
    pub fn open_calculator(&self, path: &Path) -> Result<Calculator> {
        open(path, self.synthesis.cache.clone().or_else(crate::cache::default_folder).as_deref())
    }
}

fn open(path: &Path, cache: Option<&Path>) -> Result<Calculator> {
    let calculator = Calculator::open(path, cache).map_err(circom_error)?;
    if let Some(reason) = calculator.why_compiled() {
        log::info!("{}: it runs as compiled code, which is slower, because {reason}", calculator.name());
    }
    Ok(calculator)
}

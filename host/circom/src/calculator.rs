//! A witness calculator of either kind, ready to run.

use crate::field::Field;
use crate::input::{Input, Signals};
use crate::program::Program;
#[cfg(feature = "wasm")]
use crate::wasm::{self, Compiled, Wasm};
use crate::{Error, Result};
use proofrack_formats::{Source, decode_text};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::PackedWitness;
use std::borrow::Cow;
use std::path::Path;
use std::time::Duration;

const KIND: &str = "a witness calculator (circom's .wasm, or a graph from circom-witnesscalc)";

const MAX_FILE_BYTES: u64 = 2 << 30;

/// Computes one circuit's witnesses. Many threads can use it at once.
pub struct Calculator {
    name: String,
    field: Field,
    signals: Signals,
    form: Form,
}

enum Form {
    Program {
        program: Program,
        /// The module that it came from, if that calls `log`, which only the module's own code does.
        #[cfg(feature = "wasm")]
        logging: Option<Box<Wasm>>,
    },
    #[cfg(feature = "wasm")]
    Compiled { compiled: Box<Compiled>, reason: String },
}

/// How one witness is computed. A straight-line program needs no limits: its time and memory do not depend on its input.
#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    /// How long a compiled module may take, in place of a minute and a millisecond for each wire.
    pub time_limit: Option<Duration>,
    /// Asked from time to time while a compiled module runs.
    pub is_abandoned: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// Takes each line that the circuit logs, which may hold secrets.
    pub log: Option<&'a (dyn Fn(&str) + Sync)>,
}

impl Calculator {
    /// Loads a `.wasm` or a graph. What is made from a module is kept under the folder `cache`.
    pub fn open(path: &Path, cache: Option<&Path>) -> Result<Self> {
        let source = Source::open(path)?;
        if !source.starts_with(b"\0asm") && !source.starts_with(b"wtns.graph") {
            return Err(source.is_not(KIND).into());
        }
        let calculator = Self::new(source.name(), source.bytes_within(MAX_FILE_BYTES, KIND)?, cache)?;
        #[cfg(feature = "wasm")]
        let calculator = calculator.with_symbols(path);
        Ok(calculator)
    }

    /// As [`Calculator::open`], for a file's bytes, and the name that errors give it.
    #[cfg_attr(not(feature = "wasm"), expect(unused_variables))]
    pub fn new(name: &str, bytes: Vec<u8>, cache: Option<&Path>) -> Result<Self> {
        match bytes.starts_with(b"\0asm") {
            #[cfg(feature = "wasm")]
            true => Self::of_module(name, Wasm::new(name, bytes, cache)),
            #[cfg(feature = "graph")]
            false => {
                let (field, signals, program) =
                    crate::graph::read(&bytes).map_err(|cause| Error::in_file(name, cause))?;
                let form = Form::Program {
                    program,
                    #[cfg(feature = "wasm")]
                    logging: None,
                };
                Ok(Self { name: name.into(), field, signals, form })
            }
            #[cfg(not(all(feature = "graph", feature = "wasm")))]
            _ => Err(Error::in_file(
                name,
                "this build cannot compute witnesses: build proofrack with the feature `circom`",
            )),
        }
    }

    #[cfg(feature = "wasm")]
    fn of_module(name: &str, module: Wasm) -> Result<Self> {
        let (field, signals, form) = match module.flatten()? {
            Ok(flat) => {
                let logging = flat.logs.then(|| Box::new(module));
                (flat.field(), flat.signals, Form::Program { program: flat.program, logging })
            }
            Err(reason) => {
                let compiled = Box::new(module.compile()?);
                (compiled.field, compiled.signals.clone(), Form::Compiled { compiled, reason })
            }
        };
        Ok(Self { name: name.into(), field, signals, form })
    }

    #[cfg(feature = "wasm")]
    fn with_symbols(mut self, path: &Path) -> Self {
        if self.signals.names.is_empty() && !self.signals.places.is_empty() {
            self.signals.names = wasm::input_names(path, &self.signals);
        }
        self
    }

    /// The name that errors give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The curve whose scalars the signals are.
    pub fn curve(&self) -> CurveKind {
        self.field.curve
    }

    /// All wires of a witness.
    pub fn wires(&self) -> usize {
        match &self.form {
            Form::Program { program, .. } => program.wires(),
            #[cfg(feature = "wasm")]
            Form::Compiled { compiled, .. } => compiled.wires,
        }
    }

    /// How many values an input has.
    pub fn input_values(&self) -> usize {
        self.signals.count as usize
    }

    /// Why it is compiled code, if it could not be made a straight-line program, which is several times faster.
    pub fn why_compiled(&self) -> Option<&str> {
        match &self.form {
            Form::Program { .. } => None,
            #[cfg(feature = "wasm")]
            Form::Compiled { reason, .. } => Some(reason),
        }
    }

    /// Reads an input's JSON, and checks that it gives each of the circuit's input signals once. Errors call it `name`.
    pub fn read_input(&self, name: &str, json: &[u8]) -> Result<Input> {
        let text = decode_text(json).ok_or_else(|| Error::in_file(name, "this is not JSON in UTF-8"))?;
        let input = Input::parse(name, &text, &self.field, self.input_values())
            .map_err(|cause| Error::in_file(name, cause))?;
        self.arrange(&input).map(|_| input)
    }

    /// The witness, whose wire 0 is 1 and whose values are below r.
    #[cfg_attr(not(feature = "wasm"), expect(unused_variables))]
    pub fn calculate(&self, input: &Input, run: Run<'_>) -> Result<PackedWitness> {
        let values = self.arrange(input)?;
        let witness = match &self.form {
            #[cfg(feature = "wasm")]
            Form::Program { logging: Some(module), .. } if run.log.is_some() => {
                module.compile()?.run(input, run)
            }
            Form::Program { program, .. } => {
                program.run(&self.field, values).map_err(|message| Error::Unsatisfied(message.into()))
            }
            #[cfg(feature = "wasm")]
            Form::Compiled { compiled, .. } => compiled.run(input, run),
        };
        witness.map_err(|error| match error {
            Error::Unsatisfied(cause) => Error::Unsatisfied(format!("{}: {cause}", input.name)),
            other => other,
        })
    }

    fn arrange(&self, input: &Input) -> Result<Vec<crate::field::Element>> {
        let signals = match &self.form {
            #[cfg(feature = "wasm")]
            Form::Compiled { compiled, .. } if self.signals.places.is_empty() => {
                Cow::Owned(compiled.ask_about(input)?)
            }
            _ => Cow::Borrowed(&self.signals),
        };
        match input.curve == self.field.curve {
            true => signals.arrange(input).map_err(|cause| Error::in_file(&input.name, cause)),
            false => Err(Error::in_file(&input.name, "it was read for another curve")),
        }
    }
}

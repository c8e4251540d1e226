//! A module as native code, through wasmtime. Each witness has an instance of its own.

mod host;
mod instance;
mod kernels;

use super::cache::Cache;
use super::library;
use super::module::Module;
use super::table::Table;
use crate::error::excerpt;
use crate::field::{Element, Field};
use crate::input::{Input, NameHash, Signals};
use crate::{Error, Result, Run};
use host::Host;
use proofrack_plugin_api::PackedWitness;
use std::time::Duration;
use wasmtime::{Config, Engine, InstancePre};

/// The time for a call that only reports a size.
const QUERY_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Compiled {
    template: Template,
    pub(crate) field: Field,
    pub(crate) wires: usize,
    /// It has no places if the module's table was not found. Then the module is asked about each name.
    pub(crate) signals: Signals,
}

/// What instances are made from.
struct Template {
    name: String,
    module: InstancePre<Host>,
    memory_bytes: usize,
}

impl Compiled {
    pub(super) fn new(name: &str, module: &Module<'_>, cache: &Cache) -> Result<Self> {
        let library = library::recognise(module).map(Field::of);
        let linked = compile(module, library.is_some(), cache).and_then(|code| host::link(&code, library));
        let linked = linked.map_err(|cause| {
            Error::in_file(
                name,
                format_args!("it cannot be compiled: {}", excerpt(&cause.root_cause().to_string())),
            )
        })?;
        let template = Template { name: name.into(), module: linked, memory_bytes: module.memory_bytes };
        let (prime, wires, signals) = template.run(QUERY_TIME, Run::default(), |instance| {
            let (prime, wires) = (instance.prime()?, instance.call::<_, u32>("getWitnessSize", ())?);
            Ok((prime, wires as usize, instance.signals(Table::of(module))?))
        })?;
        let field = Field::with_modulus(&prime).map_err(|cause| Error::in_file(name, cause))?;
        if wires == 0 || wires.max(signals.count as usize) > module.memory_bytes / size_of::<Element>() {
            return Err(Error::in_file(name, "it claims more signals than its memory holds, or none"));
        }
        Ok(Self { template, field, wires, signals })
    }

    /// The signals to check an input against, where the module's table was not found.
    pub(crate) fn ask_about(&self, input: &Input) -> Result<Signals> {
        self.template.run(QUERY_TIME, Run::default(), |instance| {
            let (mut signals, mut next) = (self.signals.clone(), 0u32);
            for name in input.signals.iter().map(|signal| NameHash::of(&signal.name)) {
                let size =
                    instance.call::<_, i32>("getInputSignalSize", ((name.0 >> 32) as u32, name.0 as u32))?;
                if size > 0 && !signals.places.contains_key(&name) {
                    let end = next.checked_add(size as u32).filter(|&end| end <= signals.count);
                    let end = end.ok_or_else(|| wasmtime::Error::msg("the input gives a signal twice"))?;
                    signals.places.insert(name, std::mem::replace(&mut next, end)..end);
                }
            }
            Ok(signals)
        })
    }

    /// The input must have been checked.
    pub(crate) fn run(&self, input: &Input, run: Run<'_>) -> Result<PackedWitness> {
        // Node.js takes a thousandth of this for a common circuit, and a tenth for ECDSA's long divisions.
        let usual_limit = Duration::from_secs(60) + Duration::from_millis(self.wires as u64);
        self.template.run(run.time_limit.unwrap_or(usual_limit), run, |instance| {
            instance.set_inputs(input)?;
            instance.witness(self.wires, &self.field)
        })
    }
}

fn compile(module: &Module<'_>, has_library: bool, cache: &Cache) -> wasmtime::Result<wasmtime::Module> {
    let engine = Engine::new(Config::new().epoch_interruption(true).wasm_backtrace(false))?;
    // SAFETY: the cache returns only what this user stored for this module, which is the output of `serialize` below.
    // wasmtime itself refuses code from another version of it, or for another processor.
    let cached =
        cache.read("code").and_then(|code| unsafe { wasmtime::Module::deserialize(&engine, code) }.ok());
    if let Some(cached) = cached {
        return Ok(cached);
    }
    let compiled = match has_library {
        true => wasmtime::Module::from_binary(&engine, &kernels::rewrite(module)?)?,
        false => wasmtime::Module::from_binary(&engine, module.bytes)?,
    };
    cache.write("code", || compiled.serialize().ok());
    Ok(compiled)
}

//! All that a compiled module can reach of the host: circom's runtime, which only takes messages.

use super::kernels;
use crate::field::Field;
use crate::wasm::MAX_GROWTH_BYTES;
use crate::wasm::runtime::{self, Import};
use num_bigint::BigUint;
use wasmtime::{Caller, Extern, InstancePre, Linker, Memory, Module, StoreLimits, StoreLimitsBuilder, Trap};

/// What a circuit logs beyond this is dropped.
const MAX_LOG_BYTES: usize = 16 << 20;

/// There is one message for each template and function on the way to an assertion.
const MAX_ERRORS: usize = 64;

/// The table has one function for each template.
const MAX_TABLE: usize = 1 << 20;

/// The state of one instance.
pub(super) struct Host {
    pub(super) limits: StoreLimits,
    pub(super) memory: Option<Memory>,
    /// The address of the bytes through which values go in and out.
    pub(super) shared: usize,
    pub(super) errors: Vec<String>,
    pub(super) log: String,
    log_limit: usize,
}

/// The code that a module ended its run with.
#[derive(Debug, thiserror::Error)]
#[error("it raised circom's exception {0}")]
pub(super) struct Exception(pub(super) u32);

impl Host {
    pub(super) fn new(memory_bytes: usize, keeps_log: bool) -> Self {
        let limits = StoreLimitsBuilder::new().memory_size(memory_bytes + MAX_GROWTH_BYTES).tables(1);
        Self {
            limits: limits.table_elements(MAX_TABLE).build(),
            memory: None,
            shared: 0,
            errors: Vec::new(),
            log: String::new(),
            log_limit: if keeps_log { MAX_LOG_BYTES } else { 0 },
        }
    }

    /// A line's items are set apart by spaces.
    fn add_to_log(&mut self, item: &str) {
        if self.log.len() < self.log_limit {
            let starts_or_ends_line = item == "\n" || self.log.is_empty() || self.log.ends_with('\n');
            self.log.extend([if starts_or_ends_line { "" } else { " " }, item]);
        }
    }
}

/// `library` is the field of a module that was rewritten to import the kernels.
pub(super) fn link(module: &Module, library: Option<Field>) -> wasmtime::Result<InstancePre<Host>> {
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    let imports =
        Vec::from_iter(module.imports().filter_map(|it| Some((it.name(), Import::named(it.name())?))));
    // Before 2.0.7, a log had only values, one to a line.
    let ends_own_lines = imports.iter().any(|(_, import)| *import == Import::LogText);
    for (name, import) in imports {
        match import {
            Import::Exception => linker.func_wrap(runtime::MODULE, name, raise),
            Import::ErrorMessage => linker.func_wrap(runtime::MODULE, name, take_error),
            Import::LogText => linker.func_wrap(runtime::MODULE, name, |mut caller: Caller<'_, Host>| {
                message(&mut caller).map(|text| caller.data_mut().add_to_log(&text))
            }),
            Import::LogValue => linker.func_wrap(runtime::MODULE, name, move |caller: Caller<'_, Host>| {
                log_value(caller, ends_own_lines)
            }),
            Import::Debug => linker.func_wrap(runtime::MODULE, name, |_: u32| ()),
        }?;
    }
    library.map_or(Ok(()), |field| kernels::link(&mut linker, field))?;
    linker.instantiate_pre(module)
}

pub(super) fn memory<'a>(caller: &'a mut Caller<'_, Host>) -> Result<&'a mut [u8], Trap> {
    Ok(caller.data().memory.ok_or(Trap::MemoryOutOfBounds)?.data_mut(caller))
}

fn raise(mut caller: Caller<'_, Host>, code: u32) -> wasmtime::Result<()> {
    // Before 2.0.7, the message stayed in the buffer.
    if code == runtime::ASSERTION && caller.data().errors.is_empty() {
        let message = message(&mut caller)?;
        caller.data_mut().errors.push(message);
    }
    Err(Exception(code).into())
}

fn take_error(mut caller: Caller<'_, Host>) -> wasmtime::Result<()> {
    let message = message(&mut caller)?;
    let errors = &mut caller.data_mut().errors;
    errors.extend((errors.len() < MAX_ERRORS).then_some(message));
    Ok(())
}

fn log_value(mut caller: Caller<'_, Host>, module_ends_lines: bool) -> wasmtime::Result<()> {
    let shared = caller.data().shared;
    let value =
        BigUint::from_bytes_le(memory(&mut caller)?.get(shared..shared + 32).ok_or(Trap::MemoryOutOfBounds)?);
    caller.data_mut().add_to_log(&value.to_string());
    if !module_ends_lines {
        caller.data_mut().add_to_log("\n");
    }
    Ok(())
}

fn message(caller: &mut Caller<'_, Host>) -> wasmtime::Result<String> {
    let next = caller.get_export("getMessageChar").and_then(Extern::into_func).ok_or(Trap::BadSignature)?;
    let (next, mut bytes) = (next.typed::<(), u32>(&*caller)?, Vec::new());
    while let byte @ 1.. = next.call(&mut *caller, ())?
        && bytes.len() < runtime::MAX_MESSAGE
    {
        bytes.push(byte as u8);
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

//! One run of a compiled module, within its limits, through the functions that circom exports.

use super::Template;
use super::host::{Exception, Host};
use crate::error::excerpt;
use crate::field::{Field, ONE, from_bytes, is_below};
use crate::input::{Input, NameHash, Signals};
use crate::wasm::runtime::{self, DIVISION_BY_ZERO};
use crate::wasm::table::Table;
use crate::{Error, Result, Run};
use proofrack_plugin_api::{PackedWitness, Scalar};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};
use wasmtime::{Memory, Store, Trap, UpdateDeadline, WasmParams, WasmResults};

/// How often a run is checked against its time limit, and for whether it is still wanted.
const POLL: Duration = Duration::from_millis(20);

/// The code of the exception for a stack that cannot grow.
const OUT_OF_MEMORY: u32 = 5;

/// Why a module was stopped from outside.
#[derive(Clone, Copy)]
enum Interruption {
    TimeLimit,
    Abandoned,
}

impl Template {
    /// Makes an instance for `work`, on this thread. Another thread stops it if need be.
    pub(super) fn run<T>(
        &self,
        time_limit: Duration,
        run: Run<'_>,
        work: impl FnOnce(&mut Instance<'_>) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let (engine, start) = (self.module.module().engine(), Instant::now());
        let interruption = Arc::new(OnceLock::new());
        let mut store = Store::new(engine, Host::new(self.memory_bytes, run.log.is_some()));
        store.limiter(|host| &mut host.limits);
        store.set_epoch_deadline(1);
        // All of a module's instances share the engine's epoch, and so each looks at whether it is the one that is meant.
        let seen = Arc::clone(&interruption);
        store.epoch_deadline_callback(move |_| match seen.get() {
            Some(_) => Err(Trap::Interrupt.into()),
            None => Ok(UpdateDeadline::Continue(1)),
        });

        let (running, ended) = mpsc::channel::<()>();
        let reason = &*interruption;
        let watch = move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                let is_abandoned = run.is_abandoned.is_some_and(|ask| ask());
                if is_abandoned || start.elapsed() > time_limit {
                    reason.get_or_init(|| {
                        if is_abandoned { Interruption::Abandoned } else { Interruption::TimeLimit }
                    });
                    engine.increment_epoch();
                }
            }
        };
        let outcome = thread::scope(|scope| {
            let _running = running;
            let no_thread = |cause| proofrack_formats::Error::no_room(&self.name, "a thread", cause);
            thread::Builder::new().name("time limit".into()).spawn_scoped(scope, watch).map_err(no_thread)?;
            Result::<_>::Ok(Instance::new(self, &mut store).and_then(|mut instance| work(&mut instance)))
        })?;

        let host = store.into_data();
        run.log.inspect(|log| host.log.lines().for_each(log));
        outcome.map_err(|cause| {
            let cause = match (interruption.get(), cause.downcast_ref(), cause.downcast_ref()) {
                (Some(Interruption::Abandoned), ..) => return Error::Abandoned,
                (Some(Interruption::TimeLimit), ..) => {
                    format!("it was stopped at its time limit, of {time_limit:.0?}")
                }
                (_, Some(Exception(runtime::ASSERTION)), _) => {
                    return Error::Unsatisfied(runtime::describe_assertion(&host.errors));
                }
                (_, Some(Exception(OUT_OF_MEMORY)), _) => "it was stopped at its limit on memory".into(),
                (.., Some(Trap::IntegerDivisionByZero)) => {
                    return Error::Unsatisfied(DIVISION_BY_ZERO.into());
                }
                _ => format!("it failed: {}", excerpt(&cause.root_cause().to_string())),
            };
            Error::in_file(&self.name, cause)
        })
    }
}

pub(super) struct Instance<'a> {
    store: &'a mut Store<Host>,
    instance: wasmtime::Instance,
    memory: Memory,
}

impl<'a> Instance<'a> {
    fn new(template: &Template, store: &'a mut Store<Host>) -> wasmtime::Result<Self> {
        let instance = template.module.instantiate(&mut *store)?;
        let memory = instance
            .get_memory(&mut *store, "memory")
            .ok_or_else(|| wasmtime::Error::msg("it exports no memory"))?;
        store.data_mut().memory = Some(memory);
        let mut instance = Self { store, instance, memory };
        instance.store.data_mut().shared = instance.call::<_, u32>("getSharedRWMemoryStart", ())? as usize;
        match instance.call::<_, u32>("getVersion", ())? {
            2 => Ok(instance),
            version => Err(wasmtime::Error::msg(format!(
                "it is from circom {version}, and proofrack knows circom 2"
            ))),
        }
    }

    pub(super) fn call<A: WasmParams, R: WasmResults>(
        &mut self,
        name: &str,
        arguments: A,
    ) -> wasmtime::Result<R> {
        self.instance.get_typed_func(&mut *self.store, name)?.call(&mut *self.store, arguments)
    }

    fn bytes(&mut self, address: usize, length: usize) -> wasmtime::Result<&mut [u8]> {
        Ok(self
            .memory
            .data_mut(&mut *self.store)
            .get_mut(address..address + length)
            .ok_or(Trap::MemoryOutOfBounds)?)
    }

    /// The bytes through which values go in and out.
    fn shared(&mut self, length: usize) -> wasmtime::Result<&mut [u8]> {
        self.bytes(self.store.data().shared, length)
    }

    /// Least significant byte first.
    pub(super) fn prime(&mut self) -> wasmtime::Result<Vec<u8>> {
        let words = self.call::<_, u32>("getFieldNumLen32", ())?.min(64);
        self.call::<_, ()>("getRawPrime", ())?;
        Ok(self.shared(4 * words as usize)?.into())
    }

    pub(super) fn signals(&mut self, table: Option<Table<'_>>) -> wasmtime::Result<Signals> {
        self.call::<_, ()>("init", 0)?;
        if let Some(table) = table
            && let count = u32::from_le_bytes(self.bytes(table.count_address(), 4)?.try_into()?)
            && let Some(signals) = table.signals(count)
        {
            return Ok(signals);
        }
        Ok(Signals { count: self.call("getInputSize", ())?, ..Signals::default() })
    }

    /// The module runs the circuit once it has the last of them.
    pub(super) fn set_inputs(&mut self, input: &Input) -> wasmtime::Result<()> {
        self.call::<_, ()>("init", 0)?;
        let set = self.instance.get_typed_func::<(u32, u32, u32), ()>(&mut *self.store, "setInputSignal")?;
        for signal in &input.signals {
            let NameHash(hash) = NameHash::of(&signal.name);
            for (index, value) in (0..).zip(&signal.values) {
                self.shared(32)?.copy_from_slice(value.map(u64::to_le_bytes).as_flattened());
                set.call(&mut *self.store, ((hash >> 32) as u32, hash as u32, index))?;
            }
        }
        Ok(())
    }

    pub(super) fn witness(&mut self, wires: usize, field: &Field) -> wasmtime::Result<PackedWitness> {
        let get = self.instance.get_typed_func::<u32, ()>(&mut *self.store, "getWitness")?;
        let wire = |wire| {
            get.call(&mut *self.store, wire)?;
            match from_bytes(self.shared(32)?) {
                Some(limbs) if is_below(limbs, field.modulus) && (wire > 0 || limbs == ONE) => {
                    Ok(Scalar { limbs })
                }
                _ => Err(wasmtime::Error::msg(format!("wire {wire} has a value that it cannot have"))),
            }
        };
        (0..wires as u32).map(wire).collect()
    }
}

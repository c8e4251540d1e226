//! Runs a module once with unknown inputs, and records the field operations that depend on them.
//!
//! circom's code around the library only counts loops, computes addresses and wires up components, and almost none of
//! that depends on a signal. So it runs here for good, with each call of the library standing for one operation.
//! Both sides of a branch on a signal are run, and their results become selections. Whatever cannot be followed exactly,
//! such as a loop that a signal ends, gives up on the whole module.

mod branch;
mod code;
mod machine;
mod memory;
mod primitive;

use super::module::Module;
use super::table::Table;
use super::{Flattened, library};
use crate::field::Field;
use crate::program::Builder;
use machine::Machine;

/// The element through which a module takes inputs and gives wires.
const SHARED_ELEMENT: u32 = 1984;

/// Why a run ended early.
enum Stop {
    /// The module does something that a straight-line program cannot.
    Unsupported(&'static str),
    /// The circuit fails on the way that was taken, with this message.
    Failed(String),
}

type Result<T, E = Stop> = std::result::Result<T, E>;

const UNUSUAL: Stop = Stop::Unsupported("its code is not as circom makes it");

/// The error completes "it is compiled, because".
pub(super) fn flatten(module: &Module<'_>) -> Result<Flattened, &'static str> {
    let curve = library::recognise(module).ok_or("its field arithmetic is not circom's own")?;
    trace(module, Field::of(curve)).map_err(|stop| match stop {
        Stop::Unsupported(reason) => reason,
        Stop::Failed(_) => "it fails on every input",
    })
}

fn trace(module: &Module<'_>, field: Field) -> Result<Flattened> {
    let table = Table::of(module).ok_or(UNUSUAL)?;
    let code = code::translate(module).ok_or(UNUSUAL)?;
    let mut machine = Machine::new(module, &code, field)?;
    if machine.call_export("getVersion", &[])? != 2 {
        return Err(UNUSUAL);
    }
    machine.call_export("init", &[0])?;
    let count = machine.memory.load(table.count_address(), 4)? as u32;
    let signals = table.signals(count).filter(|_| count as usize <= Builder::MAX_SIZE).ok_or(UNUSUAL)?;

    // The module runs the circuit once it has its last input.
    let mut places = Vec::from_iter(&signals.places);
    places.sort_by_key(|(name, place)| (place.start, place.end, name.0));
    let mut next = 0;
    for (name, place) in places {
        while place.contains(&next) {
            let input = machine.builder.input(next);
            machine.memory.write(SHARED_ELEMENT, input, &mut machine.builder)?;
            machine
                .call_export("setInputSignal", &[(name.0 >> 32) as u32, name.0 as u32, next - place.start])?;
            next += 1;
        }
    }
    if next != count {
        return Err(UNUSUAL);
    }

    let mut wires = Vec::new();
    for wire in 0..machine.call_export("getWitnessSize", &[])? {
        machine.call_export("getWitness", &[wire])?;
        wires.push(machine.memory.read(SHARED_ELEMENT, &mut machine.builder)?);
        if wires.len() * memory::ELEMENT_BYTES > module.memory_bytes {
            return Err(UNUSUAL);
        }
    }
    if wires.first() != Some(&crate::program::Value::ONE) {
        return Err(UNUSUAL);
    }
    let (logs, builder) = (machine.logs, machine.into_builder());
    Ok(Flattened { curve: field.curve, program: builder.finish(count, &wires), signals, logs })
}

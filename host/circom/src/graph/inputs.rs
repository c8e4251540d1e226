//! The names and places of a graph's input signals.

use super::messages::Metadata;
use crate::input::{NameHash, Signals};

const DAMAGED: &str = "its list of input signals is damaged";

/// Buses that contain themselves would otherwise never end.
const MAX_DEPTH: usize = 32;

pub(super) fn of_version_1(metadata: &Metadata) -> Result<Signals, &'static str> {
    let mut signals = Signals::default();
    for (name, place) in &metadata.inputs {
        let start = place.start.checked_sub(1).ok_or(DAMAGED)?;
        add(&mut signals, name, start, start.checked_add(place.length).ok_or(DAMAGED)?);
    }
    Ok(signals)
}

pub(super) fn of_version_2(layout: &[u8], nodes: usize) -> Result<Signals, &'static str> {
    expand(&mut Cursor(layout), nodes).ok_or(DAMAGED)
}

fn add(signals: &mut Signals, name: &str, start: u32, end: u32) {
    signals.places.insert(NameHash::of(name), start..end);
    signals.count = signals.count.max(end);
    signals.names.push(name.into());
}

/// An input signal, or a bus's field.
struct Member<'a> {
    name: &'a str,
    dimensions: Vec<u32>,
    /// The index of its bus, if it is one.
    bus: Option<usize>,
}

/// The layout has a list of the inputs, which name their buses, and then a list of the buses, which number each other.
fn expand(layout: &mut Cursor<'_>, nodes: usize) -> Option<Signals> {
    let inputs =
        layout.list(|it| Some((it.text()?, it.u32()?, it.list(Cursor::u32)?, it.optional(Cursor::text)?)))?;
    let (bus_names, buses): (Vec<_>, _) =
        layout.list(|it| Some((it.text()?, it.list(field)?)))?.into_iter().unzip();
    let first = inputs.iter().map(|(_, offset, ..)| *offset).min().unwrap_or(0);
    // Nearly every input value has a node, so the file's size bounds the work.
    let mut expansion = Expansion { buses: &buses, signals: Signals::default(), room: 4 * nodes + (1 << 16) };
    for (name, offset, dimensions, bus_name) in inputs {
        let find = |wanted| bus_names.iter().position(|name| *name == wanted);
        let bus = bus_name.map_or(Some(None), |name| find(name).map(Some))?;
        let end = expansion.place(NameHash::of(name), &dimensions, bus, offset - first, 0)?;
        add(&mut expansion.signals, name, offset - first, end);
    }
    Some(expansion.signals)
}

fn field<'a>(layout: &mut Cursor<'a>) -> Option<Member<'a>> {
    let (name, bus) = (layout.text()?, layout.optional(Cursor::u32)?);
    let (_offset, _size) = (layout.u32()?, layout.u32()?);
    Some(Member { name, dimensions: layout.list(Cursor::u32)?, bus: bus.map(|index| index as usize) })
}

struct Expansion<'a> {
    buses: &'a Vec<Vec<Member<'a>>>,
    signals: Signals,
    /// How many more names it will place.
    room: usize,
}

impl Expansion<'_> {
    /// Places a name from `start` on, with each element and field within it if it is a bus. Returns where it ends.
    fn place(
        &mut self,
        name: NameHash,
        dimensions: &[u32],
        bus: Option<usize>,
        start: u32,
        depth: usize,
    ) -> Option<u32> {
        self.room = self.room.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let end = match (bus, dimensions) {
            (None, _) => {
                start.checked_add(dimensions.iter().try_fold(1u32, |size, &it| size.checked_mul(it))?)?
            }
            (Some(_), [length, inner @ ..]) => (0..*length).try_fold(start, |next, index| {
                self.place(name.then(&format!("[{index}]")), inner, bus, next, depth + 1)
            })?,
            (Some(bus), []) => self.buses.get(bus)?.iter().try_fold(start, |next, field| {
                self.place(name.then(".").then(field.name), &field.dimensions, field.bus, next, depth + 1)
            })?,
        };
        self.signals.places.insert(name, start..end);
        Some(end)
    }
}

/// What is left of the layout. Counts and numbers have four bytes, least significant first.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.0.split_off(..4)?.try_into().ok()?))
    }

    fn text(&mut self) -> Option<&'a str> {
        let length = self.u32()? as usize;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    fn optional<T>(&mut self, item: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        match self.0.split_off_first()? {
            0 => Some(None),
            _ => item(self).map(Some),
        }
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }
}

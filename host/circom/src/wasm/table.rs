//! The hash table of input signals in a module's memory.

use super::module::Module;
use crate::input::{NameHash, Signals};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// Where the table starts, for any prime of 32 bytes.
const START: usize = 2032;

/// Before circom 2.0.4 it had 256 entries without their sizes, and unused room after them.
const BYTES_WITHOUT_SIZES: usize = 256 * 12;
const ROOM_WITHOUT_SIZES: usize = 256 * 20;

/// How much of a `.sym` file is searched for the inputs, which come right after the outputs.
const MAX_SYMBOL_BYTES: u64 = 64 << 20;

/// Each entry is a name's hash, its first signal's number, and its size. An unused one is all zeros.
pub(super) struct Table<'a>(&'a [u8]);

impl<'a> Table<'a> {
    /// An optimiser may have taken the table apart.
    pub(super) fn of(module: &Module<'a>) -> Option<Self> {
        let is_table = |bytes: &[u8]| {
            bytes.len() == BYTES_WITHOUT_SIZES || (bytes.len() >= 4096 && bytes.len().is_power_of_two())
        };
        module
            .data
            .iter()
            .find(|(start, bytes)| *start == START && is_table(bytes))
            .map(|(_, bytes)| Self(bytes))
    }

    /// Where `init` stores the number of input values.
    pub(super) fn count_address(&self) -> usize {
        START + if self.0.len() == BYTES_WITHOUT_SIZES { ROOM_WITHOUT_SIZES } else { self.0.len() }
    }

    /// `None` unless the entries lie within `count` values.
    pub(super) fn signals(&self, count: u32) -> Option<Signals> {
        let word = |entry: &[u8], at: usize| Some(u32::from_le_bytes(*entry.get(at..)?.first_chunk()?));
        let entry =
            |it: &[u8]| Some((word(it, 8)?, word(it, 12), NameHash(u64::from_le_bytes(*it.first_chunk()?))));
        let entries =
            self.0.chunks(if self.0.len() == BYTES_WITHOUT_SIZES { 12 } else { 16 }).filter_map(entry);
        let mut entries = Vec::from_iter(entries.filter(|(.., name)| name.0 != 0));
        entries.sort_by_key(|(signal, ..)| *signal);
        let first = entries.first().map_or(0, |(signal, ..)| *signal);
        let place = |(index, &(signal, size, name)): (usize, &(u32, Option<u32>, NameHash))| {
            let next = entries.get(index + 1).map_or(count, |(signal, ..)| signal - first);
            let end = size.map_or(Some(next), |size| size.checked_add(signal - first))?;
            (signal - first <= end && end <= count).then_some((name, signal - first..end))
        };
        Some(Signals {
            places: entries.iter().enumerate().map(place).collect::<Option<_>>()?,
            count,
            names: Vec::new(),
        })
    }
}

/// The main component's signals in the `.sym` file that circom writes with a module: beside it, or beside its folder.
/// It goes only as far as the inputs do. They are known by their hashes, so another circuit's file does no harm.
pub(crate) fn input_names(module: &Path, signals: &Signals) -> Vec<String> {
    let beside = module.with_extension("sym");
    let above = beside.parent().zip(beside.file_name()).map(|(folder, name)| folder.join("..").join(name));
    let path = [Some(beside), above].into_iter().flatten().find(|path| path.is_file());
    let Some(file) = path.and_then(|path| File::open(path).ok()) else { return Vec::new() };
    // A line is `signal,wire,component,main.name[index].field`.
    let outermost = |line: String| Some(line.split_once(",main.")?.1.split(['[', '.']).next()?.to_owned());
    let is_input = |name: &String| signals.places.contains_key(&NameHash::of(name));
    let names = BufReader::new(file.take(MAX_SYMBOL_BYTES)).lines().map_while(|line| outermost(line.ok()?));
    let mut names = Vec::from_iter(names.skip_while(|name| !is_input(name)).take_while(is_input));
    names.dedup();
    names
}

//! A module's memory, in which the library's field elements are replaced by [`Value`]s.
//!
//! Once the library has touched an element, only the library may. So no other code can see that its bytes are not what
//! they would be.

use super::{Result, Stop, UNUSUAL};
use crate::field::{ONE, ZERO, from_bytes, is_below};
use crate::program::{Builder, Value};
use crate::wasm::module::{Module, PAGE_BYTES};
use crate::wasm::{MAX_GROWTH_BYTES, library};
use std::collections::BTreeMap;

/// An element is a signed 32-bit integer, a word of flags, and then a long integer.
pub(super) const ELEMENT_BYTES: usize = 40;

/// The flag that says that the long integer is the value.
const IS_LONG: u64 = 1 << 31;

/// The flag that says that the long integer is in Montgomery's form.
const IS_MONTGOMERY: u64 = 1 << 30;

/// What a word of four bytes holds.
mod kind {
    pub(super) const PLAIN: u8 = 0;
    /// The [`Value`](super::Value) of the element that starts there.
    pub(super) const VALUE: u8 = 1;
    pub(super) const HIDDEN: u8 = 2;
}

pub(super) struct Memory {
    bytes: Vec<u8>,
    kinds: Vec<u8>,
    limit: usize,
    /// Each write since the outermost [`Memory::checkpoint`].
    journal: Vec<Overwritten>,
    checkpoints: usize,
}

struct Overwritten {
    word: usize,
    kind: u8,
    contents: u32,
}

/// The new contents of some words.
pub(super) type Changes = BTreeMap<usize, u32>;

impl Memory {
    pub(super) fn new(module: &Module<'_>) -> Result<Self> {
        let length = module.memory_bytes;
        let mut kinds = vec![kind::PLAIN; length / 4];
        kinds.get_mut(library::MEMORY.start / 4..library::MEMORY.end / 4).ok_or(UNUSUAL)?.fill(kind::HIDDEN);
        let limit = (length + MAX_GROWTH_BYTES).min(u32::MAX as usize);
        Ok(Self { bytes: module.initial_memory(length), kinds, limit, journal: Vec::new(), checkpoints: 0 })
    }

    pub(super) fn pages(&self) -> usize {
        self.bytes.len() / PAGE_BYTES
    }

    pub(super) fn grow(&mut self, pages: usize) -> Result<()> {
        let length = (self.pages() + pages) * PAGE_BYTES;
        if length > self.limit {
            return Err(Stop::Unsupported("it takes too much memory"));
        }
        self.bytes.resize(length, 0);
        self.kinds.resize(length / 4, kind::PLAIN);
        Ok(())
    }

    pub(super) fn load(&self, address: usize, bytes: usize) -> Result<u64> {
        self.check_plain(address, bytes)?;
        Ok(self.bytes[address..][..bytes].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub(super) fn store(&mut self, address: usize, bytes: usize, value: u64) -> Result<()> {
        self.check_plain(address, bytes)?;
        (address / 4..(address + bytes).div_ceil(4)).for_each(|word| self.record(word));
        self.bytes[address..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
        Ok(())
    }

    pub(super) fn read(&mut self, address: u32, builder: &mut Builder) -> Result<Value> {
        self.element(address, builder).map(|word| Value(self.get(word)))
    }

    pub(super) fn write(&mut self, address: u32, value: Value, builder: &mut Builder) -> Result<()> {
        self.element(address, builder).map(|word| self.set(word, value.0))
    }

    /// Starts to record writes, for a [`Memory::roll_back`].
    pub(super) fn checkpoint(&mut self) -> usize {
        self.checkpoints += 1;
        self.journal.len()
    }

    /// Undoes the writes since a checkpoint, and returns them.
    pub(super) fn roll_back(&mut self, checkpoint: usize) -> Result<Changes> {
        self.checkpoints -= 1;
        let mut changes = Changes::new();
        for Overwritten { word, kind, contents } in self.journal.split_off(checkpoint).into_iter().rev() {
            if kind != self.kinds[word] {
                return Err(UNUSUAL);
            }
            changes.entry(word).or_insert(self.get(word));
            self.put(word, contents);
        }
        Ok(changes)
    }

    pub(super) fn holds_value(&self, word: usize) -> bool {
        self.kinds[word] == kind::VALUE
    }

    pub(super) fn get(&self, word: usize) -> u32 {
        u32::from_le_bytes(self.bytes.as_chunks().0[word])
    }

    pub(super) fn set(&mut self, word: usize, contents: u32) {
        self.record(word);
        self.put(word, contents);
    }

    /// How many writes it has recorded.
    pub(super) fn journal_length(&self) -> usize {
        self.journal.len()
    }

    fn put(&mut self, word: usize, contents: u32) {
        self.bytes.as_chunks_mut().0[word] = contents.to_le_bytes();
    }

    fn record(&mut self, word: usize) {
        if self.checkpoints > 0 {
            self.journal.push(Overwritten { word, kind: self.kinds[word], contents: self.get(word) });
        }
    }

    fn check_plain(&self, address: usize, bytes: usize) -> Result<()> {
        let kinds = self.kinds.get(address / 4..(address + bytes).div_ceil(4));
        kinds.filter(|kinds| kinds.iter().all(|&it| it == kind::PLAIN)).map(drop).ok_or(UNUSUAL)
    }

    /// The word that has an element's value. The first time, that is decoded from the element's bytes.
    #[inline]
    fn element(&mut self, address: u32, builder: &mut Builder) -> Result<usize> {
        let word = address as usize / 4;
        match self.kinds.get(word) {
            _ if !address.is_multiple_of(4) => return Err(UNUSUAL),
            Some(&kind::VALUE) => {}
            _ => self.decode(address as usize, builder)?,
        }
        Ok(word)
    }

    /// It changes no value, so it needs no undoing.
    fn decode(&mut self, address: usize, builder: &mut Builder) -> Result<()> {
        self.check_plain(address, ELEMENT_BYTES)?;
        let (short, flags) = (self.load(address, 4)? as i32, self.load(address + 4, 4)?);
        let field = &builder.field;
        let long = from_bytes(&self.bytes[address + 8..][..32]).filter(|&long| is_below(long, field.modulus));
        let magnitude = [short.unsigned_abs().into(), 0, 0, 0];
        let element = match (flags & IS_LONG != 0, flags & IS_MONTGOMERY != 0) {
            (false, _) if short < 0 => field.sub(ZERO, magnitude),
            (false, _) => magnitude,
            (true, false) => long.ok_or(UNUSUAL)?,
            (true, true) => field.montgomery_mul(long.ok_or(UNUSUAL)?, ONE),
        };
        self.kinds[address / 4..][..ELEMENT_BYTES / 4].fill(kind::HIDDEN);
        self.kinds[address / 4] = kind::VALUE;
        self.put(address / 4, builder.constant(element).0);
        Ok(())
    }
}

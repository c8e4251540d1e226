//! A packed witness in shared memory: the bitmap of the wires that are 1, the bitmap of the "wide" wires, which are
//! neither 0 nor 1, and then the wide wires' values.

mod file;
mod lookup;
mod message;
mod writer;

pub use file::{WitnessFile, WitnessShape};
pub(crate) use lookup::WireValues;
pub use writer::{PlacedRuns, WitnessWriter};

use crate::sealed::Unsealed;
use crate::{Error, Sealed};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{self as api, Scalar, abi};
use serde::{Deserialize, Serialize};
use std::io;

/// What another process needs, beside the memory, to view a witness.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WitnessSizes {
    /// The curve whose scalars the values are.
    pub curve: CurveKind,
    /// All wires.
    pub wires: usize,
    /// The wires that are neither 0 nor 1.
    pub wide: usize,
}

impl WitnessSizes {
    fn bitmap_bytes(&self) -> usize {
        self.wires.div_ceil(64) * 8
    }

    /// Where the next value goes.
    fn end(&self) -> usize {
        2 * self.bitmap_bytes() + self.wide * size_of::<Scalar>()
    }
}

/// A witness whose wire 0 is 1 and whose values are below r. It is secret, so it has no `Debug`.
pub struct Witness {
    name: String,
    sizes: WitnessSizes,
    memory: Sealed,
}

impl Witness {
    /// Views a witness that another process packed, in constant time.
    ///
    /// # Safety
    /// `sizes` and `memory` must be those of one [`Witness`].
    pub unsafe fn from_parts(sizes: WitnessSizes, memory: Sealed) -> Self {
        Self { name: "the witness".into(), sizes, memory }
    }

    /// Copies a packed witness, whose wire 0 is 1 and whose values are below r, into shared memory.
    pub fn copy_of(name: &str, curve: CurveKind, packed: api::Witness<'_>) -> Result<Self, Error> {
        Packer::of(curve, packed).and_then(|packer| packer.finish(name)).map_err(|cause| no_room(name, cause))
    }

    /// As [`Witness::copy_of`], into memory that is overwritten when it is dropped.
    pub fn wiped_copy_of(name: &str, curve: CurveKind, packed: api::Witness<'_>) -> Result<Self, Error> {
        let witness =
            Packer::of(curve, packed).and_then(|packer| packer.finish_with(name, Unsealed::seal_until_wiped));
        witness.map_err(|cause| no_room(name, cause))
    }

    /// The name that errors give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its sizes.
    pub fn sizes(&self) -> WitnessSizes {
        self.sizes
    }

    /// The memory to pass to a worker.
    pub fn memory(&self) -> &Sealed {
        &self.memory
    }

    /// The form that a plugin takes.
    pub fn view(&self) -> api::Witness<'_> {
        let bitmap = self.sizes.bitmap_bytes();
        let raw = abi::Witness {
            wires: self.sizes.wires as u64,
            ones: self.memory.items(0, bitmap / 8).as_ptr(),
            wide: self.memory.items(bitmap, bitmap / 8).as_ptr(),
            values: self.memory.items(2 * bitmap, self.sizes.wide).as_ptr(),
            value_count: self.sizes.wide as u64,
        };
        // SAFETY: `Packer` or `WitnessWriter` wrote parts that agree, and the memory is sealed and lives as long as `self`.
        unsafe { api::Witness::from_abi(&raw) }
    }
}

/// Joins parts of packed wires in shared memory.
pub(crate) struct Packer {
    sizes: WitnessSizes,
    packed_wires: usize,
    memory: Unsealed,
}

impl Packer {
    pub(crate) fn new(curve: CurveKind, wires: usize) -> io::Result<Self> {
        let memory = Unsealed::new("proofrack-witness")?;
        Ok(Self { sizes: WitnessSizes { curve, wires, wide: 0 }, packed_wires: 0, memory })
    }

    pub(crate) fn of(curve: CurveKind, whole: api::Witness<'_>) -> io::Result<Self> {
        let mut packer = Self::new(curve, whole.wires())?;
        packer.append(whole).map(|()| packer)
    }

    /// Appends the next wires. Every part but the last fills whole words of the bitmaps.
    pub(crate) fn append(&mut self, part: api::Witness<'_>) -> io::Result<()> {
        assert!(self.packed_wires.is_multiple_of(64) && self.packed_wires + part.wires() <= self.sizes.wires);
        let offset = self.packed_wires / 8;
        self.memory.write(offset, part.ones().words())?;
        self.memory.write(self.sizes.bitmap_bytes() + offset, part.wide().words())?;
        self.memory.reserve(self.sizes.end()..self.sizes.end() + size_of_val(part.values()))?;
        self.memory.write(self.sizes.end(), part.values())?;
        self.packed_wires += part.wires();
        self.sizes.wide += part.values().len();
        Ok(())
    }

    pub(crate) fn finish(self, name: &str) -> io::Result<Witness> {
        self.finish_with(name, Unsealed::seal)
    }

    pub(crate) fn finish_with(
        self,
        name: &str,
        seal: fn(Unsealed) -> io::Result<Sealed>,
    ) -> io::Result<Witness> {
        assert_eq!(self.packed_wires, self.sizes.wires);
        self.memory.trim(self.sizes.end())?;
        Ok(Witness { name: name.into(), sizes: self.sizes, memory: seal(self.memory)? })
    }
}

pub(crate) fn no_room(name: &str, cause: io::Error) -> Error {
    Error::no_room(name, "the witness", cause)
}

//! iden3 witness files.

use crate::container::{Container, SCALAR_BYTES, u32_at};
use crate::scalar::{is_below, scalar_from_le};
use crate::witness::{Packer, no_room};
use crate::{Result, Source, Witness};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::{PackedWitness, Scalar};
use rayon::prelude::*;

/// The wires that one thread reads and packs at a time: 256 KiB, which stay in its cache.
const CHUNK: usize = 1 << 13;

/// The chunks that are held in memory before they are written out in order.
const CHUNKS_IN_A_BATCH: usize = 128;

/// A `.wtns` file whose header has been read.
pub struct Wtns {
    pub(crate) source: Source,
    pub(crate) curve: CurveKind,
    pub(crate) wires: usize,
    offset: u64,
}

impl Wtns {
    /// Reads the header, and checks it against the file's length.
    pub fn open(source: Source) -> Result<Self> {
        let container = Container::open(&source, b"wtns", 2, "a witness (.wtns)")?;
        let (curve, header) = container.header(4)?;
        let (wires, values) = (u32_at(&header, 0) as usize, container.section(2)?);
        let bytes = values.end - values.start;
        if bytes != (wires * SCALAR_BYTES) as u64 {
            return Err(
                source.error(format_args!("it claims {wires} wires, but has {bytes} bytes of values"))
            );
        }
        if wires == 0 {
            return Err(source.error("it has no wires"));
        }
        Ok(Self { source, curve, wires, offset: values.start })
    }

    /// Reads and packs the values, on the current rayon pool.
    pub fn read(&self) -> Result<Witness> {
        self.pack()?.finish(self.source.name()).map_err(|cause| no_room(self.source.name(), cause))
    }

    pub(crate) fn pack(&self) -> Result<Packer> {
        let no_room = |cause| no_room(self.source.name(), cause);
        let mut packer = Packer::new(self.curve, self.wires).map_err(no_room)?;
        let starts: Vec<usize> = (0..self.wires).step_by(CHUNK).collect();
        for batch in starts.chunks(CHUNKS_IN_A_BATCH) {
            let chunks = batch.par_iter().map_init(Vec::new, |buffer, &first| self.read_chunk(first, buffer));
            for chunk in chunks.collect::<Vec<_>>() {
                packer.append(chunk?.view()).map_err(no_room)?;
            }
        }
        Ok(packer)
    }

    fn read_chunk(&self, first: usize, buffer: &mut Vec<u8>) -> Result<PackedWitness> {
        buffer.resize(CHUNK.min(self.wires - first) * SCALAR_BYTES, 0);
        self.source.read_at(self.offset + (first * SCALAR_BYTES) as u64, buffer)?;
        let (modulus, mut chunk) = (self.curve.modulus(), PackedWitness::default());
        for (wire, value) in (first..).zip(buffer.chunks_exact(SCALAR_BYTES).map(scalar_from_le)) {
            if !is_below(&value, &modulus) {
                return Err(self.source.error(format_args!("wire {wire} is not below the field's modulus")));
            }
            if wire == 0 && value != Scalar::from(1) {
                return Err(self.source.error("wire 0 must be the constant 1"));
            }
            chunk.push(value);
        }
        Ok(chunk)
    }
}

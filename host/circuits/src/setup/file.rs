//! Turns scalars into multiples of the generators, and appends them to a file.

use super::{Result, SetupError};
use group::Curve;
use proofrack_plugin_api::curve::{Point, ScalarField, base_field_limbs};
use proofrack_plugin_api::{self as api, FixedBase, Scalar};
use rayon::prelude::*;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The points of one write: few enough that their bytes are still in the cache.
const POINTS_IN_A_WRITE: usize = 4096;

/// A point's limbs and its uncompressed bytes take the same room.
const LIMB_BYTES: usize = 8;

type Multiply<'a> = &'a mut dyn FnMut(FixedBase<'_>) -> api::Result<()>;

/// Appends the bytes of a point, given as limbs.
pub(super) type Encode = fn(&[u64], &mut Vec<u8>);

pub(super) struct KeyWriter<'a> {
    file: &'a File,
    length: u64,
    batch: usize,
    multiply: Multiply<'a>,
    /// The current batch, as integers. It and the buffers are reused, which spares the page faults of fresh memory.
    scalars: Vec<Scalar>,
    /// One is written to the file while the other is filled.
    buffers: [Vec<u64>; 2],
}

impl<'a> KeyWriter<'a> {
    pub(super) fn new(file: &'a File, batch: usize, multiply: Multiply<'a>) -> Self {
        Self { file, length: 0, batch, multiply, scalars: Vec::new(), buffers: Default::default() }
    }

    /// Appends bytes.
    pub(super) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.append_with(bytes.len(), |file, at| file.write_all_at(bytes, at))
    }

    /// Appends `bytes` bytes, which `write` puts at the offset that it is given.
    pub(super) fn append_with(
        &mut self,
        bytes: usize,
        write: impl FnOnce(&File, u64) -> io::Result<()>,
    ) -> Result<()> {
        write(self.file, self.length)?;
        self.length += bytes as u64;
        Ok(())
    }

    /// Appends each scalar times the group's generator.
    pub(super) fn points<P>(&mut self, scalars: &[P::Scalar], encode: Encode) -> Result<()>
    where
        P: Point<Scalar: ScalarField>,
    {
        let [mut ready, mut next] = std::mem::take(&mut self.buffers);
        let mut ready_limbs = 0;
        // Each step writes the batch before it, so an empty batch at the end flushes the last one.
        for batch in scalars.chunks(self.batch).chain([&[][..]]) {
            let (file, at, mut written) = (self.file, self.length, Ok(()));
            rayon::in_place_scope(|scope| {
                self.convert(batch);
                scope.spawn(|_| written = write(file, at, &ready[..ready_limbs], P::LIMBS, encode));
                self.multiply_batch::<P>(batch, &mut next)
            })?;
            written?;
            self.length += (ready_limbs * LIMB_BYTES) as u64;
            (ready, next, ready_limbs) = (next, ready, batch.len() * P::LIMBS);
        }
        self.buffers = [ready, next];
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        Ok(self.file.set_len(self.length)?)
    }

    fn convert<F: ScalarField>(&mut self, batch: &[F]) {
        batch.par_iter().map(F::to_scalar).collect_into_vec(&mut self.scalars);
    }

    /// Multiplies the converted batch, and checks its last point.
    fn multiply_batch<P: Point>(&mut self, batch: &[P::Scalar], buffer: &mut Vec<u64>) -> Result<()> {
        let Some(last) = batch.last() else { return Ok(()) };
        let limbs = batch.len() * P::LIMBS;
        if buffer.len() < limbs {
            *buffer = vec![0; limbs];
        }
        let (base, out) = (P::generator().to_limbs(), &mut buffer[..limbs]);
        let in_g2 = base_field_limbs(P::CURVE) == Some(P::LIMBS / 4);
        let task = FixedBase { curve: P::CURVE, in_g2, base: &base, scalars: &self.scalars, out };
        (self.multiply)(task).map_err(SetupError::Multiply)?;
        match buffer[..limbs].ends_with(&(P::generator() * last).to_affine().to_limbs()) {
            true => Ok(()),
            false => Err(SetupError::Multiply(api::Error::failed("it gave a wrong point"))),
        }
    }
}

fn write(file: &File, at: u64, limbs: &[u64], point_limbs: usize, encode: Encode) -> io::Result<()> {
    let part_limbs = POINTS_IN_A_WRITE * point_limbs;
    limbs.par_chunks(part_limbs).enumerate().try_for_each_init(Vec::new, |bytes, (index, part)| {
        bytes.clear();
        part.chunks_exact(point_limbs).for_each(|point| encode(point, bytes));
        file.write_all_at(bytes, at + (index * part_limbs * LIMB_BYTES) as u64)
    })
}

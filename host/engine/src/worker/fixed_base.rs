//! Fixed-base multiplications in a worker, through one piece of shared memory that each batch reuses.

use super::Slot;
use super::connection::ReplyDeadline;
use super::protocol::{Reply, SlotRequest};
use crate::{Cause, Fault};
use memmap2::MmapMut;
use proofrack_plugin_api::{self as api, FixedBase, Scalar};
use rayon::prelude::*;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

/// Several times what one core needs for a point of G2.
const TIMEOUT_PER_POINT: Duration = Duration::from_micros(500);

const LEAST_TIMEOUT: Duration = Duration::from_secs(60);

const BYTES_IN_A_COPY: usize = 1 << 20;

/// The shared memory of a series of tasks: their scalars, and then room for their points.
pub(crate) struct FixedBaseMemory(File);

fn no_room(cause: io::Error) -> Fault {
    Fault::new(Cause::OutOfMemory, format_args!("no shared memory for the points: {cause}"))
}

impl FixedBaseMemory {
    pub(crate) fn new() -> Result<Self, Fault> {
        Ok(Self(
            memfd_create("proofrack-multiples", MemfdFlags::CLOEXEC)
                .map_err(|errno| no_room(errno.into()))?
                .into(),
        ))
    }

    pub(crate) fn multiply(&mut self, slot: &Slot, task: FixedBase<'_>) -> Result<(), Fault> {
        let FixedBase { curve, in_g2, base, scalars, out } = task;
        let (count, points_at) = (scalars.len(), size_of_val(scalars));
        let scalars: &[u8] = bytemuck::cast_slice(scalars);
        self.0.set_len((points_at + size_of_val(out)) as u64).map_err(no_room)?;
        let offset = |part: usize| (part * BYTES_IN_A_COPY) as u64;
        let write = |(part, bytes): (usize, &[u8])| self.0.write_all_at(bytes, offset(part));
        scalars.par_chunks(BYTES_IN_A_COPY).enumerate().try_for_each(write).map_err(no_room)?;

        let (connection, channel) = slot.parts();
        let deadline =
            ReplyDeadline::new("multiply", LEAST_TIMEOUT + TIMEOUT_PER_POINT.mul_f64(count as f64));
        connection.send(
            channel,
            &SlotRequest::Multiply { curve, in_g2, base: base.into(), count },
            &[self.0.as_fd()],
        )?;
        let Reply::Done = connection.receive(channel, deadline)?.0 else { return Err(connection.garbled()) };

        let read =
            |(part, bytes): (usize, &mut [u8])| self.0.read_exact_at(bytes, points_at as u64 + offset(part));
        let out: &mut [u8] = bytemuck::cast_slice_mut(out);
        out.par_chunks_mut(BYTES_IN_A_COPY).enumerate().try_for_each(read).map_err(|_| connection.garbled())
    }
}

/// The worker's side: lends the scalars, and the room for their points.
pub(super) fn with_task(
    memory: OwnedFd,
    count: usize,
    multiply: impl FnOnce(&[Scalar], &mut [u64]) -> api::Result<()>,
) -> api::Result<()> {
    if count == 0 {
        return multiply(&[], &mut []);
    }
    // SAFETY: the host leaves the memory alone until it has the reply.
    let mut map = unsafe { MmapMut::map_mut(&memory) }
        .map_err(|cause| api::Error::out_of_memory(format!("cannot map the scalars: {cause}")))?;
    let (scalars, out) = map.split_at_mut(count * size_of::<Scalar>());
    multiply(bytemuck::cast_slice(scalars), bytemuck::cast_slice_mut(out))
}

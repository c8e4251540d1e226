//! A key in chunks, with all the memory that its proofs will need.

use super::belt::Belt;
use super::plan::{ALIGNMENT, Plan, QUERIES};
use crate::cargo::{Cargo, Loader};
use crate::driver::{Buffer, Event, Pinned, Stream};
use crate::gpu::{Errand, SCALAR_BYTES};
use crate::msm::{Summer, Windows};
use crate::quotient::{Matrices, Quotient};
use crate::timeline::Timeline;
use crate::transfer::Transfers;
use crate::wires::{DeviceWitness, WireSet};
use parking_lot::Mutex;
use proofrack_plugin_api::curve::{Curve, Point};
use proofrack_plugin_api::{Bitmap, Call, Key, Lane, Query, Result};
use std::ops::Range;

/// A Filecoin sector. Past it, the shared pass is under a tenth of a proof, and urgent jobs wait longer.
const LARGEST_BATCH: usize = 10;
/// The sums that may be queued before the host has added up the first.
const TRAYS: usize = 4;

/// Everything that a proof reads or scribbles on.
pub struct ChunkedKey<C: Curve> {
    pub(super) alpha: C::G1,
    pub(super) beta: C::G2,
    pub(super) matrices: Matrices,
    /// The chunks of H, each with its points.
    pub(super) h: Vec<(Range<usize>, Cargo)>,
    /// The chunks of B, A and L that have points, in the order of their wires.
    pub(super) wire_chunks: Vec<WireChunk>,
    pub(super) belt: Belt,
    pub(super) bench: Mutex<Bench>,
}

pub(super) struct WireChunk {
    /// Its query's place in `QUERIES`.
    pub(super) query: usize,
    /// Its words of a bitmap.
    pub(super) words: Range<usize>,
    /// The wires that have a point, counted from its first.
    pub(super) members: WireSet,
    pub(super) cargo: Cargo,
}

/// What one call at a time works on. Its buffers overlap, and only the stream's order keeps their uses apart.
pub(super) struct Bench {
    pub(super) stream: Stream,
    /// Its uploads queue behind its kernels. The device's own chunks would spin meanwhile, and hold up other keys.
    pub(super) transfers: Transfers,
    pub(super) quotient: Quotient,
    /// In place of c, until that is made.
    pub(super) witness: DeviceWitness,
    /// After h.
    pub(super) chunk_witness: DeviceWitness,
    /// One for each of `QUERIES`, each after `chunk_witness`.
    pub(super) summers: Vec<Summer>,
    pub(super) trays: Vec<Tray>,
    pub(super) timeline: Timeline,
}

/// Host memory to which a sum writes its few points.
pub(super) struct Tray {
    pub(super) results: Pinned,
    pub(super) done: Event,
}

/// Hands out the parts of an arena, from an offset that it moves on.
fn carve<'a>(arena: &'a Buffer, offset: &'a mut usize) -> impl FnMut(usize) -> Result<Buffer> + 'a {
    move |bytes| {
        let start = offset.next_multiple_of(ALIGNMENT);
        *offset = start + bytes;
        Ok(arena.part(start, bytes))
    }
}

impl Bench {
    fn new<C: Curve>(errand: &Errand<'_>, key: Key<'_>, plan: &Plan) -> Result<Self> {
        let (context, arena) = (&errand.gpu.context, errand.allocate(plan.arena_bytes)?);
        let (vector, chunk) = (SCALAR_BYTES * key.domain(), plan.chunk.min(key.wires()));
        let mut after_h = vector;
        let chunk_witness = DeviceWitness::new(&mut carve(&arena, &mut after_h), chunk, true)?;
        let summer = |layout| Summer::new(errand.kernels, layout, &mut carve(&arena, &mut after_h.clone()));
        let tray = |_| {
            Ok(Tray {
                results: Pinned::new(context, Windows::most_result_words(key))?,
                done: Event::new(context, true)?,
            })
        };
        Ok(Self {
            stream: Stream::new(context, 0)?,
            transfers: Transfers::new(context, rayon::current_num_threads(), true)?,
            quotient: Quotient::new::<C::Scalar>(errand, key, &arena, plan.twiddles)?,
            witness: DeviceWitness::new(&mut carve(&arena, &mut (2 * vector)), key.wires(), false)?,
            chunk_witness,
            summers: plan.layouts.into_iter().map(summer).collect::<Result<_>>()?,
            trays: (0..TRAYS).map(tray).collect::<Result<_>>()?,
            // The start, three phases for each witness, and the pass that they share.
            timeline: Timeline::new(context, 2 + 3 * LARGEST_BATCH, true)?,
        })
    }
}

impl<C: Curve> ChunkedKey<C> {
    /// Loads a key, using the current rayon pool.
    ///
    /// What is loaded first stays on the device. A proof waits for the matrices, and for the points of its
    /// wires, most of which are bits. The sum over H takes about as long as its transfer, and hides it.
    pub fn load(errand: &Errand<'_>, key: Key<'_>, plan: &Plan, call: Call<'_>) -> Result<Self> {
        log::info!(
            "the key is in chunks of {} points, with up to {} MiB streamed",
            plan.chunk,
            plan.streamed_bytes >> 20
        );
        let circuit = call.span(c"upload circuit", Lane::Copy);
        let bench = Mutex::new(Bench::new::<C>(errand, key, plan)?);
        let belt = Belt::new(errand, if plan.streamed_bytes > 0 { plan.bay_bytes } else { 0 })?;
        let mut loader = Loader { errand, allowance: plan.allowance };
        let matrices = Matrices::new::<C::Scalar>(&mut loader, key, plan.bay_bytes)?;
        drop(circuit);

        let _points = call.span(c"upload points", Lane::Copy);
        let mut load = |query: Query, points: Range<usize>| {
            loader.load((points.len(), 8 * key.point_limbs(query)), |first, bytes| {
                call.check_stop()?;
                key.read_points(query, points.start + first, bytemuck::cast_slice_mut(bytes))
            })
        };
        let (mut wire_chunks, mut loaded) = (Vec::new(), [0; 3]);
        for words in ranges(key.wires().div_ceil(64), plan.chunk / 64) {
            for (query, loaded) in loaded.iter_mut().enumerate() {
                let members = Bitmap::new(&key.query_wires(QUERIES[query]).words()[words.clone()]);
                let points = *loaded..*loaded + members.count();
                *loaded = points.end;
                if !points.is_empty() {
                    let (members, cargo) = (WireSet::new(errand, members)?, load(QUERIES[query], points)?);
                    wire_chunks.push(WireChunk { query, words: words.clone(), members, cargo });
                }
            }
        }
        let h = ranges(key.query_len(Query::H), plan.chunk)
            .map(|points| Ok((points.clone(), load(Query::H, points)?)));
        let h = h.collect::<Result<_>>()?;
        errand.stream.finish()?;
        let (alpha, beta) = (Point::from_limbs(key.alpha_g1()), Point::from_limbs(key.beta_g2()));
        Ok(Self { alpha, beta, matrices, h, wire_chunks, belt, bench })
    }

    /// The witnesses that gain from sharing a call. They share only the points of the wires: each h fills
    /// a third of the arena, so the device holds one at a time.
    pub fn batch_size(&self) -> usize {
        let streams = self.wire_chunks.iter().any(|chunk| matches!(chunk.cargo, Cargo::Streamed(_)));
        if streams { LARGEST_BATCH } else { 1 }
    }
}

fn ranges(end: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..end).step_by(step).map(move |start| start..end.min(start + step))
}

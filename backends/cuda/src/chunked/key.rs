//! A key in chunks, with all the memory that its proofs will need.

use super::MAX_BATCH;
use super::plan::ChunkPlan;
use super::prefetch::Prefetcher;
use super::workspace::Workspace;
use crate::gpu::LoadContext;
use crate::key_chunk::{ChunkLoader, KeyChunk};
use crate::msm::used_points;
use crate::point_reader::PointReader;
use crate::priorities::RunningCalls;
use crate::quotient::Matrices;
use crate::wires::WireSet;
use parking_lot::Mutex;
use proofrack_plugin_api::curve::{Curve, Point};
use proofrack_plugin_api::{Bitmap, Call, Key, Lane, Query, Result};
use std::ops::Range;

/// A key's matrices and points, each chunk of them resident or streamed.
pub struct ChunkedKey<C: Curve> {
    pub(super) alpha: C::G1,
    pub(super) beta: C::G2,
    pub(super) matrices: Matrices,
    pub(super) h_chunks: Vec<HChunk>,
    /// The chunks of B, A and L that have points, in the order of their wires.
    pub(super) wire_chunks: Vec<WireChunk>,
    pub(super) prefetcher: Prefetcher,
    pub(super) workspace: Mutex<Workspace>,
    /// The calls that have the workspace, or wait for it.
    pub(super) calls: RunningCalls,
}

/// Consecutive points of H.
pub(super) struct HChunk {
    pub(super) indices: Range<usize>,
    pub(super) points: KeyChunk,
}

/// The points that one query has for a range of wires.
pub(super) struct WireChunk {
    pub(super) query: Query,
    /// The range, in words of a bitmap: 64 wires each.
    pub(super) words: Range<usize>,
    /// The wires that have a point, counted from the range's first.
    pub(super) members: WireSet,
    pub(super) points: KeyChunk,
}

impl<C: Curve> ChunkedKey<C> {
    /// Loads a key, using the current rayon pool.
    ///
    /// What is loaded first stays on the device, so H comes last: its MSM takes about as long as its transfer, and
    /// hides it. A proof would wait for the matrices, and for the points of its wires, most of which are bits.
    pub fn load(loading: &LoadContext<'_>, key: Key<'_>, plan: &ChunkPlan, call: Call<'_>) -> Result<Self> {
        log::info!(
            "the key is in chunks of {} points, with up to {} MiB streamed",
            plan.chunk,
            plan.streamed_bytes >> 20
        );
        let circuit = call.span(c"upload circuit", Lane::Copy);
        let workspace = Mutex::new(Workspace::new::<C>(loading, key, plan)?);
        let prefetcher =
            Prefetcher::new(loading, if plan.streamed_bytes > 0 { plan.staging_bytes } else { 0 })?;
        let mut loader = ChunkLoader { loading, resident_budget: plan.resident_budget };
        let matrices = Matrices::new::<C::Scalar>(&mut loader, key, plan.staging_bytes)?;
        drop(circuit);

        let _points = call.span(c"upload points", Lane::Copy);
        let reader = PointReader::new(loading, key, call)?;
        let mut load = |query: Query, indices: Range<usize>| {
            loader.load_points(
                &reader,
                (query, indices),
                8 * key.point_limbs(query),
                prefetcher.spare_buffer(),
            )
        };
        let mut wire_chunks = Vec::new();
        // Each query, and how many of its points are loaded.
        let mut progress = [Query::BG2, Query::A, Query::L].map(|query| (query, 0));
        for words in ranges(key.wires().div_ceil(64), plan.chunk / 64) {
            for &mut (query, ref mut loaded) in &mut progress {
                let members = Bitmap::new(&key.query_wires(query).words()[words.clone()]);
                let indices = *loaded..*loaded + members.count();
                *loaded = indices.end;
                if !indices.is_empty() {
                    let members = WireSet::new(loading, members)?;
                    wire_chunks.push(WireChunk {
                        query,
                        words: words.clone(),
                        members,
                        points: load(query, indices)?,
                    });
                }
            }
        }
        let h_chunks = ranges(used_points(key, Query::H), plan.chunk)
            .map(|indices| Ok(HChunk { points: load(Query::H, indices.clone())?, indices }))
            .collect::<Result<_>>()?;
        loading.stream.finish()?;
        Ok(Self {
            alpha: Point::from_limbs(key.alpha_g1()),
            beta: Point::from_limbs(key.beta_g2()),
            matrices,
            h_chunks,
            wire_chunks,
            prefetcher,
            workspace,
            calls: RunningCalls::default(),
        })
    }

    /// The witnesses that gain from sharing a call. They share only the points of the wires: each h fills
    /// a third of the arena, so the device holds one at a time.
    pub fn batch_size(&self) -> usize {
        let is_streamed = self.wire_chunks.iter().any(|chunk| matches!(chunk.points, KeyChunk::Streamed(_)));
        if is_streamed { MAX_BATCH } else { 1 }
    }
}

fn ranges(end: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..end).step_by(step).map(move |start| start..end.min(start + step))
}

//! Chooses the size of a key's chunks, and how much of it stays on the device. Nothing here touches one.

use crate::gpu::SCALAR_BYTES;
use crate::kernels::Kernels;
use crate::msm::{Layout, Shape};
use crate::options::Options;
use crate::quotient::{Matrices, Quotient, Twiddles, block_bytes};
use crate::wires::{DeviceWitness, WireSet};
use proofrack_plugin_api::curve::Curve;
use proofrack_plugin_api::{Error, Key, Query, Result};
use rayon::prelude::*;

/// A larger chunk would save under 2%, for twice the scratch memory.
pub const LARGEST_CHUNK: usize = 1 << 25;
/// Unless the options say otherwise. A smaller chunk saves no memory to speak of.
const SMALLEST_CHUNK: usize = 1 << 12;
/// The queries, in the order of their layouts.
pub(super) const QUERIES: [Query; 4] = [Query::BG2, Query::A, Query::L, Query::H];
/// What a sum takes however few its points, in launches and in kernels with few threads.
const SUM_NS: f64 = 2e6;
/// A byte over a link of 33 GB/s, between the slow and the fast hosts of an H100.
const LINK_NS: f64 = 0.03;
/// Buffers start at multiples of this.
pub(super) const ALIGNMENT: usize = 256;
/// Room for aligning the buffers of a witness.
const WITNESS_SLACK: usize = 5 * ALIGNMENT;

/// What a plan needs to know of a key.
pub struct Needs {
    log_domain: u32,
    wires: usize,
    /// Each of `QUERIES`, whole.
    shapes: [Shape; 4],
    /// For each size of chunk to try, the most points that one has of each query.
    chunks: Vec<(usize, [usize; 4])>,
    matrix_bytes: usize,
    longest_row: usize,
    dictionary_bytes: usize,
}

/// How a key lies on the device.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The wires, or the points of H, in a chunk.
    pub(super) chunk: usize,
    pub(super) layouts: [Layout; 4],
    pub(super) twiddles: Twiddles,
    /// The memory that is used in turn: for a, b and the witness; for a, b and c; and for h and the sums.
    pub(super) arena_bytes: usize,
    /// The largest piece of cargo.
    pub(super) bay_bytes: usize,
    /// The cargo that may stay on the device. With `u64::MAX`, all does, and there are no bays.
    pub(super) allowance: u64,
    /// The most cargo that stays on the host.
    pub streamed_bytes: u64,
    /// All that it takes of the device.
    pub bytes: u64,
}

impl Needs {
    /// Those of a key, found on the current rayon pool.
    pub fn new<C: Curve>(kernels: &Kernels, key: Key<'_>, options: &Options) -> Self {
        let fullest = |query, chunk: usize| match query {
            Query::H => chunk.min(key.query_len(query)),
            _ => {
                let count = |words: &[u64]| words.iter().map(|word| word.count_ones() as usize).sum();
                key.query_wires(query).words().par_chunks(chunk / 64).map(count).max().unwrap_or(0)
            }
        };
        let sizes: Vec<_> = options.chunk.map_or_else(|| chunk_sizes().collect(), |chunk| vec![chunk]);
        let rows = key.matrices().into_par_iter().flat_map(|matrix| matrix.row_offsets.par_windows(2));
        Self {
            log_domain: key.log_domain(),
            wires: key.wires(),
            shapes: QUERIES.map(|query| Shape::of::<C>(kernels, &[query], key.query_len(query), options)),
            chunks: sizes
                .into_iter()
                .map(|chunk| (chunk, QUERIES.map(|query| fullest(query, chunk))))
                .collect(),
            matrix_bytes: Matrices::bytes(key),
            longest_row: rows.map(|row| (row[1] - row[0]) as usize).max().unwrap_or(0),
            dictionary_bytes: Matrices::dictionary_bytes(key),
        }
    }

    /// The fastest plan within `room` bytes that keeps at most `most_resident` of the cargo. If there is none,
    /// the smallest.
    pub fn plan(&self, room: u64, most_resident: u64) -> Result<Plan> {
        let plans: Vec<_> =
            self.chunks.iter().filter_map(|&chunks| self.plan_with(chunks, room, most_resident)).collect();
        let fastest =
            plans.iter().filter(|plan| plan.bytes <= room).min_by(|a, b| self.ns(a).total_cmp(&self.ns(b)));
        let plan = fastest.or_else(|| plans.iter().min_by_key(|plan| plan.bytes));
        plan.copied().ok_or_else(|| Error::unsupported("a chunk's digits need indices past 32 bits"))
    }

    fn plan_with(&self, (chunk, points): (usize, [usize; 4]), room: u64, most_resident: u64) -> Option<Plan> {
        let layouts =
            std::array::from_fn(|query| Shape { points: points[query], ..self.shapes[query] }.layout(1));
        let [Some(b), Some(a), Some(l), Some(h)] = layouts else { return None };
        let (layouts, vector) = ([b, a, l, h], SCALAR_BYTES << self.log_domain);
        let scratch = layouts.iter().map(Layout::scratch_bytes).max()?;
        let arena_bytes = Quotient::vector_bytes(self.log_domain)
            .max(2 * vector + DeviceWitness::bytes(self.wires, false) + WITNESS_SLACK)
            .max(vector + DeviceWitness::bytes(chunk.min(self.wires), true) + WITNESS_SLACK + scratch);
        let largest_points =
            layouts.iter().map(|layout| layout.shape.points * layout.shape.point_bytes).max()?;
        let bay_bytes = largest_points.max(block_bytes(1, self.longest_row));

        // Blocks are more than half full, and each repeats an offset and pads a word.
        let matrices = self.matrix_bytes + block_bytes(0, 0) * (4 * self.matrix_bytes / bay_bytes + 2);
        let cargo = (matrices
            + self.shapes.iter().map(|shape| shape.points * shape.point_bytes).sum::<usize>())
            as u64;
        let with = |twiddles: Twiddles| {
            let small = self.dictionary_bytes + 3 * WireSet::bytes(self.wires) + ALIGNMENT * 4;
            (arena_bytes + twiddles.bytes(self.log_domain, self.shapes[0].scalar_bits) + small) as u64
        };
        let (twiddles, allowance, streamed_bytes, bytes);
        if cargo <= most_resident && with(Twiddles::Short) + cargo <= room {
            // Byte for byte, the whole table saves less than any cargo does.
            twiddles = if with(Twiddles::Whole) + cargo <= room { Twiddles::Whole } else { Twiddles::Short };
            (allowance, streamed_bytes, bytes) = (u64::MAX, 0, with(twiddles) + cargo);
        } else {
            let least = with(Twiddles::Short) + 2 * bay_bytes as u64;
            (twiddles, allowance) = (Twiddles::Short, room.saturating_sub(least).min(most_resident));
            // What is left of the allowance may be too little for any chunk.
            streamed_bytes = cargo.saturating_sub(allowance.saturating_sub(bay_bytes as u64));
            bytes = least + allowance;
        }
        Some(Plan { chunk, layouts, twiddles, arena_bytes, bay_bytes, allowance, streamed_bytes, bytes })
    }

    /// The part of a proof's time that plans differ in.
    fn ns(&self, plan: &Plan) -> f64 {
        let (h, chunks) = (plan.layouts[3], |items: usize| items.div_ceil(plan.chunk) as f64);
        let quotient = chunks(1 << self.log_domain) * (h.shape.proof_ns(h.full, h.shape.points) + SUM_NS);
        quotient + 3.0 * chunks(self.wires) * SUM_NS + plan.streamed_bytes as f64 * LINK_NS
    }
}

fn chunk_sizes() -> impl Iterator<Item = usize> {
    (SMALLEST_CHUNK.ilog2()..=LARGEST_CHUNK.ilog2()).map(|bits| 1 << bits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::msm::{Costs, h100_shape};
    use proofrack_plugin_api::abi::CURVE_BLS12_381;

    const GIB: u64 = 1 << 30;

    /// A partition of Filecoin's 32 GiB PoRep, with B's wires at up to twice their mean density.
    fn porep() -> Needs {
        let g1 = |points| Shape { points, ..h100_shape(0) };
        let b = Shape {
            point_bytes: 192,
            in_g2: true,
            costs: Costs::of(CURVE_BLS12_381, true),
            ..g1(33_112_282)
        };
        Needs {
            log_domain: 27,
            wires: 130_170_221,
            shapes: [b, g1(129_753_620), g1(130_169_893), g1((1 << 27) - 1)],
            chunks: chunk_sizes().map(|chunk| (chunk, [chunk / 2, chunk, chunk, chunk])).collect(),
            matrix_bytes: block_bytes(130_278_869, 309_400_000) + block_bytes(130_278_869, 130_300_000),
            longest_row: 929,
            dictionary_bytes: 64 * 2131,
        }
    }

    #[test]
    fn porep_is_resident_on_an_h100_in_large_chunks() {
        let plan = porep().plan(76 * GIB, u64::MAX).unwrap();
        assert_eq!((plan.streamed_bytes, plan.twiddles, plan.chunk), (0, Twiddles::Whole, LARGEST_CHUNK));
        assert!(plan.bytes <= 76 * GIB);
    }

    #[test]
    fn porep_streams_through_a_small_card_and_more_room_never_makes_it_slower() {
        let (needs, mut slowest) = (porep(), f64::MAX);
        for room in (14..=80).map(|gib| gib * GIB) {
            let plan = needs.plan(room, u64::MAX).unwrap();
            assert!(plan.bytes <= room && plan.chunk >= 1 << 22 && needs.ns(&plan) <= slowest, "{plan:?}");
            assert_eq!(plan.streamed_bytes == 0, plan.allowance == u64::MAX);
            assert!(plan.layouts.iter().all(|layout| layout.entries < u32::MAX as usize));
            slowest = needs.ns(&plan);
        }
    }

    #[test]
    fn with_too_little_room_the_plan_is_the_smallest_that_would_do() {
        let least = porep().plan(8 * GIB, u64::MAX).unwrap().bytes;
        assert!((12 * GIB..13 * GIB).contains(&least));
        assert_eq!(porep().plan(least, u64::MAX).unwrap().bytes, least);
    }
}

//! Multi-scalar multiplication: signed-digit Pippenger over tables of precomputed multiples.
//!
//! An [`Msm`] is one sort and the sums that it serves, so queries over nearly the same wires sort once.

mod costs;
mod plan;
mod segments;
mod sort;
mod table;
mod windows;

pub use costs::Costs;
pub use plan::{Layout, Shape, plan};
pub use sort::{Scalars, Sorted};
pub use windows::Windows;

use crate::args::{AccumulateArgs, AffineArgs, RankedSet, ReduceArgs, Transposed};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::Errand;
use crate::kernels::{GroupKernels, Kernels, WARP};
use crate::wires::WireSet;
use proofrack_plugin_api::{Bitmap, Call, Key, Query, Result};
use segments::Segments;
use sort::Sorter;

/// As in `msm/reduce.cuh`.
const FEW_PIECES: u32 = 16;

/// The resident tables of some queries, and the scratch memory for summing them.
pub struct Msm {
    layout: Layout,
    /// The wires that the tables are indexed by. H has none.
    members: Option<WireSet>,
    tables: Vec<(Query, Buffer)>,
    sorter: Sorter,
    pieces: Buffer,
    lines: Buffer,
    slots: Buffer,
}

impl Msm {
    /// Loads the queries, whose wires are all among `members`, using the current rayon pool.
    pub fn new(
        errand: &Errand<'_>,
        key: Key<'_>,
        (queries, members): (&[Query], Option<Bitmap<'_>>),
        layout: Layout,
        call: Call<'_>,
    ) -> Result<Self> {
        let members = members.map(|members| WireSet::new(errand, members)).transpose()?;
        let table = |&query| Ok((query, table::load(errand, key, query, members.as_ref(), &layout, call)?));
        let sum_bytes = layout.shape.sum_bytes();
        Ok(Self {
            tables: queries.iter().map(table).collect::<Result<_>>()?,
            sorter: Sorter::new(errand, &layout)?,
            pieces: errand.allocate(sum_bytes * layout.pieces())?,
            lines: errand.allocate(sum_bytes * layout.lines)?,
            slots: errand.allocate(layout.slot_bytes())?,
            members,
            layout,
        })
    }

    /// The queries that it sums.
    pub fn queries(&self) -> impl Iterator<Item = Query> {
        self.tables.iter().map(|&(query, _)| query)
    }

    /// Queues the sort of a proof's digits.
    ///
    /// # Safety
    /// This and `sum` must always get the same stream. The scalars must be of the kind that the
    /// queries take, and stay as they are meanwhile.
    pub unsafe fn sort(&self, kernels: &Kernels, stream: &Stream, scalars: Scalars<'_>) -> Result<Sorted> {
        let members = self.members.as_ref().map_or(RankedSet::default(), WireSet::args);
        // SAFETY: the caller's promise.
        unsafe { self.sorter.sort(&kernels.scalar, stream, &self.layout, members, scalars) }
    }

    /// Queues filling the buckets from one query's table.
    ///
    /// # Safety
    /// As for `sort`, with the result of its latest call.
    pub unsafe fn accumulate(
        &self,
        kernels: &Kernels,
        stream: &Stream,
        sorted: Sorted,
        query: Query,
    ) -> Result<()> {
        let (_, table) =
            self.tables.iter().find(|(own, _)| *own == query).expect("the query is one of `queries`");
        let Sorted { buckets, entries, segments: Segments { threads, slots }, .. } = sorted;
        let (kernels, points, pieces) = (self.group(kernels), table.address(), self.pieces.address());
        // SAFETY: the entries index this table, and the layout has room for the pieces and slots.
        unsafe {
            match slots {
                None => kernels.accumulate.launch(
                    stream,
                    threads,
                    AccumulateArgs { buckets, entries, points, pieces },
                ),
                Some(_) => {
                    let (entries, slots) = (Transposed { buckets, rows: entries }, self.slots.address());
                    let args = AffineArgs { entries, points, pieces, slots };
                    kernels.accumulate_affine.launch(stream, threads, args)
                }
            }
        }
    }

    /// Queues reducing the buckets to the points that [`Windows::total`] takes.
    ///
    /// # Safety
    /// As for `accumulate`, just after it. `results` must have room for those points.
    pub unsafe fn reduce(
        &self,
        kernels: &Kernels,
        stream: &Stream,
        sorted: Sorted,
        results: Address,
    ) -> Result<()> {
        let (Sorted { windows, buckets, spare_word: has_many, .. }, kernels) = (sorted, self.group(kernels));
        let (pieces, lines, sets) = (self.pieces.address(), self.lines.address(), windows.sets);
        let affine = sorted.segments.slots.is_some();
        let (row_bits, column_bits) = windows.grid();
        let args = ReduceArgs {
            buckets,
            pieces,
            has_many,
            lines,
            results,
            sets,
            row_bits,
            column_bits,
            level: 0,
            affine: affine.into(),
        };
        let first_level = if affine { FEW_PIECES.ilog2() } else { 0 };
        let levels = (2 * kernels.join_many.block_threads).ilog2() as usize;
        // SAFETY: the layout chose windows whose lines fit the scratch memory.
        unsafe {
            kernels.join_few.launch(stream, buckets.segments.min(buckets.count) as usize, args)?;
            // Runs take longer than the levels that they replace, unless segments far outnumber threads.
            if affine {
                kernels.join_runs.launch(stream, buckets.segments.div_ceil(FEW_PIECES) as usize, args)?;
            }
            for level in (first_level..buckets.segments.next_power_of_two().ilog2()).step_by(levels) {
                let nodes = (buckets.segments as usize).div_ceil(2 << level);
                kernels.join_many.launch(stream, nodes, ReduceArgs { level, ..args })?;
            }
            kernels.sum_lines.launch(stream, WARP * windows.lines(), args)?;
            kernels.sum_bits.launch(stream, WARP * windows.results(), args)
        }
    }

    fn group<'a>(&self, kernels: &'a Kernels) -> &'a GroupKernels {
        kernels.group(self.layout.shape.in_g2)
    }
}

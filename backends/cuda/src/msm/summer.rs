//! The scratch memory of one sum at a time, and the launches that use it.

use super::segments::Segments;
use super::sort::Sorter;
use super::{Layout, Scalars, Sorted};
use crate::args::{AccumulateArgs, AffineArgs, RankedSet, ReduceArgs, TransposedEntries};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::Allocate;
use crate::kernels::{GroupKernels, Kernels, WARP};
use crate::wires::WireSet;
use proofrack_plugin_api::Result;

/// As in `msm/reduce.cuh`.
const SERIAL_PARTIALS: u32 = 16;

/// Sums any table that has no more points than its layout.
pub struct Summer {
    layout: Layout,
    sorter: Sorter,
    partials: Buffer,
    lines: Buffer,
    slots: Buffer,
}

impl Summer {
    /// Takes at most [`Layout::scratch_bytes`].
    pub fn new(kernels: &Kernels, layout: Layout, allocate: Allocate<'_>) -> Result<Self> {
        let sum_bytes = layout.shape.sum_bytes();
        Ok(Self {
            sorter: Sorter::new(&kernels.scalar, &layout, allocate)?,
            partials: allocate(sum_bytes * layout.partials())?,
            lines: allocate(sum_bytes * layout.lines)?,
            slots: allocate(layout.slot_bytes())?,
            layout,
        })
    }

    /// What it was made for.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Queues the sort of a proof's digits. `members` are the wires that index the table, and H has none.
    ///
    /// # Safety
    /// Whatever uses its memory must always get the same stream. The scalars must be of the kind that the
    /// table takes, and stay as they are meanwhile.
    pub unsafe fn sort(
        &self,
        kernels: &Kernels,
        stream: &Stream,
        members: Option<&WireSet>,
        scalars: Scalars<'_>,
    ) -> Result<Sorted> {
        let members = members.map_or(RankedSet::default(), WireSet::args);
        // SAFETY: the caller's promise.
        unsafe { self.sorter.sort(&kernels.scalar, stream, &self.layout, members, scalars) }
    }

    /// Queues filling the buckets from a table.
    ///
    /// # Safety
    /// As for `sort`, with the result of its latest call and a table that its entries index.
    pub unsafe fn accumulate(
        &self,
        kernels: &Kernels,
        stream: &Stream,
        sorted: Sorted,
        points: Address,
    ) -> Result<()> {
        let Sorted { buckets, entries, segments: Segments { threads, slots }, .. } = sorted;
        let (kernels, partials) = (self.group(kernels), self.partials.address());
        // SAFETY: the caller's promise, and the layout has room for the pieces and slots.
        unsafe {
            match slots {
                None => kernels.accumulate.launch(
                    stream,
                    threads,
                    AccumulateArgs { buckets, entries, points, partials },
                ),
                Some(_) => {
                    let (entries, slots) =
                        (TransposedEntries { buckets, rows: entries }, self.slots.address());
                    let args = AffineArgs { entries, points, partials, slots };
                    kernels.accumulate_affine.launch(stream, threads, args)
                }
            }
        }
    }

    /// Queues reducing the buckets to the points that [`Windows::total`](super::Windows::total) takes.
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
        let (Sorted { windows, buckets, spare_word: needs_tree, .. }, kernels) =
            (sorted, self.group(kernels));
        let (partials, lines, sets) = (self.partials.address(), self.lines.address(), windows.sets);
        let affine = sorted.segments.slots.is_some();
        let (row_bits, column_bits) = windows.grid();
        let args = ReduceArgs {
            buckets,
            partials,
            needs_tree,
            lines,
            results,
            sets,
            row_bits,
            column_bits,
            level: 0,
            affine: affine.into(),
        };
        let first_level = if affine { SERIAL_PARTIALS.ilog2() } else { 0 };
        let levels = (2 * kernels.merge_tree.block_threads).ilog2() as usize;
        // SAFETY: the layout chose windows whose lines fit the scratch memory.
        unsafe {
            kernels.merge_few.launch(stream, buckets.segments.min(buckets.count) as usize, args)?;
            // Runs take longer than the levels that they replace, unless segments far outnumber threads.
            if affine {
                kernels.merge_groups.launch(
                    stream,
                    buckets.segments.div_ceil(SERIAL_PARTIALS) as usize,
                    args,
                )?;
            }
            for level in (first_level..buckets.segments.next_power_of_two().ilog2()).step_by(levels) {
                let nodes = (buckets.segments as usize).div_ceil(2 << level);
                kernels.merge_tree.launch(stream, nodes, ReduceArgs { level, ..args })?;
            }
            kernels.sum_lines.launch(stream, WARP * windows.lines(), args)?;
            kernels.sum_bits.launch(stream, WARP * windows.results(), args)
        }
    }

    fn group<'a>(&self, kernels: &'a Kernels) -> &'a GroupKernels {
        kernels.group(self.layout.shape.in_g2)
    }
}

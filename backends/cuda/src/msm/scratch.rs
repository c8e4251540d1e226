//! The scratch memory of one MSM at a time, and the launches that use it.

use super::reduce::Reduction;
use super::segments::Segments;
use super::sort::Sorter;
use super::{MsmLayout, MsmScalars, MsmShape, SortedDigits};
use crate::args::{AccumulateArgs, AffineArgs, RankedSet, TransposedEntries};
use crate::driver::{Address, Buffer, Stream};
use crate::gpu::Allocate;
use crate::kernels::{GroupKernels, Kernels};
use crate::wires::WireSet;
use proofrack_plugin_api::Result;

/// Runs an MSM over any table that has no more points than its layout.
pub struct MsmScratch {
    layout: MsmLayout,
    sorter: Sorter,
    partials: Buffer,
    folded: Buffer,
    slots: Buffer,
}

impl MsmScratch {
    /// Takes at most [`MsmLayout::scratch_bytes`].
    pub fn new(kernels: &Kernels, layout: MsmLayout, allocate: Allocate<'_>) -> Result<Self> {
        let xyzz_bytes = layout.shape.xyzz_bytes();
        Ok(Self {
            sorter: Sorter::new(&kernels.scalar, &layout, allocate)?,
            partials: allocate(xyzz_bytes * layout.partials())?,
            folded: allocate(xyzz_bytes * layout.folded)?,
            slots: allocate(layout.slot_bytes())?,
            layout,
        })
    }

    /// The layout that it was allocated for.
    pub fn layout(&self) -> &MsmLayout {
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
        scalars: MsmScalars<'_>,
    ) -> Result<SortedDigits> {
        let members = members.map_or(RankedSet::default(), WireSet::args);
        // SAFETY: the caller's promise.
        unsafe { self.sorter.sort(&kernels.scalar, stream, &self.layout, members, scalars) }
    }

    /// Queues adding a table's points into the buckets' partial sums.
    ///
    /// # Safety
    /// As for `sort`, with the result of its latest call and a table that its entries index.
    pub unsafe fn accumulate(
        &self,
        kernels: &Kernels,
        stream: &Stream,
        sorted: SortedDigits,
        points: Address,
    ) -> Result<()> {
        let SortedDigits { buckets, entries, segments: Segments { threads, slots }, .. } = sorted;
        let kernels = self.group(kernels);
        let partials = self.partials.address();
        // SAFETY: the caller's promise, and the layout has room for the partial sums and the slots.
        unsafe {
            match slots {
                None => kernels.accumulate.launch(
                    stream,
                    threads,
                    AccumulateArgs { buckets, entries, points, partials },
                ),
                Some(_) => {
                    let entries = TransposedEntries { buckets, rows: entries };
                    let args = AffineArgs { entries, points, partials, slots: self.slots.address() };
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
        sorted: SortedDigits,
        results: Address,
    ) -> Result<()> {
        let MsmShape { in_g2, fold_wave_threads, .. } = self.layout.shape;
        let reduction = Reduction {
            kernels: self.group(kernels),
            in_g2,
            stream,
            sorted,
            partials: self.partials.address(),
        };
        // SAFETY: the caller's promise, and the layout has room for the folded buckets of any windows that it chooses.
        unsafe {
            reduction.merge_partials()?;
            reduction.reduce_buckets(
                sorted.windows.fold_bits(fold_wave_threads),
                self.folded.address(),
                results,
            )
        }
    }

    fn group<'a>(&self, kernels: &'a Kernels) -> &'a GroupKernels {
        kernels.group(self.layout.shape.in_g2)
    }
}

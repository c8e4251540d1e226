//! Queues the two steps that follow accumulation: merging each bucket's partial sums, and reducing the buckets.

use super::SortedDigits;
use crate::args::{MergeArgs, ReduceArgs};
use crate::driver::{Address, Stream};
use crate::kernels::GroupKernels;
use proofrack_plugin_api::Result;
use std::ops::Range;

/// The most partial sums that one thread merges: past this, the tree is done sooner.
const FEW_PARTIALS: u32 = 16;
/// With more segments than this for each bucket, the tree alone is sooner. For affine partial sums it is twice this, since
/// a thread adds those with fewer products.
const FEW_SEGMENTS_PER_BUCKET: usize = 4;
/// The lanes that share an addition in G1, as in `curve/team.cuh`. G2 has twice as many.
const TEAM_LANES: usize = 4;

/// What is left of an MSM once its entries are accumulated.
pub(super) struct Reduction<'a> {
    pub(super) kernels: &'a GroupKernels,
    pub(super) in_g2: bool,
    pub(super) stream: &'a Stream,
    pub(super) sorted: SortedDigits,
    pub(super) partials: Address,
}

impl Reduction<'_> {
    /// Queues adding up each bucket's partial sums.
    ///
    /// # Safety
    /// The stream must have just accumulated the sorted entries, into `partials`.
    pub(super) unsafe fn merge_partials(&self) -> Result<()> {
        let Self { kernels, stream, partials, .. } = *self;
        let SortedDigits { windows, buckets, segments, zeroed_word, .. } = self.sorted;
        let affine = u32::from(segments.slots.is_some());
        let most_have_few =
            segments.count() <= (FEW_SEGMENTS_PER_BUCKET << affine) * windows.reachable_buckets();
        let args = MergeArgs {
            buckets,
            partials,
            needs_tree: zeroed_word,
            few: if most_have_few { FEW_PARTIALS } else { 0 },
            affine,
            level: 0,
        };
        let nodes = |level: u32| segments.count().div_ceil(1 << level);
        let height = segments.count().next_power_of_two().ilog2();
        // Teams are the slower way for a level of more nodes than a wave has of G1's teams. That holds in G2 too.
        let wave_teams = kernels.merge_subtrees.wave_threads / TEAM_LANES;
        let wide_levels = (0..height).take_while(|&level| nodes(level + 1) > wave_teams).count() as u32;
        // SAFETY: the caller's promise.
        unsafe {
            if most_have_few {
                kernels.merge_few.launch(stream, segments.count().min(windows.buckets()), args)?;
            }
            for level in 0..wide_levels {
                kernels.merge_level.launch(stream, nodes(level + 1), MergeArgs { level, ..args })?;
            }
            for (level, threads) in self.subtrees(wide_levels..height, segments.count()) {
                kernels.merge_subtrees.launch(stream, threads, MergeArgs { level, ..args })?;
            }
        }
        Ok(())
    }

    /// Queues reducing the buckets to the points that [`Windows::total`](super::Windows::total) takes.
    ///
    /// # Safety
    /// As for `merge_partials`, just after it. `results` must have room for those points, and `folded` for the leaves
    /// that `fold_bits` makes.
    pub(super) unsafe fn reduce_buckets(
        &self,
        fold_bits: u32,
        folded: Address,
        results: Address,
    ) -> Result<()> {
        let Self { kernels, stream, partials, .. } = *self;
        let SortedDigits { windows, buckets, .. } = self.sorted;
        let (bucket_bits, first_turned_bit) = (windows.bucket_bits, windows.part_bits());
        let args = ReduceArgs {
            buckets,
            partials,
            folded,
            results,
            bucket_bits,
            fold_bits,
            level: 0,
            first_turned_bit,
        };
        let folded_leaves = windows.folded_leaves(fold_bits);
        let leaves = if fold_bits > 0 { folded_leaves } else { windows.buckets() };
        // The first launch also makes an empty bucket's sum infinity, so even a tree of one leaf has one.
        let levels = 0..(bucket_bits - fold_bits).max(1);
        // SAFETY: the caller's promise.
        unsafe {
            kernels.fold_buckets.launch(stream, folded_leaves, args)?;
            for (level, threads) in self.subtrees(levels, leaves) {
                let sums = level as usize + 1;
                kernels.reduce_subtrees.launch(stream, sums * threads, ReduceArgs { level, ..args })?;
            }
            kernels.write_results.launch(stream, windows.results(), args)
        }
    }

    /// The launches that climb those levels of a tree, as in `msm/tree.cuh`: the first level of each, and the threads of
    /// a block for each subtree.
    fn subtrees(&self, levels: Range<u32>, leaves: usize) -> impl Iterator<Item = (u32, usize)> {
        let threads = self.kernels.reduce_subtrees.block_threads;
        let width = 2 * threads / (TEAM_LANES << u32::from(self.in_g2));
        levels
            .step_by(width.ilog2() as usize)
            .map(move |level| (level, leaves.div_ceil(width << level) * threads))
    }
}

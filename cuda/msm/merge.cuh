// Adds up each bucket's partial sums, into the first of them.
//
// A bucket with few gets a thread. The others are merged up a binary tree over the segments, which no skew of the buckets
// unbalances: where a bucket crosses the middle of a node, its sum in the right half is added to that in the left.
#pragma once
#include "../curve/warp_add.cuh"
#include "buckets.cuh"
#include "tree.cuh"

template <class F> struct MergeArgs {
    Buckets buckets;
    Xyzz<F> *partials;
    // The sort clears it, and `merge_few` sets it when it leaves a bucket to the tree, as it does for any query of that sort.
    u32 *needs_tree;
    // The most partial sums in a bucket that `merge_few` takes, or 0 if it does not run.
    u32 few;
    // Whether each partial sum comes with z = 1, or is infinity.
    u32 affine;
    // The level of the tree that this launch starts at.
    u32 level;

    DEVICE bool has_tree() const { return few == 0 || *needs_tree; }

    // What the node adds whose halves have `half` segments each, and meet at the start of the segment `middle`.
    DEVICE Addition addition_at(u64 middle, u32 half) const {
        const u64 entry = middle * buckets.segment_length();
        if (entry >= buckets.entries()) return {};
        const u32 bucket = buckets.find(entry, 0);
        if (buckets.partial_count(bucket) <= few) return {};
        // For a bucket that starts at the middle, these are equal.
        return {bucket + max_of<u32>(buckets.first_segment(bucket), middle - half), bucket + u32(middle)};
    }
};

// The bucket that this thread of `merge_few` takes, or `buckets.count` for none. One thread for each bucket. Where
// segments are fewer, one for each segment, which takes the bucket that starts in it and goes on past its end.
DEVICE u32 bucket_to_merge(const Buckets &buckets) {
    const u32 thread = thread_index();
    if (buckets.segments >= buckets.count) return thread < buckets.count && !buckets.is_empty(thread) ? thread : buckets.count;
    const u64 end = u64(thread + 1) * buckets.segment_length();
    if (end >= buckets.entries()) return buckets.count;
    const u32 bucket = buckets.find(end, 0);
    return buckets.first_segment(bucket) == thread ? bucket : buckets.count;
}

// Merges the buckets that have few partial sums.
template <class F, class Math> DEVICE void merge_few(const MergeArgs<F> &args, const Math &math) {
    const Buckets &buckets = args.buckets;
    const u32 bucket = bucket_to_merge(buckets);
    u32 count = bucket < buckets.count ? buckets.partial_count(bucket) : 0;
    if (count > args.few) *args.needs_tree = 1, count = 0;
    Xyzz<F> *first = args.partials + buckets.first_partial(bucket);
    const Xyzz<F> sum = sum_by_warp<F>(math, count > 1 ? count : 0, args.affine, [&](u32 i) { return first + i; });
    if (count > 1) *first = sum;
}

// A level of the tree that has enough nodes to fill the card. One thread for each node.
template <class F, class Math> DEVICE void merge_level(const MergeArgs<F> &args, const Math &math) {
    const Addition own = args.addition_at((2 * u64(thread_index()) + 1) << args.level, 1 << args.level);
    const bool affine = args.affine && args.level == 0;
    add_by_warp(math, args.partials[own.to], own.to != own.from ? args.partials + own.from : nullptr, {affine, affine});
}

// Some upper levels of the tree. One block for each subtree.
template <class F> DEVICE void merge_subtrees(const MergeArgs<F> &args) {
    constexpr u32 WIDTH = Subtree<F>::WIDTH;
    if (!args.has_tree()) return;
    // By the place at the subtree's foot where a node's right half starts.
    __shared__ Addition additions[WIDTH];
    if (const u32 place = threadIdx.x; 0 < place && place < WIDTH)
        additions[place] = args.addition_at((u64(blockIdx.x) * WIDTH + place) << args.level, (place & (0 - place)) << args.level);
    Subtree<F>::climb(args.partials, Subtree<F>::HEIGHT, [&](u32 level, u32 team) {
        const u32 place = (2 * team + 1) << level;
        return place < WIDTH ? additions[place] : Addition{};
    });
}

// Bucket reduction: from each bucket's sum to Σ (b + 1)·bucket[b], for each set of buckets.
//
// Pippenger's running sums would be a long serial chain. So the device sums, for each bit, the buckets whose index has
// that bit, and the host finishes by Horner's rule. That takes as many additions, two for each bucket, but in a tree.
//
// The tree works in place. After k levels, each run of 2^k leaves has its total in its first leaf, and its sum for bit j
// in leaf 2^j. Two runs become one by adding those k + 1 sums, and the second one's total stays, as the sum for bit k.
//
// Where buckets are few, they are the leaves. Where they could fill the card, plain serial sums are cheaper than a tree's
// lowest levels, so each set is folded, in two ways. One fold sums the buckets that differ only in their top few bits, and
// its tree gives the sums for all other bits. The other sums those that differ only in their lowest few, and of its tree
// only the sums for the top few bits are used.
#pragma once
#include "../curve/eisenstein.cuh"
#include "../curve/warp_add.cuh"
#include "buckets.cuh"
#include "tree.cuh"

template <class F> struct ReduceArgs {
    Buckets buckets;
    // Each bucket's sum is its first partial sum.
    Xyzz<F> *partials;
    // The leaves, if the sets are folded: those of each set's tree for low bits, and then those of each one's for high bits.
    Xyzz<F> *folded;
    // For each set: its total, and then the sums for bit 0, bit 1, …
    Jacobian<F> *results;
    // A set has 2^bucket_bits buckets, and a fold sums out `fold_bits` of those bits: 0, or up to half of them.
    u32 bucket_bits, fold_bits;
    // The level of the trees that this launch starts at.
    u32 level;
    // The bits from this one on count multiples of ρ, as with Eisenstein digits, so their sums are turned.
    u32 first_turned_bit;

    DEVICE u32 height() const { return bucket_bits - fold_bits; }

    // Those of all trees.
    DEVICE u32 leaf_count() const { return fold_bits ? 2 * (buckets.count >> fold_bits) : buckets.count; }

    DEVICE Xyzz<F> *leaves() const { return fold_bits ? folded : partials; }

    // Where a leaf is in `leaves()`.
    DEVICE u32 index_of(u32 leaf) const { return fold_bits ? leaf : buckets.first_partial(leaf); }
};

// One thread for each leaf.
template <class F, class Math> DEVICE void fold_buckets(const ReduceArgs<F> &args, const Math &math) {
    const u32 leaf = thread_index(), half = args.leaf_count() / 2, height = args.height();
    const bool sums_high_bits = leaf < half, exists = leaf < 2 * half;
    const u32 first = sums_high_bits ? (leaf >> height << args.bucket_bits) + leaf % (1 << height) : (leaf - half) << args.fold_bits;
    const Xyzz<F> sum = sum_by_warp<F>(math, exists ? 1 << args.fold_bits : 0, false, [&](u32 i) {
        const u32 bucket = first + (sums_high_bits ? i << height : i);
        return args.buckets.is_empty(bucket) ? nullptr : args.partials + args.buckets.first_partial(bucket);
    });
    if (exists) args.folded[leaf] = sum;
}

// Where a run keeps its sum of that number: 0 is its total, and j + 1 is for bit j.
DEVICE u32 place_of_sum(u32 number) { return (1u << number) / 2; }

// Some levels of the trees. Each subtree has a block for each of the sums that the runs at its foot have. Block 0 adds
// their totals, and so also makes the sums for this launch's bits. Block j + 1 adds their sums for bit j.
template <class F> DEVICE void reduce_subtrees(const ReduceArgs<F> &args) {
    constexpr u32 WIDTH = Subtree<F>::WIDTH;
    const u32 number = blockIdx.x % (args.level + 1), first_run = blockIdx.x / (args.level + 1) * WIDTH;
    const u32 runs = min_of(WIDTH, (args.leaf_count() >> args.level) - first_run);
    __shared__ u32 indices[WIDTH];
    if (const u32 run = threadIdx.x; run < runs) {
        const u32 leaf = ((first_run + run) << args.level) + place_of_sum(number);
        indices[run] = args.index_of(leaf);
        if (args.level == 0 && args.fold_bits == 0 && args.buckets.is_empty(leaf)) args.partials[indices[run]] = Xyzz<F>::infinity();
    }
    Subtree<F>::climb(args.leaves(), min_of(Subtree<F>::HEIGHT, args.height() - args.level), [&](u32 level, u32 team) {
        const u32 sums = number == 0 ? level + 1 : 1, run = (team / sums * 2 << level) + place_of_sum(team % sums);
        return run < runs ? Addition{indices[run], indices[run + (1 << level)]} : Addition{};
    });
}

// One thread for each result.
template <class Endomorphism, class F> DEVICE void write_results(const ReduceArgs<F> &args) {
    const u32 set = thread_index() / (args.bucket_bits + 1), number = thread_index() % (args.bucket_bits + 1);
    if (set >= args.buckets.count >> args.bucket_bits) return;
    const u32 place = number <= args.height() ? place_of_sum(number) : args.leaf_count() / 2 + place_of_sum(number - args.fold_bits);
    Xyzz<F> sum = args.leaves()[args.index_of((set << args.height()) + place)];
    if (number > args.first_turned_bit) sum.x = turned_x<Endomorphism>(sum.x), sum.y = -sum.y;
    args.results[thread_index()] = sum.to_jacobian();
}

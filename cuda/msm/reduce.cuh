// Bucket reduction: from partial sums to Σ (b + 1)·bucket[b], for each set of buckets.
//
// The `merge` kernels add up each bucket's partial sums. Pippenger's running sums would then be a long serial
// chain, so the buckets form a grid instead. `sum_lines` sums each row and each column, and `sum_bits` sums, for
// each bit, the lines whose index has that bit. The host finishes by Horner's rule, with one doubling for each bit.
#pragma once
#include "../curve/point.cuh"
#include "buckets.cuh"

constexpr u32 REDUCE_THREADS = 128;
// The most partial sums that one thread merges: past this, a tree is done sooner.
constexpr u32 SERIAL_PARTIALS = 16;

template <class F> struct ReduceArgs {
    Buckets buckets;
    Xyzz<F> *partials;
    // Starts as 0, and is set when some bucket has more than SERIAL_PARTIALS.
    u32 *needs_tree;
    // For each set: the sums of its rows, then of its columns. Rows are the longer, so they start first.
    Xyzz<F> *lines;
    // For each set: the sum of the buckets whose index has bit 0, bit 1, …, and then of all.
    Jacobian<F> *results;
    // A bucket's index within its set is row·2^column_bits + column.
    u32 sets, row_bits, column_bits;
    // For `merge_tree`: the level of the tree that this launch starts at.
    u32 level;
    // Whether each partial sum comes with z = 1, or is infinity.
    u32 affine;
};

// Adds `count` partial sums into the first of them.
template <class F> DEVICE void merge_serially(const ReduceArgs<F> &args, u32 first, u32 count) {
    if (count == 1) return;
    Xyzz<F> *partials = args.partials + first, sum = partials[0];
    NO_UNROLL for (u32 i = 1; i < count; i++) {
        if (args.affine) sum.add(Affine<F>{partials[i].x, partials[i].y});
        else sum.add(partials[i]);
    }
    partials[0] = sum;
}

// Merges each bucket of at most SERIAL_PARTIALS partial sums into its first one.
// One thread for each bucket. Where segments are fewer, one for each segment, which takes the bucket
// that starts in it and goes on past its end.
template <class F> DEVICE void merge_few(const ReduceArgs<F> &args) {
    const Buckets &buckets = args.buckets;
    u32 bucket = thread_index();
    if (buckets.segments < buckets.count) {
        const u64 end = u64(thread_index() + 1) * buckets.segment_length();
        if (end >= buckets.entries()) return;
        bucket = buckets.find(end, 0);
        if (buckets.first_segment(bucket) != thread_index()) return;
    } else if (bucket >= buckets.count || buckets.offsets[bucket] == buckets.offsets[bucket + 1]) {
        return;
    }
    const u32 count = buckets.partial_count(bucket);
    if (count > SERIAL_PARTIALS) *args.needs_tree = 1;
    else merge_serially(args, bucket + buckets.first_segment(bucket), count);
}

// Does the lowest levels of `merge_tree`, with no idle threads. One thread for each SERIAL_PARTIALS segments,
// in which only the first and the last bucket can have more partial sums than that.
template <class F> DEVICE void merge_groups(const ReduceArgs<F> &args) {
    const Buckets &buckets = args.buckets;
    const u32 first = thread_index() * SERIAL_PARTIALS;
    const u64 start = u64(first) * buckets.segment_length();
    if (!*args.needs_tree || start >= buckets.entries()) return;
    const u32 end = min_of<u64>(start + SERIAL_PARTIALS * buckets.segment_length(), buckets.entries());
    const u32 low = buckets.find(start, 0), high = buckets.find(end - 1, low);
    NO_UNROLL for (u32 bucket = low; bucket <= high; bucket += max_of(high - low, 1u)) {
        const u32 own = buckets.first_segment(bucket), count = buckets.partial_count(bucket), from = max_of(own, first);
        if (count > SERIAL_PARTIALS) merge_serially(args, bucket + from, min_of(own + count, first + SERIAL_PARTIALS) - from);
    }
}

// Merges each larger bucket into its first partial sum, up a binary tree over the segments: where a bucket
// crosses the middle of a node, the right half's sum is added to the left's. A launch climbs 8 levels.
template <class F> DEVICE void merge_tree(const ReduceArgs<F> &args) {
    if (!*args.needs_tree) return;
    const Buckets &buckets = args.buckets;
    const u32 length = buckets.segment_length();
    NO_UNROLL for (u32 nodes = REDUCE_THREADS, level = args.level; nodes > 0; nodes /= 2, level++) {
        const u64 middle = (2 * u64(blockIdx.x * nodes + threadIdx.x) + 1) << level;
        if (threadIdx.x < nodes && middle * length < buckets.entries()) {
            const u32 bucket = buckets.find(middle * length, 0);
            const u32 left = max_of<u32>(buckets.first_segment(bucket), middle - (1u << level));
            if (left < middle && buckets.partial_count(bucket) > SERIAL_PARTIALS) {
                Xyzz<F> sum = args.partials[bucket + left];
                sum.add(args.partials[bucket + middle]);
                args.partials[bucket + left] = sum;
            }
        }
        __syncthreads();
    }
}

// The sum of term(0) … term(count − 1), in lane 0. One loop serves the serial part and the tree, so
// that the addition is compiled once.
template <class F, class Term> DEVICE Xyzz<F> warp_sum(u32 count, Term term) {
    const u32 lane = lane_index();
    Xyzz<F> sum = Xyzz<F>::infinity();
    NO_UNROLL for (u32 first = 0, step = WARP / 2; step > 0; first += WARP) {
        Xyzz<F> next = Xyzz<F>::infinity();
        if (first < count) {
            if (first + lane < count) next = term(first + lane);
        } else {
            if (step < count) next = shuffle(sum, lane + step);
            if (lane >= step) next = Xyzz<F>::infinity();
            step /= 2;
        }
        sum.add(next);
    }
    return sum;
}

// One warp for each line.
template <class F> DEVICE void sum_lines(const ReduceArgs<F> &args) {
    const u32 columns = 1u << args.column_bits, rows = 1u << args.row_bits, warp = thread_index() / WARP;
    const u32 set = warp / (columns + rows), line = warp % (columns + rows), length = args.buckets.segment_length();
    if (set >= args.sets) return;
    const bool is_column = line >= rows;
    const u32 first = set * rows * columns + (is_column ? line - rows : line * columns);
    const Xyzz<F> sum = warp_sum<F>(is_column ? rows : columns, [&](u32 i) {
        const u32 bucket = first + i * (is_column ? columns : 1), offset = args.buckets.offsets[bucket];
        const bool empty = offset == args.buckets.offsets[bucket + 1];
        return empty ? Xyzz<F>::infinity() : args.partials[bucket + offset / length];
    });
    if (lane_index() == 0) args.lines[warp] = sum;
}

// One warp for each result.
template <class F> DEVICE void sum_bits(const ReduceArgs<F> &args) {
    const u32 columns = 1u << args.column_bits, rows = 1u << args.row_bits, warp = thread_index() / WARP;
    const u32 bits = args.column_bits + args.row_bits, set = warp / (bits + 1), result = warp % (bits + 1);
    if (set >= args.sets) return;
    const bool of_columns = result < args.column_bits, is_total = result == bits;
    const u32 bit = 1u << (of_columns ? result : result - args.column_bits);
    const Xyzz<F> *lines = args.lines + set * (columns + rows) + (of_columns ? rows : 0);
    const Xyzz<F> sum = warp_sum<F>(is_total ? rows : (of_columns ? columns : rows) / 2, [&](u32 i) {
        return lines[is_total ? i : 2 * i - i % bit + bit];
    });
    if (lane_index() == 0) args.results[warp] = sum.to_jacobian();
}

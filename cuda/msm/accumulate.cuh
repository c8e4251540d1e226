// Bucket accumulation: nearly all of a proof's arithmetic.
#pragma once
#include "../curve/point.cuh"
#include "buckets.cuh"
#include "striped.cuh"

template <class F> struct AccumulateArgs {
    Buckets buckets;
    const u32 *entries;
    const Affine<F> *points;
    Xyzz<F> *pieces;
};

// The y of an entry, from that in the table.
template <class F> DEVICE F signed_by(u32 entry, F y) {
    if (entry & NEGATED) y = y.flipped();
    return y;
}

template <class F> DEVICE Affine<F> load_entry(const Affine<F> *points, u32 entry) {
    const Affine<F> point = points[entry & ~NEGATED];
    return {point.x, signed_by(entry, point.y)};
}

template <class F> DEVICE_CALL void add_entry_in_memory(Xyzz<F> *piece, const Affine<F> *points, u32 entry) {
    Xyzz<F> sum = *piece;
    sum.add(load_entry(points, entry));
    *piece = sum;
}

// What a warp has fetched for its next steps, in rings that are indexed by position.
template <class F> struct Lookahead {
    Striped<F> x[2], y[2];
    u32 entries[4][WARP];
    // Where the bucket after the current one ends.
    u32 next_end[WARP];

    DEVICE u32 &entry(u32 position) { return entries[position % 4][lane_index()]; }

    DEVICE F signed_y(u32 position) { return signed_by(entry(position), y[position % 2].get()); }
};

// Each thread sums the pieces of one segment.
//
// `Math` may need the whole warp, so every lane goes through the general addition at every step. A lane
// for which that is wrong (infinity, equal x) saves its sum before, and mends it after.
template <class F, class Math> DEVICE void accumulate(const AccumulateArgs<F> &args, const Math &math, Lookahead<F> &ahead) {
    const Buckets &buckets = args.buckets;
    const u32 segment = thread_index(), length = buckets.segment_length(), total = buckets.entries();
    u32 position = lesser<u64>(u64(segment) * length, total), fetched = position, bucket = 0, piece_end = 0;
    const u32 end = position + lesser(length, total - position);
    Xyzz<F> sum = Xyzz<F>::infinity();

    // A step takes up to two entries. Their points are fetched a step before, and they two steps before.
    const auto fetch = [&] {
        NO_UNROLL for (; fetched < lesser(position + 2, end); fetched++) {
            const Affine<F> &point = args.points[ahead.entry(fetched) & ~NEGATED];
            ahead.x[fetched % 2].fetch(point.x), ahead.y[fetched % 2].fetch(point.y);
            if (fetched + 2 < end) start_copy(ahead.entry(fetched + 2), args.entries[fetched + 2]);
        }
    };
    NO_UNROLL for (u32 i = position; i < lesser(position + 2, end); i++) ahead.entry(i) = args.entries[i];
    fetch();

    NO_UNROLL while (__any_sync(ALL_LANES, position < end)) {
        finish_copies();
        // A piece's first entry needs no addition, and so takes no step of its own.
        if (position >= piece_end && position < end) {
            const bool is_first = piece_end == 0;
            u32 &next_end = ahead.next_end[lane_index()], bucket_end = is_first ? 0 : next_end;
            bucket += !is_first;
            if (bucket_end <= position) bucket = buckets.find(position, bucket), bucket_end = buckets.offsets[bucket + 1];
            start_copy(next_end, buckets.offsets[lesser(bucket + 2, buckets.count)]);
            piece_end = lesser(bucket_end, end);
            sum = Xyzz<F>::from({ahead.x[position % 2].get(), ahead.signed_y(position)});
            if (++position == piece_end) args.pieces[bucket + segment] = sum;
        }
        __syncwarp();
        const F run = math.mul(ahead.x[position % 2].get(), sum.zz) - sum.x, y = ahead.signed_y(position);
        const bool active = position < piece_end;
        const bool rare = active && (y.may_be_zero() | sum.zz.may_be_zero() | run.may_be_zero());
        if (rare) args.pieces[bucket + segment] = sum;
        position += active;
        fetch();
        __syncwarp();
        sum.add_chord(math, run, math.mul(y, sum.zzz) - sum.y);

        Xyzz<F> *piece = args.pieces + bucket + segment;
        if (rare) {
            add_entry_in_memory(piece, args.points, args.entries[position - 1]);
            sum = *piece;
        }
        if (active && position == piece_end) *piece = sum;
    }
    finish_copies();
}

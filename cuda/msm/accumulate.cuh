// Pippenger's bucket accumulation, by mixed additions in XYZZ coordinates.
#pragma once
#include "../curve/point.cuh"
#include "buckets.cuh"
#include "per_lane.cuh"

template <class F> struct AccumulateArgs {
    Buckets buckets;
    const u32 *entries;
    const Affine<F> *points;
    Xyzz<F> *partials;
};

// The table's y, negated if the entry says so.
template <class F> DEVICE F apply_sign(u32 entry, F y) {
    if (entry & NEGATED) y = y.negated();
    return y;
}

template <class F> DEVICE Affine<F> load_entry(const Affine<F> *points, u32 entry) {
    const Affine<F> point = points[entry & ~NEGATED];
    return {point.x, apply_sign(entry, point.y)};
}

template <class F> DEVICE_CALL void add_entry_in_memory(Xyzz<F> *partial, const Affine<F> *points, u32 entry) {
    Xyzz<F> sum = *partial;
    sum.add(load_entry(points, entry));
    *partial = sum;
}

// What a warp has fetched for its next steps, in ring buffers that are indexed by position.
template <class F> struct PrefetchRing {
    PerLane<F> x[2], y[2];
    u32 entries[4][WARP];
    // Where the bucket after the current one ends.
    u32 next_end[WARP];

    DEVICE u32 &entry(u32 position) { return entries[position % 4][lane_index()]; }

    DEVICE F signed_y(u32 position) { return apply_sign(entry(position), y[position % 2].get()); }
};

// Each thread computes the partial sums of one segment.
//
// `Math` may need the whole warp, so every lane goes through the general addition at every step. A lane
// for which that is wrong (infinity, equal x) saves its sum before, and redoes the addition with the complete formula after.
template <class F, class Math> DEVICE void accumulate(const AccumulateArgs<F> &args, const Math &math, PrefetchRing<F> &ring) {
    const Buckets &buckets = args.buckets;
    const u32 segment = thread_index(), length = buckets.segment_length(), total = buckets.entries();
    u32 position = min_of<u64>(u64(segment) * length, total), fetched = position, bucket = 0, partial_end = 0;
    const u32 end = position + min_of(length, total - position);
    Xyzz<F> sum = Xyzz<F>::infinity();

    // A step takes up to two entries. Entries are fetched two steps ahead, and their points one step ahead.
    const auto fetch = [&] {
        NO_UNROLL for (; fetched < min_of(position + 2, end); fetched++) {
            const Affine<F> &point = args.points[ring.entry(fetched) & ~NEGATED];
            ring.x[fetched % 2].fetch(point.x), ring.y[fetched % 2].fetch(point.y);
            if (fetched + 2 < end) copy_async(ring.entry(fetched + 2), args.entries[fetched + 2]);
        }
    };
    NO_UNROLL for (u32 i = position; i < min_of(position + 2, end); i++) ring.entry(i) = args.entries[i];
    fetch();

    NO_UNROLL while (__any_sync(ALL_LANES, position < end)) {
        wait_for_copies();
        // A partial sum's first entry needs no addition, and so takes no step of its own.
        if (position >= partial_end && position < end) {
            const bool is_first = partial_end == 0;
            u32 &next_end = ring.next_end[lane_index()], bucket_end = is_first ? 0 : next_end;
            bucket += !is_first;
            if (bucket_end <= position) bucket = buckets.find(position, bucket), bucket_end = buckets.offsets[bucket + 1];
            copy_async(next_end, buckets.offsets[min_of(bucket + 2, buckets.count)]);
            partial_end = min_of(bucket_end, end);
            sum = Xyzz<F>::from({ring.x[position % 2].get(), ring.signed_y(position)});
            if (++position == partial_end) args.partials[bucket + segment] = sum;
        }
        __syncwarp();
        const F dx = math.mul(ring.x[position % 2].get(), sum.zz) - sum.x, y = ring.signed_y(position);
        const bool active = position < partial_end;
        const bool exceptional = active && (y.may_be_zero() | sum.zz.may_be_zero() | dx.may_be_zero());
        if (exceptional) args.partials[bucket + segment] = sum;
        position += active;
        fetch();
        __syncwarp();
        sum.add_distinct(math, dx, math.mul(y, sum.zzz) - sum.y);

        Xyzz<F> *partial = args.partials + bucket + segment;
        if (exceptional) {
            add_entry_in_memory(partial, args.points, args.entries[position - 1]);
            sum = *partial;
        }
        if (active && position == partial_end) *partial = sum;
    }
    wait_for_copies();
}

// Batch-affine bucket accumulation: six field products for an addition, in place of XYZZ's ten.
//
// A thread works on many segments at once. The state of each, its slot, is in device memory. A sweep adds one
// entry to each of the thread's slots, and the slopes of those additions, in four threads, share one inversion,
// by Montgomery's batch inversion. A sweep is both the backward pass for its own additions and the forward pass
// for the next sweep's, so it visits each slot once, and sweeps run in alternate directions.
#pragma once
#include "../field/batch_inverse.cuh"
#include "../field/inverse.cuh"
#include "accumulate.cuh"
#include "transpose.cuh"

// How a slot's next entry changes its sum.
enum class AddCase : u32 {
    // The points differ in x.
    ADD,
    // The points are equal.
    DOUBLE,
    // The entry's point replaces the sum, which is infinity or belongs to the bucket before.
    COPY,
    // The entry's point is infinity, or the segment has ended.
    SKIP,
    // The points are opposite, so the sum becomes infinity.
    CANCEL,
};

// A slot's position in its segment.
struct alignas(16) Cursor {
    // The entry to add, and the one after it.
    u32 entry, next_entry;
    // The position in the list of entries at which the current partial sum ends.
    u32 partial_end;
    u32 bucket : 29, add_case : 3;
};

// One slot of each lane of a warp.
template <class F> struct Slot {
    PerLane<Cursor> cursor;
    // The sum so far, and what `batch_forward` saved for the denominator of the next slope.
    PerLane<F> x, y, saved;
};

// What a warp has fetched into shared memory. Each part is refilled for the next slot after its last use.
template <class F> struct PrefetchedSlot {
    Slot<F> slot;
    PerLane<Affine<F>> point;
    PerLane<F> next_x;
    u32 later_entry[WARP];

    DEVICE F point_x() const { return point.template get<F>(0); }
    DEVICE F point_y() const { return point.template get<F>(1); }

    DEVICE void fetch_cursor(const Slot<F> &from) { slot.cursor.fetch(from.cursor), slot.saved.fetch(from.saved); }

    // The slot's cursor must have arrived.
    DEVICE void fetch_points(const Slot<F> &from, const Affine<F> *points) {
        slot.x.fetch(from.x), slot.y.fetch(from.y);
        point.gather(points, slot.cursor.get().entry & ~NEGATED);
    }
};

template <class F> struct AffineArgs {
    TransposedEntries entries;
    const Affine<F> *points;
    Xyzz<F> *partials;
    // One for each WARP segments.
    Slot<F> *slots;
};

// The case for a sum and a point whose x may be equal, or may be that of infinity.
template <class F> DEVICE_CALL AddCase classify(const Slot<F> *slot, const Affine<F> *points, u32 entry) {
    const Affine<F> sum{slot->x.get(), slot->y.get()}, point = load_entry(points, entry);
    if (point.is_infinity()) return AddCase::SKIP;
    if (sum.is_infinity()) return AddCase::COPY;
    if (!(point.x - sum.x).is_zero()) return AddCase::ADD;
    return (point.y - sum.y).is_zero() ? AddCase::DOUBLE : AddCase::CANCEL;
}

// Adds the prefetched point to the prefetched slot, and returns the new sum. This is one step of the backward
// pass, which updates `inverse`. `after_cursor_read` runs once the slot's `cursor` and `saved` may be overwritten.
// All lanes must call it together.
template <class F, class P, class Math, class Callback>
DEVICE Affine<F> add_to_slot(PrefetchedSlot<F> &prefetched, const Cursor &cursor, Fp<P> &inverse, const Math &math,
                             Callback after_cursor_read) {
    const AddCase add_case = AddCase(cursor.add_case);
    const bool adds = add_case == AddCase::ADD || add_case == AddCase::DOUBLE;
    PerLane<F> &x = prefetched.slot.x, &y = prefetched.slot.y;
    const Fp<P> started = batch_backward_begin(inverse, prefetched.slot.saved.get(), math);
    wait_for_copies();
    __syncwarp();
    after_cursor_read();

    F dx = prefetched.point_x() - x.get();
    if (add_case != AddCase::ADD) dx = adds ? y.get().twice() : F::one();
    __syncwarp();
    const F dx_inverse = batch_backward_end(inverse, started, dx, math);

    const F point_y = apply_sign(cursor.entry, prefetched.point_y());
    if (add_case == AddCase::COPY) x.set(prefetched.point_x()), y.set(point_y);
    if (add_case == AddCase::CANCEL) x.set(F::zero()), y.set(F::zero());
    F dy = point_y - y.get();
    if (add_case == AddCase::DOUBLE) dy = CompactMathOf<F>().square(x.get()), dy = dy.twice() + dy;
    __syncwarp();
    const F slope = math.mul(dy, dx_inverse), slope_squared = math.square(slope);
    const F new_x = adds ? slope_squared - x.get() - prefetched.point_x() : x.get();
    __syncwarp();
    const F y_step = math.mul(slope, x.get() - new_x);
    return {new_x, adds ? y_step - y.get() : y.get()};
}

// Each thread computes the partial sums of its segments. With LOCKSTEP the block synchronises at each slot.
template <bool LOCKSTEP, class F, class Math>
DEVICE void accumulate_affine(const AffineArgs<F> &args, const Math &math, PrefetchedSlot<F> &prefetched) {
    const Buckets &buckets = args.entries.buckets;
    const u32 length = buckets.segment_length(), total = buckets.entries(), threads = gridDim.x * blockDim.x;
    // Warps are at about the same slot, so this order keeps their accesses close together.
    const auto slot_at = [&](u32 k) -> Slot<F> & { return args.slots[(k * threads + thread_index()) / WARP]; };
    using Product = Fp<typename F::Params>;
    Product inverse_so_far = Product::one();
    if (total == 0) return;
    // The segments' length is rounded up, so the last few may be empty.
    const u32 slot_count = (total - 1) / length / threads + 1;

    NO_UNROLL for (u32 sweep = 0; sweep < length; sweep++) {
        const u32 direction = sweep % 2 ? -1 : 1, first_slot = sweep % 2 ? slot_count - 1 : 0;
        Product product = Product::one();
        NO_UNROLL for (u32 k = first_slot; k < slot_count; k += direction) {
            const u32 segment = k * threads + thread_index(), following = k + direction;
            const u64 position = u64(segment) * length + sweep;
            const u32 end = min_of<u64>(u64(segment + 1) * length, total);
            const auto entry_after = [&](u32 steps) -> const u32 & {
                return args.entries.at(min_of(sweep + steps, length - 1), segment);
            };
            Cursor cursor = sweep == 0 ? Cursor{0, entry_after(1)} : prefetched.slot.cursor.get();
            const auto start_partial = [&](u32 first_entry, u32 lowest_bucket) {
                cursor.bucket = buckets.find(first_entry, lowest_bucket);
                cursor.partial_end = min_of(buckets.offsets[cursor.bucket + 1], end);
            };
            const auto fetch_next = [&] {
                prefetched.next_x.gather(args.points, cursor.next_entry & ~NEGATED);
                copy_async(prefetched.later_entry[lane_index()], entry_after(2));
                if (sweep > 0 && following < slot_count) prefetched.fetch_cursor(slot_at(following));
            };

            Affine<F> sum{};
            if (sweep > 0) {
                sum = add_to_slot(prefetched, cursor, inverse_so_far, math, fetch_next);
            } else {
                fetch_next();
                sum = load_entry(args.points, entry_after(0));
                if (position < end) start_partial(position, args.entries.at(length, segment));
            }
            wait_for_copies();
            __syncwarp();
            if (sweep > 0 && following < slot_count) prefetched.fetch_points(slot_at(following), args.points);

            if (LOCKSTEP) __syncthreads();
            Slot<F> &slot = slot_at(k);
            if (position + 1 == cursor.partial_end) args.partials[cursor.bucket + segment] = Xyzz<F>::from(sum);
            slot.x.set(sum.x), slot.y.set(sum.y);
            cursor.entry = cursor.next_entry, cursor.next_entry = prefetched.later_entry[lane_index()];
            const F next_x = prefetched.next_x.get();
            F dx = next_x - sum.x;
            AddCase add_case = AddCase::ADD;
            if (position + 1 >= end) add_case = AddCase::SKIP;
            else if (position + 1 == cursor.partial_end)
                add_case = AddCase::COPY, start_partial(position + 1, cursor.bucket + 1);
            else if (dx.may_be_zero() | next_x.may_be_zero() | sum.x.may_be_zero())
                add_case = classify(&slot, args.points, cursor.entry);
            if (add_case != AddCase::ADD) dx = add_case == AddCase::DOUBLE ? slot.y.get().twice() : F::one();
            cursor.add_case = u32(add_case);
            slot.cursor.set(cursor);
            __syncwarp();
            slot.saved.set(batch_forward(product, dx, math));
        }
        if (sweep + 1 == length) break;
        // The next sweep starts at this one's last slot, whose points arrive during the inversion.
        const Slot<F> &last = slot_at(slot_count - 1 - first_slot);
        prefetched.fetch_cursor(last);
        wait_for_copies();
        prefetched.fetch_points(last, args.points);
        inverse_so_far = warp_inverse(product, math);
        __syncwarp();
    }
}

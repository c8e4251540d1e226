// Bucket accumulation in affine form: six field products for an addition in place of ten.
//
// A thread sums many segments side by side, each in a slot of device memory. A sweep adds one entry to
// every slot, and all those additions share one inversion. While it finishes a slot's addition, it
// multiplies up the denominator of the slot's next one, so sweeps run in alternate directions.
#pragma once
#include "../field/batch.cuh"
#include "../field/inverse.cuh"
#include "accumulate.cuh"
#include "transpose.cuh"

// How a slot's next entry changes its sum.
enum class Move : u32 { CHORD, TANGENT, TAKE, KEEP, CANCEL };

struct alignas(16) Cursor {
    // The entry to add, and the one after it.
    u32 entry, next_entry;
    u32 piece_end;
    u32 bucket : 29, move : 3;
};

// One slot of each lane of a warp.
template <class F> struct Slot {
    Striped<Cursor> cursor;
    // The sum, and the batch's note of the denominator.
    Striped<F> x, y, note;
};

// What a warp has fetched into shared memory. Each part is refilled for the next slot after its last use.
template <class F> struct Staged {
    Slot<F> slot;
    Striped<Affine<F>> point;
    Striped<F> next_x;
    u32 later_entry[WARP];

    DEVICE F point_x() const { return point.template get<F>(0); }
    DEVICE F point_y() const { return point.template get<F>(1); }

    DEVICE void fetch_head(const Slot<F> &from) { slot.cursor.fetch(from.cursor), slot.note.fetch(from.note); }

    // The slot's cursor must have arrived.
    DEVICE void fetch_points(const Slot<F> &from, const Affine<F> *points) {
        slot.x.fetch(from.x), slot.y.fetch(from.y);
        point.gather(points, slot.cursor.get().entry & ~NEGATED);
    }
};

template <class F> struct AffineArgs {
    Transposed entries;
    const Affine<F> *points;
    Xyzz<F> *pieces;
    // One for each WARP segments.
    Slot<F> *slots;
};

// The move for a sum and a point whose x may be equal, or may be that of infinity.
template <class F> DEVICE_CALL Move classify(const Slot<F> *slot, const Affine<F> *points, u32 entry) {
    const Affine<F> sum{slot->x.get(), slot->y.get()}, point = load_entry(points, entry);
    if (point.is_infinity()) return Move::KEEP;
    if (sum.is_infinity()) return Move::TAKE;
    if (!(point.x - sum.x).is_zero()) return Move::CHORD;
    return (point.y - sum.y).is_zero() ? Move::TANGENT : Move::CANCEL;
}

// Makes the move of the staged slot. `inverse` comes as that of the denominators up to this slot's,
// and leaves as that of those before it. `midway` runs once the slot's head is free. All lanes must call
// it together.
template <class F, class P, class Math, class Midway>
DEVICE Affine<F> make_move(Staged<F> &staged, const Cursor &cursor, Fp<P> &inverse, const Math &math, Midway midway) {
    const Move move = Move(cursor.move);
    const bool adds = move == Move::CHORD || move == Move::TANGENT;
    Striped<F> &x = staged.slot.x, &y = staged.slot.y;
    const Fp<P> started = start_back(inverse, staged.slot.note.get(), math);
    finish_copies();
    __syncwarp();
    midway();

    F run = staged.point_x() - x.get();
    if (move != Move::CHORD) run = adds ? y.get().twice() : F::one();
    __syncwarp();
    const F over_run = finish_back(inverse, started, run, math);

    const F point_y = signed_by(cursor.entry, staged.point_y());
    if (move == Move::TAKE) x.set(staged.point_x()), y.set(point_y);
    if (move == Move::CANCEL) x.set(F::zero()), y.set(F::zero());
    F rise = point_y - y.get();
    if (move == Move::TANGENT) rise = CompactMathOf<F>().square(x.get()), rise = rise.twice() + rise;
    __syncwarp();
    const F slope = math.mul(rise, over_run), slope_squared = math.square(slope);
    const F new_x = adds ? slope_squared - x.get() - staged.point_x() : x.get();
    __syncwarp();
    const F fall = math.mul(slope, x.get() - new_x);
    return {new_x, adds ? fall - y.get() : y.get()};
}

// Each thread sums the pieces of its share of the segments. IN_STEP has the block meet at each slot.
template <bool IN_STEP, class F, class Math>
DEVICE void accumulate_affine(const AffineArgs<F> &args, const Math &math, Staged<F> &staged) {
    const Buckets &buckets = args.entries.buckets;
    const u32 length = buckets.segment_length(), total = buckets.entries(), threads = gridDim.x * blockDim.x;
    // Warps are at about the same slot, so this order keeps their accesses close together.
    const auto slot_at = [&](u32 k) -> Slot<F> & { return args.slots[(k * threads + thread_index()) / WARP]; };
    using Product = Fp<typename F::Params>;
    Product inverse_so_far = Product::one();
    if (total == 0) return;
    // Segments have a whole length, so the last few may be empty.
    const u32 slot_count = (total - 1) / length / threads + 1;

    NO_UNROLL for (u32 sweep = 0; sweep < length; sweep++) {
        const u32 direction = sweep % 2 ? -1 : 1, first_slot = sweep % 2 ? slot_count - 1 : 0;
        if (sweep > 0) {
            staged.fetch_head(slot_at(first_slot));
            finish_copies();
            staged.fetch_points(slot_at(first_slot), args.points);
        }
        Product product = Product::one();
        NO_UNROLL for (u32 k = first_slot; k < slot_count; k += direction) {
            const u32 segment = k * threads + thread_index(), following = k + direction;
            const u64 position = u64(segment) * length + sweep;
            const u32 end = lesser<u64>(u64(segment + 1) * length, total);
            const auto entry_after = [&](u32 steps) -> const u32 & {
                return args.entries.at(lesser(sweep + steps, length - 1), segment);
            };
            Cursor cursor = sweep == 0 ? Cursor{0, entry_after(1)} : staged.slot.cursor.get();
            const auto open_piece = [&](u32 first_entry, u32 lowest_bucket) {
                cursor.bucket = buckets.find(first_entry, lowest_bucket);
                cursor.piece_end = lesser(buckets.offsets[cursor.bucket + 1], end);
            };
            const auto fetch_next = [&] {
                staged.next_x.gather(args.points, cursor.next_entry & ~NEGATED);
                start_copy(staged.later_entry[lane_index()], entry_after(2));
                if (sweep > 0 && following < slot_count) staged.fetch_head(slot_at(following));
            };

            Affine<F> sum{};
            if (sweep > 0) {
                sum = make_move(staged, cursor, inverse_so_far, math, fetch_next);
            } else {
                fetch_next();
                sum = load_entry(args.points, entry_after(0));
                if (position < end) open_piece(position, args.entries.at(length, segment));
            }
            finish_copies();
            __syncwarp();
            if (sweep > 0 && following < slot_count) staged.fetch_points(slot_at(following), args.points);

            if (IN_STEP) __syncthreads();
            Slot<F> &slot = slot_at(k);
            if (position + 1 == cursor.piece_end) args.pieces[cursor.bucket + segment] = Xyzz<F>::from(sum);
            slot.x.set(sum.x), slot.y.set(sum.y);
            cursor.entry = cursor.next_entry, cursor.next_entry = staged.later_entry[lane_index()];
            const F next_x = staged.next_x.get();
            F run = next_x - sum.x;
            Move move = Move::CHORD;
            if (position + 1 >= end) move = Move::KEEP;
            else if (position + 1 == cursor.piece_end) move = Move::TAKE, open_piece(position + 1, cursor.bucket + 1);
            else if (run.may_be_zero() | next_x.may_be_zero() | sum.x.may_be_zero()) move = classify(&slot, args.points, cursor.entry);
            if (move != Move::CHORD) run = move == Move::TANGENT ? slot.y.get().twice() : F::one();
            cursor.move = u32(move);
            slot.cursor.set(cursor);
            __syncwarp();
            slot.note.set(go_forth(product, run, math));
        }
        if (sweep + 1 < length) inverse_so_far = inverse(product);
        __syncwarp();
    }
}

// Sorts an MSM's signed digits by bucket, in two counting sorts: into bins of neighbouring buckets, and
// then within the bins. Each has a counting pass, a prefix sum and a scatter pass. The order within a bucket
// varies from run to run, and the bucket's sum does not.
#pragma once
#include "../witness.cuh"
#include "buckets.cuh"
#include "tile.cuh"

// How a scalar is cut into digits.
//
// The table holds `copies` multiples of each point, `stride` bits apart. The bits of one stride make
// `sets` windows whose widths differ by at most 1, the wider ones first. Each has a set of
// 2^bucket_bits buckets, shared by all copies, in which bucket b is for the digits ±(b + 1).
// From copy `long_copies` on, the stride and its last window are one bit shorter. So no bit is left over,
// which would make the top digit small and overload a few buckets.
struct Windows {
    u32 copies, stride, sets, bucket_bits, long_copies;
};

struct BinArgs {
    // One for each bin.
    u32 *counters;
    Digit *digits;
    const Integer<8> *scalars;
    // The wire of each scalar. With none, scalar i belongs to point i.
    const u32 *wires;
    // The wires that have a point.
    RankedSet members;
    Windows windows;
    u32 scalar_count;
    // The points in one copy.
    u32 point_count;
    // A bin has 2^bin_bits buckets, and there are at most TILE_KEYS bins.
    u32 bin_bits, bins;
    // The scalars of one block. Their digits fit a tile.
    u32 tile_scalars;
    // If not null, only the scalars with these indices are sorted.
    const u32 *listed, *listed_count;
};

// Visits the digits of a scalar that are not 0.
template <class P, class Visit> DEVICE void for_each_digit(const BinArgs &args, u32 index, Visit visit) {
    const Windows &windows = args.windows;
    Integer<8> scalar = args.scalars[index];
    u32 point = index;
    if (args.wires) {
        const u32 wire = args.wires[index];
        if (!args.members.contains(wire)) return;
        point = args.members.rank(wire);
    }
    // s·P = (r − s)·(−P). The smaller of the two leaves the top bit free for the last digit's carry.
    const Integer<8> opposite = P::modulus() - scalar;
    const bool use_negative = (opposite - scalar).is_negative();
    scalar = select(use_negative, opposite, scalar);

    const u32 narrow = windows.stride / windows.sets, wide_sets = windows.stride % windows.sets;
    u32 carry = 0;
    NO_UNROLL for (u32 copy = 0; copy < windows.copies; copy++, point += args.point_count) {
        NO_UNROLL for (u32 set = 0; set < windows.sets; set++) {
            const bool shortened = copy >= windows.long_copies && set + 1 == windows.sets;
            const u32 width = narrow + (set < wide_sets) - shortened, range = 1u << width;
            const u32 digit = (scalar[0] & (range - 1)) + carry;
            scalar = scalar >> width;
            carry = digit > range / 2;
            const u32 size = carry ? range - digit : digit, sign = bool(carry) != use_negative ? NEGATED : 0;
            if (size != 0) visit(Digit{(set << windows.bucket_bits) + size - 1, point | sign});
        }
    }
}

// The first sort. One block for each tile of scalars.
template <class P, bool PLACE> DEVICE void sort_into_bins(const BinArgs &args) {
    const u32 first = blockIdx.x * args.tile_scalars, total = args.listed ? *args.listed_count : args.scalar_count;
    if (first >= total) return;
    const u32 count = min_of(args.tile_scalars, total - first);
    const SortKeys keys{args.counters, args.bin_bits, 0, args.bins};
    const auto each = [&](auto visit) {
        for (u32 i = threadIdx.x; i < count; i += TILE_THREADS)
            for_each_digit<P>(args, args.listed ? args.listed[first + i] : first + i, visit);
    };
    if constexpr (PLACE) place_tile(keys, each, [&](u32 place, const Digit &digit) { args.digits[place] = digit; });
    else count_tile(keys, each);
}

struct BucketArgs {
    // One for each bucket.
    u32 *counters;
    u32 *entries;
    // The result of the first sort.
    const Digit *digits;
    const u32 *digit_count;
    u32 bin_bits;
};

// The second sort. One block for each tile that the digits may fill.
template <bool PLACE> DEVICE void sort_into_buckets(const BucketArgs &args) {
    constexpr u32 OWN_DIGITS = TILE_DIGITS / TILE_THREADS;
    const u32 first = blockIdx.x * TILE_DIGITS;
    if (first >= *args.digit_count) return;
    const u32 count = min_of(TILE_DIGITS, *args.digit_count - first), in_bin = (1u << args.bin_bits) - 1;
    const Digit *digits = args.digits + first;
    Digit own[OWN_DIGITS];
    UNROLL for (u32 i = 0; i < OWN_DIGITS; i++) own[i] = digits[min_of(i * TILE_THREADS + threadIdx.x, count - 1)];
    const u32 lowest = digits[0].bucket & ~in_bin, highest = digits[count - 1].bucket | in_bin;
    const SortKeys keys{args.counters + lowest, 0, lowest, min_of(highest - lowest + 1, TILE_KEYS)};
    const auto each = [&](auto visit) {
        UNROLL for (u32 i = 0; i < OWN_DIGITS; i++)
            if (i * TILE_THREADS + threadIdx.x < count) visit(own[i]);
    };
    if constexpr (PLACE) place_tile(keys, each, [&](u32 place, const Digit &digit) { args.entries[place] = digit.entry; });
    else count_tile(keys, each);
}

struct OnesArgs {
    u32 *counters;
    u32 *entries;
    const u64 *ones;
    RankedSet members;
    u32 words;
};

// A wire that is 1 is an entry of bucket 0. With no `entries` this only counts.
// One thread for each word of the bitmap.
DEVICE void sort_ones(const OnesArgs &args) {
    const u32 word = thread_index();
    u64 ones = word < args.words ? args.ones[word] & args.members.words[word] : 0;
    u32 place = reserve_range(args.counters, __popcll(ones));
    if (!args.entries) return;
    for (; ones != 0; ones &= ones - 1) args.entries[place++] = args.members.rank(64 * word + __ffsll(ones) - 1);
}

struct NonzeroArgs {
    const Integer<8> *scalars;
    // The list, and its length, which starts as 0.
    u32 *listed, *listed_count;
    u32 scalar_count;
};

constexpr u32 NONZERO_ITEMS = 8;

// Lists the scalars that are not 0, so that the first sort gets full tiles. One thread for each NONZERO_ITEMS scalars.
DEVICE void list_nonzero(const NonzeroArgs &args) {
    const u32 first = thread_index() / WARP * WARP * NONZERO_ITEMS + lane_index();
    u32 masks[NONZERO_ITEMS], count = 0;
    bool is_kept[NONZERO_ITEMS];
    UNROLL for (u32 i = 0; i < NONZERO_ITEMS; i++)
        is_kept[i] = !Integer<8>(args.scalars[min_of(first + WARP * i, args.scalar_count - 1)]).is_zero() &
                     (first + WARP * i < args.scalar_count);
    UNROLL for (u32 i = 0; i < NONZERO_ITEMS; i++) count += __popc(masks[i] = __ballot_sync(ALL_LANES, is_kept[i]));
    u32 place = __shfl_sync(ALL_LANES, lane_index() == 0 ? atomicAdd(args.listed_count, count) : 0, 0);
    UNROLL for (u32 i = 0; i < NONZERO_ITEMS; place += __popc(masks[i++]))
        if (is_kept[i]) args.listed[place + __popc(masks[i] & ((1u << lane_index()) - 1))] = first + WARP * i;
}

struct ListArgs {
    RankedSet set;
    u32 *wires;
    u32 words;
};

// Lists the members of a set. One thread for each word of the bitmap.
DEVICE void list_members(const ListArgs &args) {
    const u32 word = thread_index();
    if (word >= args.words) return;
    u32 *out = args.wires + args.set.ranks[word];
    for (u64 rest = args.set.words[word]; rest != 0; rest &= rest - 1) *out++ = 64 * word + __ffsll(rest) - 1;
}

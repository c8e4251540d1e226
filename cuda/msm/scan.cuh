// Prefix sums, which turn bucket sizes into offsets.
#pragma once
#include "../platform.cuh"

constexpr u32 SCAN_THREADS = 256, SCAN_ITEMS = 8;

// The sum of `value` over this lane and those below it.
DEVICE u32 warp_prefix(u32 value) {
    UNROLL for (u32 step = 1; step < WARP; step *= 2) {
        u32 below = __shfl_sync(ALL_LANES, value, lane_index() - step);
        if (lane_index() >= step) value += below;
    }
    return value;
}

// A warp-aggregated atomic add: reserves `count` indices for each lane, and returns the lane's first.
DEVICE u32 reserve_range(u32 *counter, u32 count) {
    const u32 prefix = warp_prefix(count);
    const u32 start = lane_index() == WARP - 1 && prefix != 0 ? atomicAdd(counter, prefix) : 0;
    return __shfl_sync(ALL_LANES, start, WARP - 1) + prefix - count;
}

struct BlockSums {
    // Over the threads below this one, and over all.
    u32 before, total;
};

DEVICE BlockSums block_sums(u32 value) {
    __shared__ u32 warp_totals[SCAN_THREADS / WARP];
    u32 prefix = warp_prefix(value);
    __syncthreads();
    if (lane_index() == WARP - 1) warp_totals[threadIdx.x / WARP] = prefix;
    __syncthreads();
    BlockSums sums{prefix - value, 0};
    UNROLL for (u32 warp = 0; warp < SCAN_THREADS / WARP; warp++) {
        if (warp < threadIdx.x / WARP) sums.before += warp_totals[warp];
        sums.total += warp_totals[warp];
    }
    return sums;
}

struct ScanArgs {
    // In: each bucket's size. Out: a copy of its offset, for the scatter to advance.
    u32 *counters;
    // Out: `count` + 1 offsets.
    u32 *offsets;
    u32 *tile_totals;
    u32 count;
};

DEVICE u32 thread_total(const ScanArgs &args) {
    u32 total = 0;
    for (u32 i = thread_index() * SCAN_ITEMS; i < min_of((thread_index() + 1) * SCAN_ITEMS, args.count); i++)
        total += args.counters[i];
    return total;
}

// One block for each tile of SCAN_THREADS·SCAN_ITEMS counters.
DEVICE void total_tiles(const ScanArgs &args) {
    u32 total = block_sums(thread_total(args)).total;
    if (threadIdx.x == 0) args.tile_totals[blockIdx.x] = total;
}

// One block for each tile. Tiles are few, so each block adds up the earlier ones for itself.
DEVICE void scan_tiles(const ScanArgs &args) {
    u32 earlier = 0;
    for (u32 tile = threadIdx.x; tile < blockIdx.x; tile += SCAN_THREADS) earlier += args.tile_totals[tile];
    u32 offset = block_sums(earlier).total;
    offset += block_sums(thread_total(args)).before;
    for (u32 i = thread_index() * SCAN_ITEMS; i < min_of((thread_index() + 1) * SCAN_ITEMS, args.count); i++) {
        u32 size = args.counters[i];
        args.counters[i] = args.offsets[i] = offset;
        offset += size;
        if (i + 1 == args.count) args.offsets[i + 1] = offset;
    }
}

// Entries in the order in which affine accumulation reads them: one from each segment in turn.
#pragma once
#include "buckets.cuh"

// Row i has entry i of each segment. One more row has the bucket in which each segment starts.
struct TransposedEntries {
    Buckets buckets;
    u32 *rows;

    DEVICE u32 &at(u32 row, u32 segment) const { return rows[u64(row) * buckets.segments + segment]; }
};

struct TransposeArgs {
    TransposedEntries to;
    const u32 *entries;
};

constexpr u32 TRANSPOSE_THREADS = 128;

// One thread for each segment, of which there are a multiple of WARP. A warp transposes its segments in square tiles,
// through shared memory, so that reads and writes both coalesce. Positions past the end of the list are padded with
// entries that differ by segment, since thousands of reads of one point would queue at its cache line.
DEVICE void transpose_entries(const TransposeArgs &args) {
    __shared__ u32 tiles[TRANSPOSE_THREADS / WARP][WARP][WARP + 1];
    auto &tile = tiles[threadIdx.x / WARP];
    const Buckets &buckets = args.to.buckets;
    const u32 segment = thread_index(), lane = lane_index(), length = buckets.segment_length(), total = buckets.entries();
    if (segment >= buckets.segments || total == 0) return;
    const u64 start = u64(segment) * length;
    const u32 padding = args.entries[segment % total];
    NO_UNROLL for (u32 first_row = 0; first_row < length; first_row += WARP) {
        const u32 rows = min_of(WARP, length - first_row);
        u64 position = u64(segment - lane) * length + first_row + lane;
        UNROLL for (u32 i = 0; i < WARP; i++, position += length)
            if (lane < rows && position < total) copy_async(tile[i][lane], args.entries[position]);
        wait_for_copies();
        __syncwarp();
        for (u32 i = 0; i < rows; i++) args.to.at(first_row + i, segment) = start + first_row + i < total ? tile[lane][i] : padding;
        __syncwarp();
    }
    args.to.at(length, segment) = start < total ? buckets.find(start, 0) : 0;
}

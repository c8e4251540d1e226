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

// One thread for each segment. Positions past the end of the list are padded with entries that differ by
// segment, since thousands of reads of one point would queue at its cache line.
DEVICE void transpose_entries(const TransposeArgs &args) {
    const Buckets &buckets = args.to.buckets;
    const u32 segment = thread_index(), length = buckets.segment_length(), total = buckets.entries();
    if (segment >= buckets.segments || total == 0) return;
    const u64 start = u64(segment) * length;
    for (u32 row = 0; row < length; row++)
        args.to.at(row, segment) = args.entries[start + row < total ? start + row : segment % total];
    args.to.at(length, segment) = start < total ? buckets.find(start, 0) : 0;
}

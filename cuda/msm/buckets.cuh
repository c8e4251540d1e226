// The sorted form of an MSM, which the sort writes, and accumulation and reduction read.
#pragma once
#include "../platform.cuh"

// An entry is the index of a point in its table, with this bit set when the point is subtracted.
constexpr u32 NEGATED = 1u << 31;

// A table may end with subset sums: for each group of neighbouring points, the sum of each subset but the empty one, in
// the order of their bit masks. The group's wires that are 1 then take one entry together.
constexpr u32 GROUP_POINTS = 4, GROUP_SUBSETS = (1 << GROUP_POINTS) - 1;

// Bucket b has the entries from offsets[b] up to offsets[b + 1].
//
// The list of entries is cut into equal segments, one for each thread, whatever the buckets' sizes.
// The sum of the entries that a segment holds of one bucket is a partial sum, or "partial". It is stored at
// index bucket + segment, which is unique because both numbers only grow along the list:
//
//     buckets   |    0    | 1 |        2        |
//     segments  |   0   |    1    |   2   |  3  |
//     partials  |   0   |1| 2 | 3 |   4   |  5  |
struct Buckets {
    const u32 *offsets;
    u32 count;
    u32 segments;

    DEVICE u32 entries() const { return offsets[count]; }

    DEVICE u32 segment_length() const { return entries() / segments + 1; }

    DEVICE u32 first_segment(u32 bucket) const { return offsets[bucket] / segment_length(); }

    DEVICE bool is_empty(u32 bucket) const { return offsets[bucket] == offsets[bucket + 1]; }

    // The index of its first partial sum. An empty bucket has that place to itself too.
    DEVICE u32 first_partial(u32 bucket) const { return bucket + first_segment(bucket); }

    // For a bucket that is not empty.
    DEVICE u32 partial_count(u32 bucket) const {
        return (offsets[bucket + 1] - 1) / segment_length() + 1 - first_segment(bucket);
    }

    // The bucket that holds an entry, which is known to be no earlier than bucket `low`.
    DEVICE u32 find(u32 entry, u32 low) const {
        if (offsets[low + 1] > entry) return low;
        for (u32 high = count; high - low > 1;) {
            u32 middle = (low + high) / 2;
            if (offsets[middle] <= entry) low = middle;
            else high = middle;
        }
        return low;
    }
};

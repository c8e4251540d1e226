// The upper levels of a tree of additions, where only latency counts. A block climbs several levels of a subtree, with a
// team of lanes for each addition.
#pragma once
#include "../curve/team.cuh"

constexpr u32 TREE_THREADS = 128;

// The indices of two points of an array. Where they are equal, there is nothing to add.
struct Addition {
    u32 to, from;
};

template <class F> struct Subtree {
    // The points at its foot.
    static constexpr u32 WIDTH = 2 * TREE_THREADS / Team<F>::LANES;

    // Does `addition(level, team)` at each of its levels, or at the first `most_levels`. The first level may read whatever
    // the block has written before.
    template <class Choose> static DEVICE void climb(Xyzz<F> *points, u32 most_levels, Choose addition) {
        // The last levels need only the first teams. Blocks give those to different warps, and so to different schedulers.
        const u32 team = (threadIdx.x + blockIdx.x * WARP) % TREE_THREADS / Team<F>::LANES;
        NO_UNROLL for (u32 level = 0; level < most_levels && 1u << level < WIDTH; level++) {
            __syncthreads();
            const Addition own = addition(level, team);
            Team<F>::add(points + own.to, points + own.from);
        }
    }
};

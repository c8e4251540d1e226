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
    // Its levels, and the points at its foot: two for each team.
    static constexpr u32 HEIGHT = Team<F>::LANES == 4 ? 6 : 5, WIDTH = 1 << HEIGHT;
    static_assert(WIDTH / 2 * Team<F>::LANES == TREE_THREADS, "the host counts on this");

    // Does `addition(level, team)` at each of its first `levels`. The first may read whatever the block has written before.
    template <class Choose> static DEVICE void climb(Xyzz<F> *points, u32 levels, Choose addition) {
        // The last levels need only the first teams. Blocks give those to different warps, and so to different schedulers.
        const u32 team = (threadIdx.x + blockIdx.x * WARP) % TREE_THREADS / Team<F>::LANES;
        NO_UNROLL for (u32 level = 0; level < levels; level++) {
            __syncthreads();
            const Addition own = addition(level, team);
            Team<F>::add(points + own.to, points + own.from);
        }
    }
};

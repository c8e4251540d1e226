// The split-radix transform of a vector of n points, by decimation in time, in place.
//
// A node at depth d transforms the points whose index is j modulo 2^d. It has N = n/2^d of them, and the root w. Its
// children are the transform U of every second one, and the transforms Z and Z′ of those that are 1 and 3 modulo 4.
// For each k below N/4, with s = wᵏ·Z[k], t = w³ᵏ·Z′[k] and the fourth root of unity i, it gives
//
//     U[k] ± (s + t)   and   U[k + N/4] ± i·(s − t).
//
// That has as many multiplications as radix 2, but a third of them are by i. On BLS12-381, i is ρ times a sparse number
// of 64 bits. The four quarters U[k], Z[k], U[k + N/4] and Z′[k] of such a group lie 2^d apart.
#pragma once
#include "vector.cuh"

// All nodes of one depth.
struct Level {
    Order order;
    u32 depth, nodes;
    // log₂ of the groups in a node. A node of two points has one, of two quarters.
    u32 group_bits;

    // The j of a node. Read from its lowest bit, j is made of 0 for U, and of 1 and any bit for Z or Z′.
    DEVICE u32 residue(u32 node) const {
        u32 j = 0;
        NO_UNROLL for (u32 bits = depth; bits > 0; bits--) {
            const u32 nodes_above = ((1u << bits) + 1) / 3;
            if (node < nodes_above) continue;
            node -= nodes_above, bits--;
            j |= (1 + node % 2 * 2) << (bits - 1);
            node /= 2;
        }
        return j;
    }

    // A node's groups are in bit-reversed order of their k.
    DEVICE u32 position(u32 node, u32 group, u32 quarter) const {
        return order.position(residue(node) + ((4 * group + quarter) << depth));
    }
};

template <class S> struct TwiddleJobsArgs {
    // A plain integer. Node 0 of each depth multiplies its twiddles by it, which scales the whole transform.
    Fp<S> scale;
    Batch batch;
    Level level;
    // Of the transform's root, as for `times_power`.
    const Fp<S> *squares;
};

// Two jobs for each group, which make s and t. Neighbours are of different nodes, and so share their twiddle.
template <class S> DEVICE void twiddle_jobs(const TwiddleJobsArgs<S> &args) {
    const Level &level = args.level;
    args.batch.fill([&](u32 job) {
        const u32 node = job % level.nodes, quarter = 1 + job / level.nodes % 2 * 2, group = job / level.nodes / 2;
        const u32 exponent = quarter * reverse_bits(group, level.group_bits) << level.depth;
        const u32 position = level.position(node, group, quarter);
        return Job{times_power(node == 0 ? args.scale : Fp<S>{Integer<8>::from(1)}, args.squares, exponent), position, position};
    });
}

struct QuarterJobsArgs {
    Integer<8> scalar;
    Batch batch;
    Level level;
    u32 quarter;
};

// Multiplies one quarter of each group by the same scalar.
DEVICE void quarter_jobs(const QuarterJobsArgs &args) {
    args.batch.fill([&](u32 job) {
        const u32 position = args.level.position(job % args.level.nodes, job / args.level.nodes, args.quarter);
        return Job{args.scalar, position, position};
    });
}

template <class F> struct ButterflyArgs {
    Jacobian<F> *points;
    Level level;
    // The quarters that become their sum and their difference.
    u32 low, high;
};

// One thread for each group.
template <class F> DEVICE void butterflies(const ButterflyArgs<F> &args) {
    const u32 node = thread_index() % args.level.nodes, group = thread_index() / args.level.nodes;
    if (group >> args.level.group_bits) return;
    add_and_subtract(args.points + args.level.position(node, group, args.low), args.points + args.level.position(node, group, args.high));
}

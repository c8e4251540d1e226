// The kernels over one group. Compile with -DCURVE=<a namespace of curves.cuh> and -DGROUP=g1 or g2.
#include "curve/decode.cuh"
#include "curves.cuh"
#include "field/tensor.cuh"
#include "msm/accumulate.cuh"
#include "msm/affine.cuh"
#include "msm/merge.cuh"
#include "msm/multiples.cuh"
#include "msm/reduce.cuh"

#define IN_GROUP(name) KERNEL_NAME(CURVE, GROUP, name)

namespace {

using Base = CURVE::Base;
using g1 = Fp<Base>;
using g2 = Fp2<Base>;
using Field = GROUP;

// Whether the affine loop outgrows the instruction cache. Warps in lockstep then share their fetches.
constexpr bool LOCKSTEP = sizeof(Field) > 64;
// Whether the XYZZ loop fits that cache with its products inlined.
constexpr bool INLINE_PRODUCTS = sizeof(Field) <= 32;
// As many threads as leave each the registers that it needs. An SM's schedulers favour its oldest block, so of
// several blocks the last would finish alone. A block in lockstep needs a second one to run during its barriers.
constexpr int THREADS = LOCKSTEP ? 128 : 384, BLOCKS = LOCKSTEP ? 2 : 1;

// Whether the affine loop leaves its products too few registers to reduce all of a warp's values at once.
constexpr bool BY_HALVES = sizeof(Field) == 48;

using Math = WarpMath<Base>;

// A warp's shared memory, whose prefetch buffer has that many coordinates for each lane.
template <class Prefetch, int COORDINATES> struct WarpMemory {
    Math::Scratch scratch;
    Prefetch prefetch;

    static DEVICE WarpMemory &own() {
        static_assert(sizeof(WarpMemory) == WARP * (COORDINATES * sizeof(Field) + 3 * sizeof(g1) / 2 + 72),
                      "the host asks for this much");
        return dynamic_shared<WarpMemory[THREADS / WARP]>()[threadIdx.x / WARP];
    }
};

template <class F> DEVICE void accumulate_by_warp(const AccumulateArgs<F> &args) {
    auto &memory = WarpMemory<PrefetchRing<F>, 4>::own();
    const Math math{memory.scratch};
    if constexpr (INLINE_PRODUCTS) accumulate(args, math, memory.prefetch);
    else accumulate(args, OutOfLine<Math>{math}, memory.prefetch);
}

DEVICE void accumulate_affine_by_warp(const AffineArgs<Field> &args) {
    auto &memory = WarpMemory<PrefetchedSlot<Field>, 6>::own();
    accumulate_affine<LOCKSTEP>(args, OutOfLine<WarpMath<Base, BY_HALVES>>{{memory.scratch}}, memory.prefetch);
}

// For the kernels that call `add_by_warp`: the threads of a block, and the fewest blocks that an SM must hold.
constexpr int ADDING_THREADS = 64, ADDING_BLOCKS = 4;

// Their field products, which are reduced on the tensor cores.
DEVICE auto adding_math() {
    __shared__ Math::Scratch scratch[ADDING_THREADS / WARP];
    return OutOfLine<Math>{{scratch[threadIdx.x / WARP]}};
}

DEVICE void merge_few_by_warp(const MergeArgs<Field> &args) { merge_few(args, adding_math()); }

DEVICE void merge_level_by_warp(const MergeArgs<Field> &args) {
    if (args.has_tree()) merge_level(args, adding_math());
}

DEVICE void fold_buckets_by_warp(const ReduceArgs<Field> &args) { fold_buckets(args, adding_math()); }

} // namespace

// The host may give these two smaller blocks, of any multiple of 128 threads.
KERNEL(IN_GROUP(accumulate), THREADS, BLOCKS, AccumulateArgs<Field>, accumulate_by_warp)
KERNEL(IN_GROUP(accumulate_affine), THREADS, BLOCKS, AffineArgs<Field>, accumulate_affine_by_warp)
KERNEL(IN_GROUP(merge_few), ADDING_THREADS, ADDING_BLOCKS, MergeArgs<Field>, merge_few_by_warp)
KERNEL(IN_GROUP(merge_level), ADDING_THREADS, ADDING_BLOCKS, MergeArgs<Field>, merge_level_by_warp)
KERNEL(IN_GROUP(merge_subtrees), TREE_THREADS, 4, MergeArgs<Field>, merge_subtrees)
KERNEL(IN_GROUP(fold_buckets), ADDING_THREADS, ADDING_BLOCKS, ReduceArgs<Field>, fold_buckets_by_warp)
KERNEL(IN_GROUP(reduce_subtrees), TREE_THREADS, 4, ReduceArgs<Field>, reduce_subtrees)
KERNEL(IN_GROUP(write_results), WARP, 8, ReduceArgs<Field>, write_results<CURVE::Endomorphism>)
KERNEL(IN_GROUP(decode_points), 128, 2, DecodeArgs<Field>, decode_points)
KERNEL(IN_GROUP(double_points), 128, 2, DoubleArgs<Field>, double_points)
KERNEL(IN_GROUP(turn_points), 128, 2, PointsArgs<Field>, turn_points<CURVE::Endomorphism>)
KERNEL(IN_GROUP(sum_subsets), 128, 2, PointsArgs<Field>, sum_subsets)
KERNEL(IN_GROUP(multiply_base), 128, 2, FixedBaseArgs<Field>, multiply_base)
KERNEL(IN_GROUP(scatter_points), 128, 4, ScatterArgs<Field>, scatter_points)

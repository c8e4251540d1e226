// The kernels over one group. Compile with -DCURVE=<a namespace of curves.cuh> and -DGROUP=g1 or g2.
#include "curves.cuh"
#include "field/tensor.cuh"
#include "msm/accumulate.cuh"
#include "msm/affine.cuh"
#include "msm/multiples.cuh"
#include "msm/reduce.cuh"

#define IN_GROUP(name) KERNEL_NAME(CURVE, GROUP, name)

namespace {

using Base = CURVE::Base;
using g1 = Fp<Base>;
using g2 = Fp2<Base>;
using Field = GROUP;

// Whether the affine loop outgrows the instruction cache. Warps that keep in step then share their fetches.
constexpr bool IN_STEP = sizeof(Field) > 64;
// Whether the XYZZ loop fits that cache with its products inlined.
constexpr bool INLINES = sizeof(Field) <= 32;
// As many threads as leave each the registers that it needs. A processor favours its oldest block, so with
// several the last runs on alone. One that keeps in step needs another to fill its waits.
constexpr int THREADS = IN_STEP ? 128 : 384, BLOCKS = IN_STEP ? 2 : 1;

using Math = WarpMath<Base>;

// A warp's shared memory, whose stage has that many coordinates for each lane.
template <class Stage, int COORDINATES> struct WarpMemory {
    Math::Scratch scratch;
    Stage stage;

    static DEVICE WarpMemory &own() {
        static_assert(sizeof(WarpMemory) == WARP * (COORDINATES * sizeof(Field) + 3 * sizeof(g1) / 2 + 72), "the host asks for this much");
        return large_shared<WarpMemory[THREADS / WARP]>()[threadIdx.x / WARP];
    }
};

template <class F> DEVICE void accumulate_by_warp(const AccumulateArgs<F> &args) {
    auto &memory = WarpMemory<Lookahead<F>, 4>::own();
    const Math math{memory.scratch};
    if constexpr (INLINES) accumulate(args, math, memory.stage);
    else accumulate(args, Called<Math>{math}, memory.stage);
}

DEVICE void accumulate_affine_by_warp(const AffineArgs<Field> &args) {
    auto &memory = WarpMemory<Staged<Field>, 6>::own();
    accumulate_affine<IN_STEP>(args, Called<Math>{{memory.scratch}}, memory.stage);
}

} // namespace

// The host may give these two smaller blocks, of any multiple of 128 threads.
KERNEL(IN_GROUP(accumulate), THREADS, BLOCKS, AccumulateArgs<Field>, accumulate_by_warp)
KERNEL(IN_GROUP(accumulate_affine), THREADS, BLOCKS, AffineArgs<Field>, accumulate_affine_by_warp)
KERNEL(IN_GROUP(join_few), REDUCE_THREADS, 2, ReduceArgs<Field>, join_few)
KERNEL(IN_GROUP(join_runs), REDUCE_THREADS, 2, ReduceArgs<Field>, join_runs)
KERNEL(IN_GROUP(join_many), REDUCE_THREADS, 2, ReduceArgs<Field>, join_many)
KERNEL(IN_GROUP(sum_lines), WARP, 8, ReduceArgs<Field>, sum_lines)
KERNEL(IN_GROUP(sum_bits), WARP, 8, ReduceArgs<Field>, sum_bits)
KERNEL(IN_GROUP(shift_points), 128, 2, ShiftArgs<Field>, shift_points)
KERNEL(IN_GROUP(multiply_base), 128, 2, FixedBaseArgs<Field>, multiply_base)
KERNEL(IN_GROUP(spread_points), 128, 4, SpreadArgs<Field>, spread_points)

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

constexpr int THREADS = 128;
constexpr bool IN_G2 = sizeof(Field) > sizeof(g1);
// As many as leave a thread the registers that it needs.
constexpr int BLOCKS = (Base::LIMBS > 8 ? 3 : 4) - IN_G2;
// Whether the affine loop outgrows the instruction cache. Warps that keep in step then share their fetches.
constexpr bool IN_STEP = sizeof(Field) > 64;
// Whether the XYZZ loop fits that cache with its products inlined. It then needs more registers.
constexpr bool INLINES = sizeof(Field) <= 32;

using Math = WarpMath<Base, THREADS>;

template <class F> DEVICE void accumulate_by_warp(const AccumulateArgs<F> &args) {
    if constexpr (INLINES) accumulate(args, Math());
    else accumulate(args, Called<Math>());
}

DEVICE void accumulate_affine_by_warp(const AffineArgs<Field> &args) {
    accumulate_affine<IN_STEP>(args, Called<Math>());
}

} // namespace

KERNEL(IN_GROUP(accumulate), THREADS, BLOCKS - INLINES, AccumulateArgs<Field>, accumulate_by_warp)
KERNEL(IN_GROUP(accumulate_affine), THREADS, BLOCKS, AffineArgs<Field>, accumulate_affine_by_warp)
KERNEL(IN_GROUP(join_few), REDUCE_THREADS, 2, ReduceArgs<Field>, join_few)
KERNEL(IN_GROUP(join_runs), REDUCE_THREADS, 2, ReduceArgs<Field>, join_runs)
KERNEL(IN_GROUP(join_many), REDUCE_THREADS, 2, ReduceArgs<Field>, join_many)
KERNEL(IN_GROUP(sum_lines), WARP, 8, ReduceArgs<Field>, sum_lines)
KERNEL(IN_GROUP(sum_bits), WARP, 8, ReduceArgs<Field>, sum_bits)
KERNEL(IN_GROUP(shift_points), 128, 2, ShiftArgs<Field>, shift_points)
KERNEL(IN_GROUP(multiply_base), 128, 2, FixedBaseArgs<Field>, multiply_base)
KERNEL(IN_GROUP(spread_points), 128, 4, SpreadArgs<Field>, spread_points)

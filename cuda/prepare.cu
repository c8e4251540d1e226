// The kernels that prepare a key, all over G1. Compile with -DCURVE=<a namespace of curves.cuh>.
#include "curves.cuh"
#include "field/tensor.cuh"
#include "prepare/columns.cuh"
#include "prepare/transform.cuh"

#define PREPARE(name) KERNEL_NAME(CURVE, prepare, name)

namespace {

using Scalar = CURVE::Scalar;
using Field = Fp<CURVE::Base>;
using Math = WarpMath<CURVE::Base>;

constexpr int THREADS = 384;

static_assert(sizeof(Job) == 48 && sizeof(Multiples<Field>) == 45 * sizeof(Field), "the host allocates this much");
static_assert(sizeof(Math::Scratch) == WARP * (3 * sizeof(Field) / 2 + 52), "the host asks for this much");

DEVICE void multiply_by_warp(const MultiplyArgs<Field> &args) {
    const Math math{dynamic_shared<Math::Scratch[THREADS / WARP]>()[threadIdx.x / WARP]};
    multiply_points<CURVE::Endomorphism>(args, OutOfLine<Math>{math}, OutOfLine<Math>{math});
}

} // namespace

// The host may give it smaller blocks, of any multiple of 128 threads.
KERNEL(PREPARE(multiply_points), THREADS, 1, MultiplyArgs<Field>, multiply_by_warp)
KERNEL(PREPARE(index_jobs), 128, 4, IndexJobsArgs<Scalar>, index_jobs)
KERNEL(PREPARE(value_jobs), 128, 4, ValueJobsArgs<Scalar>, value_jobs)
KERNEL(PREPARE(twiddle_jobs), 128, 4, TwiddleJobsArgs<Scalar>, twiddle_jobs)
KERNEL(PREPARE(quarter_jobs), 128, 4, QuarterJobsArgs, quarter_jobs)
KERNEL(PREPARE(term_jobs), 128, 4, TermJobsArgs, term_jobs)
KERNEL(PREPARE(butterflies), 128, 3, ButterflyArgs<Field>, butterflies)
KERNEL(PREPARE(add_points), 128, 2, AddArgs<Field>, add_points)
KERNEL(PREPARE(merge_terms), 128, 2, ColumnArgs<Field>, merge_terms)
KERNEL(PREPARE(add_columns), 128, 2, ColumnArgs<Field>, add_columns)
KERNEL(PREPARE(import_points), 128, 4, ImportArgs<Field>, import_points)
KERNEL(PREPARE(export_points), 128, 2, ExportArgs<Field>, export_points)

// The steps between transforms. One thread for each point of the domain.
#pragma once
#include "../field/lane.cuh"

template <class P> struct PointwiseArgs {
    const Fp<P> *x, *y;
    Fp<P> *out;
    // For `combine`: the weights of x and y.
    const Fp<P> *weights;
    u32 log_domain;
    // For `combine`: whether x and y are in bit-reversed order. If so, `out` is neither of them.
    u32 reversed;
};

// out = x∘y / R.
template <class P> DEVICE void multiply_pointwise(const PointwiseArgs<P> &args) {
    const u32 i = thread_index();
    if (i >> args.log_domain == 0) args.out[i] = args.x[i] * args.y[i];
}

// out = (weights[0]·x − weights[1]·y) / R, canonical and in natural order.
template <class P> DEVICE void combine(const PointwiseArgs<P> &args) {
    const u32 i = args.reversed ? index_for_reversal(thread_index(), args.log_domain) : thread_index();
    const u32 from = args.reversed ? reverse_bits(i, args.log_domain) : i;
    if (i >> args.log_domain == 0)
        args.out[i] = LaneMath<P>().mul_sub_mul(args.weights[0], args.x[from], args.weights[1], args.y[from]).canonical();
}

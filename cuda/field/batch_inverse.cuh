// Montgomery's batch inversion: n inverses for one inversion and 3n products.
//
// The forward pass multiplies the values into a running product, and saves the prefix product before each.
// The caller inverts the total. The backward pass visits the values last first: with `inverse` the inverse
// of the product up to value i, 1/value[i] is inverse·prefix[i], and inverse·value[i] serves the next step.
//
// In Fp2 the batch is of the values' norms, which are in Fp: 1/v = conjugate(v)/norm(v). That takes a third
// fewer products of limbs.
#pragma once
#include "prime.cuh"

// One step of the forward pass. It returns what the caller must save for the backward step: the prefix product.
template <class P, class Math> DEVICE Fp<P> batch_forward(Fp<P> &product, const Fp<P> &value, const Math &math) {
    const Fp<P> saved = product;
    product = math.mul(product, value);
    return saved;
}

// In Fp2 the caller saves the prefix product and the norm, as the two halves of one element.
template <class P, class Math> DEVICE Fp2<P> batch_forward(Fp<P> &product, const Fp2<P> &value, const Math &math) {
    const Fp<P> norm = math.norm(value);
    return {batch_forward(product, norm, math), norm};
}

// One step of the backward pass, in two halves, so that the first can run while the value is still being fetched.
// `batch_backward_end` takes the result of `batch_backward_begin`, and returns 1/value.
template <class P, class Math> DEVICE Fp<P> batch_backward_begin(Fp<P> &inverse, const Fp<P> &saved, const Math &math) {
    return math.mul(inverse, saved);
}

template <class P, class Math>
DEVICE Fp<P> batch_backward_end(Fp<P> &inverse, const Fp<P> &started, const Fp<P> &value, const Math &math) {
    inverse = math.mul(inverse, value);
    return started;
}

template <class P, class Math> DEVICE Fp<P> batch_backward_begin(Fp<P> &inverse, const Fp2<P> &saved, const Math &math) {
    return batch_backward_end(inverse, batch_backward_begin(inverse, saved.c0, math), saved.c1, math);
}

template <class P, class Math>
DEVICE Fp2<P> batch_backward_end(Fp<P> &, const Fp<P> &norm_inverse, const Fp2<P> &value, const Math &math) {
    return {math.mul(value.c0, norm_inverse), math.mul(Fp<P>{Fp<P>::bound() - value.c1.value}, norm_inverse)};
}

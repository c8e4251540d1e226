// Runs the kernels' field arithmetic on given values, for tests/fields.rs.
#include "builtins.h"

#include "../../../cuda/curves.cuh"
#include "../../../cuda/field/factor.cuh"
#include "../../../cuda/field/inverse.cuh"
#include "../../../cuda/field/tensor.cuh"

namespace {

// One for each lane. The results follow the order in tests/fields.rs.
template <class P> struct Trial {
    Fp<P> a, b, c, d, sum, difference, product, square, cross, by_factor, norm;
    Fp2<P> complex_product, complex_square;
    Fp<P> inverse;
};

template <class P> struct OneWarp : WarpMath<P> {
    OneWarp() : WarpMath<P>{large_shared<typename WarpMath<P>::Scratch>()} {}
};

template <class Math, bool IS_BASE> void try_lane(const void *trials) {
    using P = typename Math::P;
    Trial<P> &t = static_cast<Trial<P> *>(const_cast<void *>(trials))[lane_index()];
    const Called<Math> math{};
    t.sum = t.a + t.b, t.difference = t.a - t.b;
    t.product = math.mul(t.a, t.b), t.square = math.square(t.a), t.cross = math.cross(t.a, t.b, t.c, t.d);
    t.by_factor = Factor<P>::of(t.b).times(t.a);
    if constexpr (IS_BASE) {
        const Fp2<P> left{t.a, t.b}, right{t.c, t.d};
        t.norm = math.norm(left), t.complex_product = math.mul(left, right), t.complex_square = math.square(left);
        t.inverse = inverse(t.a);
    }
}

#define TRIAL(name, is_base, ...) const Kernel name(#name, WARP, 0, try_lane<__VA_ARGS__, is_base>);
#define TRIALS(curve)                                        \
    TRIAL(curve##_lane, true, LaneMath<curve::Base>)         \
    TRIAL(curve##_tensor, true, OneWarp<curve::Base>)        \
    TRIAL(curve##_scalar, false, LaneMath<curve::Scalar>)

TRIALS(bls12_381)
TRIALS(bn254)

} // namespace

extern "C" [[gnu::visibility("default")]] bool emulator_try_fields(const char *name, void *trials) {
    return run_grid(*Kernel::find(name), 1, WARP, trials);
}

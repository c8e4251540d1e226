// Runs the kernels' field arithmetic on given values, for tests/fields.rs.
#include "builtins.h"

#include "../../../cuda/curves.cuh"
#include "../../../cuda/field/factor.cuh"
#include "../../../cuda/field/inverse.cuh"
#include "../../../cuda/field/tensor.cuh"

namespace {

// One for each lane. The results follow the order in tests/fields.rs.
template <class P> struct FieldTest {
    Fp<P> a, b, c, d, sum, difference, product, square, mul_sub_mul, by_factor, times_word, half, mul_add_square, norm;
    Fp2<P> complex_product, complex_square;
    Fp<P> inverse, warp_inverse;
};

template <class P> struct OneWarp : WarpMath<P> {
    OneWarp() : WarpMath<P>{dynamic_shared<typename WarpMath<P>::Scratch>()} {}
};

template <class Math, bool IS_BASE> void test_lane(const void *tests) {
    using P = typename Math::P;
    FieldTest<P> &t = static_cast<FieldTest<P> *>(const_cast<void *>(tests))[lane_index()];
    const OutOfLine<Math> math{};
    t.sum = t.a + t.b, t.difference = t.a - t.b;
    t.product = math.mul(t.a, t.b), t.square = math.square(t.a), t.mul_sub_mul = math.mul_sub_mul(t.a, t.b, t.c, t.d);
    t.by_factor = FixedFactor<P>::of(t.b).times(t.a);
    t.times_word = times_word(t.a, t.b.value[0] / 2), t.half = t.a.half();
    if constexpr (IS_BASE) {
        t.mul_add_square = math.mul_add_square(t.a, t.b, t.c);
        const Fp2<P> left{t.a, t.b}, right{t.c, t.d};
        t.norm = math.norm(left), t.complex_product = math.mul(left, right), t.complex_square = math.square(left);
        t.inverse = inverse(t.a);
        t.warp_inverse = warp_inverse(t.a.is_zero() ? Fp<P>::one() : t.a, math);
    }
}

#define FIELD_TEST(name, is_base, ...) const Kernel name(#name, WARP, 0, test_lane<__VA_ARGS__, is_base>);
#define FIELD_TESTS(curve)                                        \
    FIELD_TEST(curve##_lane, true, LaneMath<curve::Base>)         \
    FIELD_TEST(curve##_tensor, true, OneWarp<curve::Base>)        \
    FIELD_TEST(curve##_scalar, false, LaneMath<curve::Scalar>)

FIELD_TESTS(bls12_381)
FIELD_TESTS(bn254)

} // namespace

extern "C" [[gnu::visibility("default")]] bool emulator_try_fields(const char *name, void *tests) {
    return run_grid(*Kernel::find(name), 1, WARP, tests);
}

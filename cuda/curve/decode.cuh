// Turns points as bellperson's files hold them into the form that the other kernels take.
#pragma once
#include "point.cuh"

template <class F> struct DecodeArgs {
    Affine<F> *points;
    // Any finite point of the curve, which gives its b.
    const Affine<F> *known;
    // Set to 1 if any point is not valid.
    u32 *has_invalid;
    u32 count;
};

// A coordinate's bytes in reverse order. That turns big-endian into little-endian, and puts c0 before c1.
template <class F> DEVICE F reverse_bytes(const F &coordinate) {
    constexpr int WORDS = sizeof(F) / 4;
    u32 from[WORDS], to[WORDS];
    memcpy(from, &coordinate, sizeof(F));
    UNROLL for (int i = 0; i < WORDS; i++) {
        const u32 word = from[WORDS - 1 - i];
        to[i] = word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
    }
    F reversed;
    memcpy(&reversed, to, sizeof(F));
    return reversed;
}

// Whether a point's first byte is the flag of infinity, and all others are 0.
template <class F> DEVICE bool encodes_infinity(const Affine<F> &encoded) {
    constexpr int WORDS = sizeof(Affine<F>) / 4;
    u32 words[WORDS];
    memcpy(words, &encoded, sizeof(words));
    u32 others = words[0] ^ 0x40;
    UNROLL for (int i = 1; i < WORDS; i++) others |= words[i];
    return others == 0;
}

// Any other flag makes the first coordinate too large.
template <class P> DEVICE bool is_below_modulus(const Fp<P> &a) {
    return !a.value.is_negative() && (a.value - P::modulus()).is_negative();
}

template <class P> DEVICE bool is_below_modulus(const Fp2<P> &a) { return is_below_modulus(a.c0) && is_below_modulus(a.c1); }

// A Montgomery product divides by R, so that of R³ and 1 is R², and that of a and R² is a·R.
template <class P> DEVICE Fp<P> to_montgomery(const Fp<P> &a) {
    const CompactMath<P> math{};
    Fp<P> unit = Fp<P>::zero();
    unit.value[0] = 1;
    return math.mul(a, math.mul(Fp<P>{P::radix_cubed()}, unit)).canonical();
}

template <class P> DEVICE Fp2<P> to_montgomery(const Fp2<P> &a) { return {to_montgomery(a.c0), to_montgomery(a.c1)}; }

// y² − x³, which is b for a point of the curve.
template <class F> DEVICE F curve_constant(const Affine<F> &p) {
    const CompactMathOf<F> math{};
    return math.square(p.y) - math.mul(math.square(p.x), p.x);
}

// Decodes points in place. One thread for each.
template <class F> DEVICE void decode_points(const DecodeArgs<F> &args) {
    const u32 i = thread_index();
    if (i >= args.count) return;
    const Affine<F> encoded = args.points[i];
    if (encodes_infinity(encoded)) {
        args.points[i] = {};
        return;
    }
    const F x = reverse_bytes(encoded.x), y = reverse_bytes(encoded.y);
    // A point with x = 0 has order 3, and the host refuses it too.
    bool is_valid = is_below_modulus(x) && is_below_modulus(y) && !x.is_zero();
    if (is_valid) {
        const Affine<F> point = {to_montgomery(x), to_montgomery(y)};
        is_valid = (curve_constant(point) - curve_constant(*args.known)).is_zero();
        args.points[i] = point;
    }
    if (!is_valid) *args.has_invalid = 1;
}

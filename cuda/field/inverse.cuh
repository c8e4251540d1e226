// Inversion by Bernstein and Yang's safegcd algorithm ("divsteps"), at the price of some 30 products.
//
// f and g start as p and a, and go through a binary GCD that looks only at their low bits. d and e keep
// d·a ≡ f·R³ and e·a ≡ g·R³. When g is 0, f is ±1. The time depends on a.
#pragma once
#include "lane.cuh"

namespace divsteps {

using i64 = long long;
constexpr int STEPS = 30, MASK = (1 << STEPS) - 1;

// An integer in limbs of STEPS bits. The last limb has the sign.
template <int COUNT> struct Signed {
    int limb[COUNT];

    template <int N> static CONSTEXPR Signed from(const Integer<N> &a) {
        Signed out{};
        for (int i = 0; i < COUNT; i++) {
            const int word = STEPS * i / 32;
            out.limb[i] = (a[word] | (word + 1 < N ? u64(a[word + 1]) << 32 : 0)) >> STEPS * i % 32 & MASK;
        }
        return out;
    }

    DEVICE bool is_zero() const {
        int any = 0;
        UNROLL for (int i = 0; i < COUNT; i++) any |= limb[i];
        return any == 0;
    }
};

// What STEPS steps do to f and g, times 2^STEPS: row 0 gives the new f, and row 1 the new g.
struct Matrix {
    int row[2][2];
};

// `twice_delta` is twice the algorithm's δ, which starts at 1/2. It is always odd.
DEVICE Matrix take_steps(int &twice_delta, u32 f, u32 g) {
    int ff = 1, fg = 0, gf = 0, gg = 1;
    _Pragma("unroll 5") for (int step = 0; step < STEPS; step++) {
        const bool odd = g & 1, swap = odd && twice_delta > 0;
        const int sign = swap ? -1 : odd;
        const u32 next_g = g + sign * f;
        const int next_gf = gf + sign * ff, next_gg = gg + sign * fg;
        f = swap ? g : f, ff = 2 * (swap ? gf : ff), fg = 2 * (swap ? gg : fg);
        g = next_g >> 1, gf = next_gf, gg = next_gg;
        twice_delta = 2 + (swap ? -twice_delta : twice_delta);
    }
    return {{{ff, fg}, {gf, gg}}};
}

// (x, y) becomes matrix·(x, y)/2^STEPS: exactly, or modulo p, which may add p/2 to their size.
template <class P, bool MODULAR, int COUNT> DEVICE void apply(const Matrix &matrix, Signed<COUNT> &x, Signed<COUNT> &y) {
    constexpr Signed<COUNT> p = Signed<COUNT>::from(P::modulus());
    constexpr u32 factor = Fp<P>::montgomery_factor();
    Signed<COUNT> out[2];
    UNROLL for (int r = 0; r < 2; r++) {
        i64 sum = 0;
        int multiple = 0;
        UNROLL for (int i = 0; i < COUNT; i++) {
            sum += i64(matrix.row[r][0]) * x.limb[i] + i64(matrix.row[r][1]) * y.limb[i];
            if (MODULAR && i == 0) multiple = int(u32(sum) * factor << (32 - STEPS)) >> (32 - STEPS);
            sum += i64(multiple) * p.limb[i];
            if (i > 0) out[r].limb[i - 1] = int(sum) & MASK;
            sum >>= STEPS;
        }
        out[r].limb[COUNT - 1] = int(sum);
    }
    x = out[0], y = out[1];
}

} // namespace division

// 1/a, or 0 for 0.
template <class P> DEVICE_CALL Fp<P> inverse(Fp<P> a) {
    using namespace divsteps;
    // No input takes 62 rounds, so d stays within 32p of 0.
    constexpr int COUNT = (P::BITS + 6) / STEPS + 1, SPARE_MULTIPLE = 32;
    using Number = Signed<COUNT>;
    constexpr Number p = Number::from(P::modulus()), radix_cubed = Number::from(P::radix_cubed());
    Number f = p, g = Number::from(a.canonical().value), d{}, e = radix_cubed;
    NO_UNROLL for (int twice_delta = 1; !g.is_zero();) {
        const Matrix matrix = take_steps(twice_delta, f.limb[0], g.limb[0]);
        apply<P, false>(matrix, f, g);
        apply<P, true>(matrix, d, e);
    }
    typename Fp<P>::Wide positive{};
    i64 sum = 0;
    UNROLL for (int i = 0; i < COUNT; i++, sum >>= STEPS) {
        sum += (f.limb[COUNT - 1] < 0 ? -d.limb[i] : d.limb[i]) + i64(SPARE_MULTIPLE) * p.limb[i];
        const u64 bits = u64(sum & MASK) << STEPS * i % 32;
        positive[STEPS * i / 32] |= u32(bits), positive[STEPS * i / 32 + 1] |= bits >> 32;
    }
    return LaneReducer<P>().reduce(positive);
}

template <class P> DEVICE Fp2<P> inverse(const Fp2<P> &a) {
    CompactMath<P> math{};
    Fp<P> scale = inverse(math.norm(a));
    return {math.mul(a.c0, scale), -math.mul(a.c1, scale)};
}

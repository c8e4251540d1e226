// Inversion by Bernstein and Yang's safegcd algorithm ("divsteps").
//
// f and g start as p and a, and go through a binary GCD that looks only at their low bits. d and e keep
// d·a ≡ f·R³ and e·a ≡ g·R³. When g is 0, f is ±1. The time depends on a.
#pragma once
#include "lane.cuh"

namespace divsteps {

constexpr int STEPS = 30, MASK = (1 << STEPS) - 1;

// An integer in limbs of STEPS bits. The last limb has the sign.
template <int COUNT> struct Signed {
    static constexpr int LIMBS = COUNT;
    int limb[COUNT];

    template <int N> static CONSTEXPR Signed from(const Integer<N> &a) {
        Signed out{};
        for (int i = 0; i < COUNT; i++) {
            const int word = STEPS * i / 32;
            out.limb[i] = (a[word] | (word + 1 < N ? u64(a[word + 1]) << 32 : 0)) >> STEPS * i % 32 & MASK;
        }
        return out;
    }

    DEVICE int top() const { return limb[COUNT - 1]; }

    DEVICE bool is_zero() const {
        int any = 0;
        UNROLL for (int i = 0; i < COUNT; i++) any |= limb[i];
        return any == 0;
    }
};

// What n steps do to f and g, times 2^n: row 0 gives the new f, and row 1 the new g.
struct alignas(16) Matrix {
    int row[2][2];
};

// The steps that one look-up takes. They depend only on g/f modulo 2^JUMP_STEPS and on δ, and `twice_delta`, which
// is 2δ and always odd, acts alike for all values from MAX_TWICE_DELTA on.
constexpr int JUMP_STEPS = 6, JUMP_MASK = (1 << JUMP_STEPS) - 1, MAX_TWICE_DELTA = 2 * JUMP_STEPS - 1;

struct Jump {
    Matrix matrix;
    // `twice_delta` becomes delta_sign·twice_delta + delta_offset.
    int delta_sign, delta_offset;

    // By the definition of a divstep, for f = 1.
    static CONSTEXPR Jump of(int twice_delta, int g) {
        int f = 1, ff = 1, fg = 0, gf = 0, gg = 1, delta_sign = 1, delta_offset = 0;
        for (int step = 0; step < JUMP_STEPS; step++) {
            const bool odd = g & 1, swap = odd && delta_sign * twice_delta + delta_offset > 0;
            const int sign = swap ? -1 : odd, next_g = g + sign * f, next_gf = gf + sign * ff, next_gg = gg + sign * fg;
            if (swap) f = g, ff = gf, fg = gg, delta_sign = -delta_sign, delta_offset = -delta_offset;
            ff *= 2, fg *= 2, delta_offset += 2;
            g = next_g / 2, gf = next_gf, gg = next_gg;
        }
        return {{{{ff, fg}, {gf, gg}}}, delta_sign, delta_offset};
    }
};

struct JumpTable {
    Jump jump[(MAX_TWICE_DELTA + 1) << JUMP_STEPS];

    static CONSTEXPR int index(int twice_delta, int ratio) { return ((twice_delta + MAX_TWICE_DELTA) << (JUMP_STEPS - 1)) + ratio; }

    CONSTEXPR JumpTable() : jump{} {
        for (int twice_delta = -MAX_TWICE_DELTA; twice_delta <= MAX_TWICE_DELTA; twice_delta += 2)
            for (int g = 0; g <= JUMP_MASK; g++) jump[index(twice_delta, g)] = Jump::of(twice_delta, g);
    }
};

__device__ const JumpTable JUMP_TABLE{};

// The matrix of STEPS steps, from the low limbs of f and g.
DEVICE Matrix take_steps(int &twice_delta, u32 f, u32 g) {
    Matrix total{{{1, 0}, {0, 1}}};
    UNROLL for (int step = 0; step < STEPS; step += JUMP_STEPS) {
        // An odd f is its own inverse modulo 8, and one Newton step makes that 64.
        const u32 ratio = g * f * (2 - f * f) & JUMP_MASK;
        const int clamped = min_of(max_of(twice_delta, -MAX_TWICE_DELTA), MAX_TWICE_DELTA);
        const Jump jump = JUMP_TABLE.jump[JumpTable::index(clamped, ratio)];
        const auto &m = jump.matrix.row;
        const u32 next_f = m[0][0] * f + m[0][1] * g, next_g = m[1][0] * f + m[1][1] * g;
        f = next_f >> JUMP_STEPS, g = next_g >> JUMP_STEPS;
        twice_delta = jump.delta_sign * twice_delta + jump.delta_offset;
        const Matrix before = total;
        UNROLL for (int i = 0; i < 4; i++)
            total.row[i / 2][i % 2] = m[i / 2][0] * before.row[0][i % 2] + m[i / 2][1] * before.row[1][i % 2];
    }
    return total;
}

// No input takes 62 rounds of STEPS steps, so d and e stay within 32p of 0.
template <class P> using Number = Signed<(P::BITS + 6) / STEPS + 1>;

// (a·x + b·y)/2^STEPS: exactly, or if MODULAR then modulo p, which may add p/2 to its size. Where the division is
// exact, both give the same.
template <class P, bool MODULAR> DEVICE Number<P> combine(int a, const Number<P> &x, int b, const Number<P> &y) {
    constexpr Number<P> p = Number<P>::from(P::modulus());
    constexpr u32 factor = Fp<P>::montgomery_factor();
    Number<P> out;
    i64 sum = 0;
    int multiple = 0;
    UNROLL for (int i = 0; i < Number<P>::LIMBS; i++) {
        sum = multiply_add(a, x.limb[i], multiply_add(b, y.limb[i], sum));
        if (MODULAR && i == 0) multiple = int(u32(sum) * factor << (32 - STEPS)) >> (32 - STEPS);
        if (MODULAR) sum = multiply_add(multiple, p.limb[i], sum);
        if (i > 0) out.limb[i - 1] = int(sum) & MASK;
        sum >>= STEPS;
    }
    out.limb[Number<P>::LIMBS - 1] = int(sum);
    return out;
}

template <class P, bool MODULAR> DEVICE void apply(const Matrix &matrix, Number<P> &x, Number<P> &y) {
    const Number<P> new_x = combine<P, MODULAR>(matrix.row[0][0], x, matrix.row[0][1], y);
    y = combine<P, MODULAR>(matrix.row[1][0], x, matrix.row[1][1], y);
    x = new_x;
}

// The inverse, from the last d and the top limb of the last f.
template <class P> DEVICE Fp<P> finish(const Number<P> &d, int f_top) {
    constexpr int SPARE_MULTIPLE = 32;
    constexpr Number<P> p = Number<P>::from(P::modulus());
    typename Fp<P>::Wide positive{};
    i64 sum = 0;
    UNROLL for (int i = 0; i < Number<P>::LIMBS; i++, sum >>= STEPS) {
        sum += (f_top < 0 ? -d.limb[i] : d.limb[i]) + i64(SPARE_MULTIPLE) * p.limb[i];
        const u64 bits = u64(sum & MASK) << STEPS * i % 32;
        positive[STEPS * i / 32] |= u32(bits), positive[STEPS * i / 32 + 1] |= bits >> 32;
    }
    return LaneReducer<P>().reduce(positive);
}

} // namespace divsteps

// 1/a, or 0 for 0.
template <class P> DEVICE_CALL Fp<P> inverse(Fp<P> a) {
    using namespace divsteps;
    constexpr Number<P> p = Number<P>::from(P::modulus()), radix_cubed = Number<P>::from(P::radix_cubed());
    Number<P> f = p, g = Number<P>::from(a.canonical().value), d{}, e = radix_cubed;
    NO_UNROLL for (int twice_delta = 1; !g.is_zero();) {
        const Matrix matrix = take_steps(twice_delta, f.limb[0], g.limb[0]);
        apply<P, false>(matrix, f, g);
        apply<P, true>(matrix, d, e);
    }
    return finish<P>(d, f.top());
}

// 1/a, or 0 for 0, where each four neighbouring lanes have the same a. They hold f, g, d and e, one each, so a round
// costs a lane one `combine` in place of four. All lanes must call it together.
template <class P> DEVICE_CALL Fp<P> inverse_by_four_lanes(Fp<P> a) {
    using namespace divsteps;
    constexpr Number<P> p = Number<P>::from(P::modulus()), radix_cubed = Number<P>::from(P::radix_cubed());
    const u32 lane = lane_index(), f_lane = lane & ~3, g_lane = f_lane + 1, d_lane = f_lane + 2;
    Number<P> own = Number<P>::from(a.canonical().value);
    UNROLL for (int i = 0; i < Number<P>::LIMBS; i++)
        if (lane != g_lane) own.limb[i] = lane == f_lane ? p.limb[i] : lane == d_lane ? 0 : radix_cubed.limb[i];
    // Once a group's g is 0, further rounds leave its f and d as they are.
    NO_UNROLL for (int twice_delta = 1; __any_sync(ALL_LANES, lane == g_lane && !own.is_zero());) {
        const Matrix matrix = take_steps(twice_delta, shuffle(own.limb[0], f_lane), shuffle(own.limb[0], g_lane));
        const int of_own = lane % 2 ? matrix.row[1][1] : matrix.row[0][0];
        const int of_other = lane % 2 ? matrix.row[1][0] : matrix.row[0][1];
        own = combine<P, true>(of_own, own, of_other, shuffle(own, lane ^ 1));
    }
    return finish<P>(shuffle(own, d_lane), shuffle(own.top(), f_lane));
}

// 1/a, where no lane's a is 0. Each four lanes invert the product of their values. All lanes must call it together.
template <class P, class Math> DEVICE Fp<P> warp_inverse(const Fp<P> &a, const Math &math) {
    const Fp<P> neighbour = shuffle(a, lane_index() ^ 1), pair = math.mul(a, neighbour);
    const Fp<P> other_pair = shuffle(pair, lane_index() ^ 2), others = math.mul(neighbour, other_pair);
    return math.mul(inverse_by_four_lanes(math.mul(a, others)), others);
}

template <class P> DEVICE Fp2<P> inverse(const Fp2<P> &a) {
    CompactMath<P> math{};
    Fp<P> scale = inverse(math.norm(a));
    return {math.mul(a.c0, scale), -math.mul(a.c1, scale)};
}

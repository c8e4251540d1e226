// Unsigned integers of N 32-bit limbs, least significant first. N is even.
#pragma once
#include "carry.cuh"

template <int N> struct alignas(N % 4 == 0 ? 16 : 8) Integer {
    u32 limb[N];

    CONSTEXPR u32 &operator[](int i) { return limb[i]; }
    CONSTEXPR u32 operator[](int i) const { return limb[i]; }

    DEVICE bool is_zero() const {
        u32 any = 0;
        UNROLL for (int i = 0; i < N; i++) any |= limb[i];
        return any == 0;
    }

    // Modulo 2^(32N).
    DEVICE Integer operator+(const Integer &other) const {
        Integer sum;
        Chain chain;
        UNROLL for (int i = 0; i < N; i++) sum[i] = chain.add(limb[i], other[i]);
        return sum;
    }

    // Modulo 2^(32N).
    DEVICE Integer operator-(const Integer &other) const {
        Integer difference;
        Chain chain;
        UNROLL for (int i = 0; i < N; i++) difference[i] = chain.sub(limb[i], other[i]);
        return difference;
    }

    // Whether the top bit is set: the sign of a difference of two values below 2^(32N − 1).
    DEVICE bool is_negative() const { return int(limb[N - 1]) < 0; }

    DEVICE Integer plus_if_negative(const Integer &other) const {
        Integer sum;
        Chain chain;
        UNROLL for (int i = 0; i < N; i++) sum[i] = chain.add(limb[i], is_negative() ? other[i] : 0);
        return sum;
    }

    // Shifts right by fewer than 32 bits.
    DEVICE Integer operator>>(u32 bits) const {
        Integer rest;
        UNROLL for (int i = 0; i < N; i++) rest[i] = __funnelshift_r(limb[i], i + 1 < N ? limb[i + 1] : 0, bits);
        return rest;
    }
};

template <int N> DEVICE Integer<N> select(bool first, const Integer<N> &a, const Integer<N> &b) {
    Integer<N> chosen;
    UNROLL for (int i = 0; i < N; i++) chosen[i] = first ? a[i] : b[i];
    return chosen;
}

// A sum of products of N-limb integers, built one row at a time.
//
// A wide multiply-add works on an aligned pair of registers. So products that start at an even limb
// and those that start at an odd one go to separate accumulators, and each row is two carry chains.
template <int N> struct Rows {
    u32 part[2][2 * N] = {};

    // Adds a[j]·factor at limb row + j, for every other j from `first` on. Rows must come in
    // ascending order, which leaves the limbs above the chain too small to overflow.
    DEVICE void add_alternate(Chain chain, int row, const Integer<N> &a, u32 factor, int first) {
        if (first >= N) return;
        u32 *sum = part[(row + first) % 2] + row;
        UNROLL for (int j = 0; j < N; j++)
            if (j >= first && (j - first) % 2 == 0) chain.mad(sum[j], sum[j + 1], a[j], factor);
        if (first % 2 == 0) sum[N] = chain.add(sum[N], 0);
    }

    // Adds a[j]·factor at limb row + j, for every j from `first` on.
    DEVICE void add(int row, const Integer<N> &a, u32 factor, int first = 0) {
        add_alternate(Chain(), row, a, factor, first);
        add_alternate(Chain(), row, a, factor, first + 1);
    }

    // COUNT limbs of the sum from limb `first` on, with no carry from the limbs below.
    template <int COUNT> DEVICE Integer<COUNT> limbs(int first) const {
        Integer<COUNT> sum;
        Chain chain;
        UNROLL for (int i = 0; i < COUNT; i++) sum[i] = chain.add(part[0][first + i], part[1][first + i]);
        return sum;
    }
};

template <int N> DEVICE Integer<2 * N> wide_product(const Integer<N> &a, const Integer<N> &b) {
    Rows<N> rows;
    UNROLL for (int i = 0; i < N; i++) rows.add(i, a, b[i]);
    return rows.template limbs<2 * N>(0);
}

// Twice the products above the diagonal, plus the diagonal.
template <int N> DEVICE Integer<2 * N> wide_square(const Integer<N> &a) {
    Rows<N> rows;
    UNROLL for (int i = 0; i < N; i++) rows.add(i, a, a[i], i + 1);
    Integer<2 * N> half = rows.template limbs<2 * N>(0), square;
    UNROLL for (int i = 0; i < 2 * N; i++) square[i] = __funnelshift_l(i > 0 ? half[i - 1] : 0, half[i], 1);
    Chain chain;
    UNROLL for (int i = 0; i < N; i++) chain.mad(square[2 * i], square[2 * i + 1], a[i], a[i]);
    return square;
}

// Unsigned integers of N 32-bit limbs, least significant first. N is even.
#pragma once
#include "carry.cuh"

template <int N> struct alignas(N % 4 == 0 ? 16 : 8) Integer {
    u32 limb[N];

    CONSTEXPR u32 &operator[](int i) { return limb[i]; }
    CONSTEXPR u32 operator[](int i) const { return limb[i]; }

    // In a branch of `?:`, nvcc and NVRTC leave the upper limbs of `Integer{{word}}` undefined.
    static DEVICE Integer from(u32 word) {
        Integer value;
        UNROLL for (int i = 0; i < N; i++) value[i] = i == 0 ? word : 0;
        return value;
    }

    DEVICE bool is_zero() const {
        u32 any = 0;
        UNROLL for (int i = 0; i < N; i++) any |= limb[i];
        return any == 0;
    }

    // Modulo 2^(32N).
    DEVICE Integer operator+(const Integer &other) const {
        Integer sum;
        CarryChain chain;
        UNROLL for (int i = 0; i < N; i++) sum[i] = chain.add(limb[i], other[i]);
        return sum;
    }

    // Modulo 2^(32N).
    DEVICE Integer operator-(const Integer &other) const {
        Integer difference;
        CarryChain chain;
        UNROLL for (int i = 0; i < N; i++) difference[i] = chain.sub(limb[i], other[i]);
        return difference;
    }

    // Whether the top bit is set: the sign of a difference of two values below 2^(32N − 1).
    DEVICE bool is_negative() const { return int(limb[N - 1]) < 0; }

    // The branch becomes predicated additions, which take half the instructions of a selection.
    DEVICE Integer plus_if(bool wanted, const Integer &other) const {
        Integer sum = *this;
        if (wanted) sum = sum + other;
        return sum;
    }

    DEVICE Integer plus_if_negative(const Integer &other) const { return plus_if(is_negative(), other); }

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

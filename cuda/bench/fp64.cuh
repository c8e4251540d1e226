// A Montgomery product on the FP64 pipe, for a 384-bit R.
//
// A limb has 48 bits and lives in a double. Two fused multiply-adds, rounded towards zero, give the
// high and low halves of a limb product in the mantissas of two doubles, which are summed as integers.
#pragma once
#include "../field/prime.cuh"

template <class P> struct Fp64 {
    static constexpr int N = 8;
    static constexpr u64 MASK = (1ull << 48) - 1, HIGH_BIAS = 1123ull << 52, LOW_BIAS = 1075ull << 52;

    // The value is below 2p.
    double limb[N];

    static CONSTEXPR u64 limb_of(const Integer<12> &a, int i) {
        int word = 3 * i / 2;
        return (a[word] | u64(a[word + 1]) << 32) >> 16 * (i % 2) & MASK;
    }

    static CONSTEXPR u64 montgomery_factor() {
        u64 inverse = 1;
        for (int i = 0; i < 6; i++) inverse *= 2 - limb_of(P::modulus(), 0) * inverse;
        return (0 - inverse) & MASK;
    }

    static DEVICE double to_double(u64 value) { return __longlong_as_double((value & MASK) | LOW_BIAS) - 0x1p52; }

    static DEVICE Fp64 from(const Fp<P> &a) {
        Fp64 out;
        UNROLL for (int i = 0; i < N; i++) out.limb[i] = to_double(limb_of(a.value, i));
        return out;
    }

    DEVICE Fp<P> to_integer() const {
        Integer<12> a;
        UNROLL for (int i = 0; i < N; i += 2) {
            u64 low = u64(limb[i]), high = u64(limb[i + 1]);
            a[3 * i / 2] = low, a[3 * i / 2 + 1] = low >> 32 | high << 16, a[3 * i / 2 + 2] = high >> 16;
        }
        return Fp<P>::from_below_2p(a);
    }

    static DEVICE void add_product(u64 *column, double a, double b) {
        double high = __fma_rz(a, b, 0x1p100), low = __fma_rz(a, b, (0x1p100 + 0x1p52) - high);
        column[0] += __double_as_longlong(low);
        column[1] += __double_as_longlong(high);
    }

    DEVICE Fp64 operator*(const Fp64 &other) const {
        // Each column starts at minus the exponent bits that its terms will bring.
        u64 column[2 * N];
        UNROLL for (int k = 0; k < 2 * N; k++)
            column[k] = 0 - 2 * (min_of(k + 1, 2 * N - 1 - k) * LOW_BIAS + min_of(k, 2 * N - k) * HIGH_BIAS);
        constexpr u64 factor = montgomery_factor();
        UNROLL for (int i = 0; i < N; i++) {
            UNROLL for (int j = 0; j < N; j++) add_product(column + i + j, limb[j], other.limb[i]);
            double multiple = to_double(column[i] * factor);
            UNROLL for (int j = 0; j < N; j++) add_product(column + i + j, double(limb_of(P::modulus(), j)), multiple);
            column[i + 1] += column[i] >> 48;
        }
        Fp64 out;
        UNROLL for (int i = 0; i < N; i++) {
            out.limb[i] = to_double(column[N + i]);
            if (i + 1 < N) column[N + i + 1] += column[N + i] >> 48;
        }
        return out;
    }
};

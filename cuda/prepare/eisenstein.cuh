// Scalars as Eisenstein integers x + yρ, and their digits.
//
// On a curve y² = x³ + b, the map (x, y) → (βx, −y) multiplies each point by a primitive sixth root of unity ρ, with
// ρ² = ρ − 1. So a scalar splits into two of half its length, as in the method of Gallant, Lambert and Vanstone, and
// one multiple of a point serves six digits.
#pragma once
#include "../field/wide.cuh"

// A window's digit is the scalar modulo 8. The 63 that are not 0 are rotations of 11 multiples.
constexpr u32 WINDOW_BITS = 3, MULTIPLES = 11;
// A split scalar is below 2^128 in absolute value, so no window starts past bit 128.
constexpr u32 MAX_WINDOWS = 128 / WINDOW_BITS + 1;

// The digit x + yρ, which is ρ^turns times one of the multiples.
struct alignas(4) EisensteinDigit {
    signed char x, y;
    // MULTIPLES for the digit 0.
    u8 multiple, turns;
};

struct DigitTable {
    // Multiple 0 is 1, and multiple i + 1 is multiple i plus ρ^steps[i]. That visits 1 + ρ, 2 and 3 first, which are
    // all that sparse scalars need.
    u8 steps[MULTIPLES - 1] = {1, 5, 0, 2, 2, 1, 5, 0, 4, 5};
    EisensteinDigit digits[64] = {{0, 0, MULTIPLES, 0}};

    static CONSTEXPR u32 index(u32 x, u32 y) { return x % 8 + y % 8 * 8; }

    CONSTEXPR DigitTable() {
        EisensteinDigit multiple{1, 0, 0, 0};
        for (u32 i = 0; i < MULTIPLES; i++) {
            for (EisensteinDigit digit = multiple; digit.turns < 6; digit = turned(digit)) digits[index(digit.x, digit.y)] = digit;
            EisensteinDigit step{1, 0, 0, 0};
            while (i + 1 < MULTIPLES && step.turns < steps[i]) step = turned(step);
            multiple.x += step.x, multiple.y += step.y, multiple.multiple++;
        }
    }

private:
    static CONSTEXPR EisensteinDigit turned(const EisensteinDigit &digit) {
        return {(signed char)(-digit.y), (signed char)(digit.x + digit.y), digit.multiple, u8(digit.turns + 1)};
    }
};

__device__ const DigitTable DIGIT_TABLE{};

// Both parts are in two's complement.
struct Eisenstein {
    Integer<8> x, y;

    // The remainder of k modulo a + bρ, whose norm is r. Its absolute value is at most 0.87·√r.
    template <class Endomorphism> static DEVICE Eisenstein from(const Integer<8> &k) {
        constexpr Integer<8> a = Endomorphism::a(), b = Endomorphism::b();
        // k/(a + bρ) = k·(a + b − bρ)/r, which rounds to p − qρ.
        const Integer<8> p = rounded(k, Endomorphism::a_plus_b_over_r()), q = rounded(k, Endomorphism::b_over_r());
        const Integer<8> qb = low_product(q, b);
        return {k - low_product(p, a) - qb, low_product(q, a) + qb - low_product(p, b)};
    }

    DEVICE bool is_zero() const { return x.is_zero() && y.is_zero(); }

    DEVICE bool is_odd() const { return (x[0] | y[0]) & 1; }

    DEVICE EisensteinDigit digit() const { return DIGIT_TABLE.digits[DigitTable::index(x[0], y[0])]; }

    // (this − digit)/2^bits.
    DEVICE Eisenstein after(const EisensteinDigit &digit, u32 bits) const {
        return {shifted(x, digit.x, bits), shifted(y, digit.y, bits)};
    }

private:
    // k·fraction/2^352, to the nearest integer.
    static DEVICE Integer<8> rounded(const Integer<8> &k, const Integer<8> &fraction) {
        const Integer<16> product = wide_product(k, fraction);
        Integer<8> whole;
        UNROLL for (int i = 0; i < 8; i++) whole[i] = i < 5 ? product[11 + i] : 0;
        return whole + Integer<8>::from(product[10] >> 31);
    }

    static DEVICE Integer<8> low_product(const Integer<8> &a, const Integer<8> &b) {
        const Integer<16> product = wide_product(a, b);
        Integer<8> low;
        UNROLL for (int i = 0; i < 8; i++) low[i] = product[i];
        return low;
    }

    static DEVICE Integer<8> shifted(const Integer<8> &value, int digit, u32 bits) {
        Integer<8> extended;
        UNROLL for (int i = 0; i < 8; i++) extended[i] = i == 0 ? digit : digit >> 31;
        const Integer<8> difference = value - extended;
        Integer<8> rest = difference >> bits;
        rest[7] = int(difference[7]) >> bits;
        return rest;
    }
};

struct alignas(4) Window {
    // Its lowest bit, which is the same in all lanes.
    u8 position;
    // As in `EisensteinDigit`, but for the base −2.
    u8 multiple, turns;
};

// Cuts the scalars of a warp into windows, lowest first, and returns their number. All lanes must call it together.
//
// A window starts only where some lane's scalar is odd. So lanes with one scalar get sliding windows, lanes with
// different ones get fixed windows, and no lane ever takes another path than the rest.
DEVICE u32 cut_into_windows(Eisenstein scalar, Window (&windows)[MAX_WINDOWS]) {
    u32 count = 0;
    NO_UNROLL for (u32 position = 0; __any_sync(ALL_LANES, !scalar.is_zero());) {
        const bool starts = __any_sync(ALL_LANES, scalar.is_odd());
        const EisensteinDigit digit = starts ? scalar.digit() : EisensteinDigit{};
        if (starts) windows[count++] = {u8(position), digit.multiple, u8(digit.turns + position % 2 * 3)};
        scalar = scalar.after(digit, starts ? WINDOW_BITS : 1);
        position += starts ? WINDOW_BITS : 1;
    }
    return count;
}

// A prime field in Montgomery form, with R = 2^(32·LIMBS).
//
// `P` gives LIMBS, BITS, LAZY, modulus() and one(), which is R mod p; for `inverse`, radix_cubed() too.
// The modulus leaves the top bit free. With two bits free a field may be LAZY, for lazy reduction: its
// values are only kept below 2p, which spares each product its last subtraction.
// Products are in lane.cuh and tensor.cuh.
#pragma once
#include "integer.cuh"

template <class P> struct Fp {
    using Params = P;
    static constexpr int LIMBS = P::LIMBS;
    using Narrow = Integer<LIMBS>;
    using Wide = Integer<2 * LIMBS>;

    static_assert(P::modulus()[LIMBS - 1] < (P::LAZY ? 0x3fu : 0x7fu) << 24, "the modulus leaves too few bits free");
    // Whether a value may reach the second bit from the top.
    static constexpr bool FEW_SPARE_BITS = P::BITS + P::LAZY + 2 > 32 * LIMBS;

    // Below `bound()`.
    Narrow value;

    static DEVICE Fp zero() { return {}; }
    static DEVICE Fp one() { return {P::one()}; }

    // −1/p modulo 2^32, by Newton's iteration.
    static CONSTEXPR u32 montgomery_factor() {
        u32 inverse = 1;
        for (int i = 0; i < 5; i++) inverse *= 2 - P::modulus()[0] * inverse;
        return 0 - inverse;
    }

    // p·2^bits, modulo R.
    static CONSTEXPR Narrow shifted_modulus(int bits) {
        Narrow p = P::modulus();
        for (int i = LIMBS - 1; i >= 0; i--) p[i] = (u64(p[i]) << 32 | (i > 0 ? p[i - 1] : 0)) << bits >> 32;
        return p;
    }

    static DEVICE Narrow bound() {
        constexpr Narrow multiple = shifted_modulus(P::LAZY);
        return multiple;
    }

    // From any value below 2p.
    static DEVICE Fp from_below_2p(const Narrow &value) { return P::LAZY ? Fp{value} : Fp{value}.canonical(); }

    // In a LAZY field with FEW_SPARE_BITS, a sum of two products reduces to a value below 3p. This brings it below 2p.
    DEVICE Fp below_2p() const {
        Fp less = *this;
        if (P::LAZY && FEW_SPARE_BITS && value[LIMBS - 1] > P::modulus()[LIMBS - 1]) less.value = value - P::modulus();
        return less;
    }

    // The same element, with its value below p.
    DEVICE Fp canonical() const { return below(value, P::modulus()); }

    DEVICE bool is_zero() const { return value.is_zero() || (P::LAZY && (value - P::modulus()).is_zero()); }

    // A cheap test that is true for 0, and for two values in 2^32 besides.
    DEVICE bool may_be_zero() const { return value[0] == 0 || value[0] == P::modulus()[0]; }

    DEVICE Fp operator+(const Fp &other) const { return below(value + other.value, bound()); }
    DEVICE Fp operator-(const Fp &other) const { return {(value - other.value).plus_if_negative(bound())}; }
    DEVICE Fp operator-() const { return zero() - *this; }
    DEVICE Fp twice() const { return *this + *this; }

    DEVICE Fp half() const { return {value.plus_if(value[0] & 1, P::modulus()) >> 1}; }

    // The negative of a canonical element, at less cost.
    DEVICE Fp negated() const { return P::LAZY ? Fp{P::modulus() - value} : -*this; }

    // A sum that will only be used as a factor. It is left unreduced where a product has the spare bits for that.
    DEVICE Fp plus_for_product(const Fp &other) const { return FEW_SPARE_BITS ? *this + other : Fp{value + other.value}; }

private:
    // For a value below twice the limit.
    static DEVICE Fp below(const Narrow &value, const Narrow &limit) {
        const Narrow less = value - limit;
        return {select(less.is_negative(), value, less)};
    }
};

// Fp[u] / (u² + 1), over a LAZY field.
template <class P> struct Fp2 {
    using Params = P;
    Fp<P> c0, c1;

    static DEVICE Fp2 zero() { return {}; }
    static DEVICE Fp2 one() { return {Fp<P>::one(), Fp<P>::zero()}; }

    DEVICE Fp2 canonical() const { return {c0.canonical(), c1.canonical()}; }
    DEVICE bool is_zero() const { return c0.is_zero() && c1.is_zero(); }
    DEVICE bool may_be_zero() const { return c0.may_be_zero() && c1.may_be_zero(); }
    DEVICE Fp2 operator+(const Fp2 &other) const { return {c0 + other.c0, c1 + other.c1}; }
    DEVICE Fp2 operator-(const Fp2 &other) const { return {c0 - other.c0, c1 - other.c1}; }
    DEVICE Fp2 operator-() const { return {-c0, -c1}; }
    DEVICE Fp2 twice() const { return *this + *this; }
    DEVICE Fp2 negated() const { return {c0.negated(), c1.negated()}; }
};

// Products in Fp and Fp2, over any way of doing a Montgomery reduction.
//
// A `Reducer` has `Fp<P> reduce(Wide t)`, which gives t/R mod p for any t below 0.99·p·R. In a LAZY field
// it takes a larger t too, and gives a value below t/R + 1.01·p. Its `multiply(a, b)` reduces a·b.
#pragma once
#include "prime.cuh"
#include "wide.cuh"

template <class Reducer> struct Products : Reducer {
    using P = typename Reducer::Params;
    using Wide = typename Fp<P>::Wide;
    using Reducer::reduce;

    DEVICE Fp<P> mul(const Fp<P> &a, const Fp<P> &b) const { return Reducer::multiply(a, b); }

    DEVICE Fp<P> square(const Fp<P> &a) const { return reduce(wide_square(a.value)); }

    // a·b − c·d, with one reduction.
    DEVICE Fp<P> mul_sub_mul(const Fp<P> &a, const Fp<P> &b, const Fp<P> &c, const Fp<P> &d) const {
        return reduce(wide_products<FEW_SPARE_BITS>(a.value, b.value, Fp<P>::bound() - c.value, d.value)).below_2p();
    }

    // a·b + c², with one reduction.
    DEVICE Fp<P> mul_add_square(const Fp<P> &a, const Fp<P> &b, const Fp<P> &c) const {
        return reduce(wide_product_and_square<FEW_SPARE_BITS>(a.value, b.value, c.value)).below_2p();
    }

    // The product with the conjugate. It is 0 only for 0.
    DEVICE Fp<P> norm(const Fp2<P> &a) const { return reduce(wide_squares<FEW_SPARE_BITS>(a.c0.value, a.c1.value)).below_2p(); }

    // Karatsuba: three products and two reductions.
    DEVICE Fp2<P> mul(const Fp2<P> &a, const Fp2<P> &b) const {
        Wide real = wide_product(a.c0.value, b.c0.value), imaginary = wide_product(a.c1.value, b.c1.value);
        Wide both = real + imaginary;
        Fp<P> c0 = reduce(plus_multiple_of_p(real - imaginary)).below_2p();
        return {c0, reduce(wide_product<FEW_SPARE_BITS>(a.c0.value + a.c1.value, b.c0.value + b.c1.value) - both).below_2p()};
    }

private:
    static constexpr bool FEW_SPARE_BITS = Fp<P>::FEW_SPARE_BITS;

    // Makes a difference of two products positive, by adding p·R/2, or p·R where products are larger.
    static DEVICE Wide plus_multiple_of_p(Wide t) {
        constexpr int N = P::LIMBS;
        constexpr Integer<N> p = P::modulus(), low = Fp<P>::shifted_modulus(31);
        CarryChain chain;
        UNROLL for (int i = FEW_SPARE_BITS; i <= N; i++)
            t[N - 1 + i] = chain.add(t[N - 1 + i], FEW_SPARE_BITS ? p[i - 1] : i < N ? low[i] : p[N - 1] >> 1);
        return t;
    }
};

// The products as function calls, for where a point addition would not fit the instruction cache with them inlined.
template <class Math> struct OutOfLine {
    Math math;

    template <class F> DEVICE F mul(const F &a, const F &b) const { return call_mul(math, a, b); }
    template <class P> DEVICE Fp<P> square(const Fp<P> &a) const { return call_square(math, a); }
    template <class P> DEVICE Fp<P> norm(const Fp2<P> &a) const { return math.norm(a); }

    template <class P> DEVICE Fp<P> mul_add_square(const Fp<P> &a, const Fp<P> &b, const Fp<P> &c) const {
        return call_mul_add_square(math, a, b, c);
    }

    template <class P> DEVICE Fp2<P> square(const Fp2<P> &a) const {
        return {mul(a.c0.plus_for_product(a.c1), a.c0 - a.c1), mul(a.c0.plus_for_product(a.c0), a.c1)};
    }

    // In Fp2, sharing a reduction would keep more values alive than a thread has registers.
    template <class F> DEVICE F mul_sub_mul(const F &a, const F &b, const F &c, const F &d) const {
        if constexpr (sizeof(F) == sizeof(typename Math::Wide)) return mul(a, b) - mul(c, d);
        else return call_mul_sub_mul(math, a, b, c, d);
    }

private:
    template <class F> static DEVICE_CALL F call_mul(Math math, F a, F b) { return math.mul(a, b); }
    template <class F> static DEVICE_CALL F call_square(Math math, F a) { return math.square(a); }
    template <class F> static DEVICE_CALL F call_mul_add_square(Math math, F a, F b, F c) { return math.mul_add_square(a, b, c); }
    template <class F> static DEVICE_CALL F call_mul_sub_mul(Math math, F a, F b, F c, F d) {
        return math.mul_sub_mul(a, b, c, d);
    }
};

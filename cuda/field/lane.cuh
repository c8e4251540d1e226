// Field products that one thread computes alone, so they work in divergent code.
#pragma once
#include "product.cuh"

// Word-by-word Montgomery reduction.
template <class P> struct LaneReducer {
    using Params = P;

    DEVICE Fp<P> reduce(const typename Fp<P>::Wide &t) const {
        ProductRows<N> rows;
        Integer<N> high, multiples;
        UNROLL for (int i = 0; i < N; i++) rows.part[0][i] = t[i], high[i] = t[N + i];
        UNROLL for (int i = 0; i < N; i++) {
            // Limb i is split over both accumulators. Adding them may carry into limb i + 1, which is
            // where the chain of odd products starts.
            CarryChain odd;
            u32 &lowest = rows.part[i % 2][i];
            if (i > 0) lowest = odd.add(lowest, rows.part[1 - i % 2][i]);
            multiples[i] = lowest;
            if (SPARSE_MODULUS) subtract_row(rows, odd, i, lowest);
            else add_row(rows, odd, i, lowest);
        }
        const Integer<N> sum = rows.template limbs<N>(N) + high;
        return SPARSE_MODULUS ? Fp<P>{(sum - multiples).plus_if_negative(P::modulus())} : Fp<P>::from_below_2p(sum);
    }

    DEVICE Fp<P> multiply(const Fp<P> &a, const Fp<P> &b) const {
        // With R − p in the place of p, the two rows could overflow.
        if (SPARSE_MODULUS) return reduce(wide_product(a.value, b.value));
        const auto add_own_row = [&](ProductRows<N> &rows, CarryChain odd, int i) { rows.add_row(odd, i, a.value, b.value[i]); };
        return Fp<P>::from_below_2p(divided_sum<N>(add_own_row));
    }

    // The sum of COUNT rows over 2^(32·COUNT), plus less than p. Each row goes in just before that of the
    // modulus, so the accumulators are added up once.
    template <int COUNT, class AddRow> static DEVICE Integer<P::LIMBS> divided_sum(AddRow add_own_row) {
        ProductRows<N> rows;
        UNROLL for (int i = 0; i < COUNT; i++) {
            CarryChain odd;
            u32 &lowest = rows.part[i % 2][i];
            if (i > 0) lowest = odd.add(lowest, rows.part[1 - i % 2][i]);
            add_own_row(rows, odd, i);
            add_row(rows, CarryChain(), i, lowest);
        }
        return rows.template limbs<N>(COUNT);
    }

private:
    static constexpr int N = P::LIMBS;
    // Whether p is 1 − 2^32 modulo 2^64, as BLS12-381's r is. That spares two products in each row.
    static constexpr bool SPARSE_MODULUS = P::modulus()[0] == 1 && P::modulus()[1] == 0xffffffff;

    static DEVICE void add_row(ProductRows<N> &rows, CarryChain odd, int row, u32 lowest) {
        constexpr u32 factor = Fp<P>::montgomery_factor();
        rows.add_row(odd, row, P::modulus(), lowest * factor);
    }

    // Adds lowest·(R − p), whose first two limbs just move `lowest` up by one. The caller takes off
    // the multiples of R.
    static DEVICE void subtract_row(ProductRows<N> &rows, CarryChain odd, int row, u32 lowest) {
        Integer<N> opposite;
        UNROLL for (int i = 0; i < N; i++) opposite[i] = ~P::modulus()[i];
        u32 *above = rows.part[1 - row % 2] + row + 1;
        above[0] = odd.add(above[0], lowest);
        above[1] = odd.add(above[1], 0);
        rows.add_alternate(odd, row, opposite, lowest, 3);
        rows.add_alternate(CarryChain(), row, opposite, lowest, 2);
    }
};

template <class P> using LaneMath = Products<LaneReducer<P>>;

// For code that is long or rarely run.
template <class P> using CompactMath = OutOfLine<LaneMath<P>>;

template <class P> DEVICE Fp<P> operator*(const Fp<P> &a, const Fp<P> &b) { return LaneMath<P>().mul(a, b); }

// a·k/2^32, for a k below 2^31.
template <class P> DEVICE Fp<P> times_word(const Fp<P> &a, u32 k) {
    const auto add_row = [&](ProductRows<P::LIMBS> &rows, CarryChain odd, int) { rows.add_row(odd, 0, a.value, k); };
    return Fp<P>::from_below_2p(LaneReducer<P>::template divided_sum<1>(add_row));
}

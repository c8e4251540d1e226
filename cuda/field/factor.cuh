// A factor that is known in advance, such as a twiddle, in the form that makes its products cheapest.
#pragma once
#include "lane.cuh"

// The general case keeps the element as it is.
template <class P, bool HALVES = P::LAZY && Fp<P>::FEW_SPARE_BITS> struct FixedFactor {
    Fp<P> element;

    static DEVICE FixedFactor of(const Fp<P> &element) { return {element}; }

    DEVICE Fp<P> times(const Fp<P> &a) const { return a * element; }
};

// With S² = R, a·w/R = (a_low·(w/S) + a_high·w)/S. That sum is shorter than a·w, and needs half the reduction.
template <class P> struct FixedFactor<P, true> {
    // w/S and w, both canonical.
    Integer<P::LIMBS> for_low, for_high;

    static DEVICE FixedFactor of(const Fp<P> &element) {
        Fp<P> root{};
        root.value[HALF] = 1;
        return {(element * root).canonical().value, element.canonical().value};
    }

    DEVICE Fp<P> times(const Fp<P> &a) const {
        const auto add_row = [&](ProductRows<P::LIMBS> &rows, CarryChain odd, int i) {
            rows.add_row(odd, i, for_low, a.value[i]);
            rows.add_row(CarryChain(), i, for_high, a.value[HALF + i]);
        };
        // The sum is below 1.5·S·p, so the result is below 2.5p.
        return Fp<P>{LaneReducer<P>::template divided_sum<HALF>(add_row)}.below_2p();
    }

private:
    static constexpr int HALF = P::LIMBS / 2;
};

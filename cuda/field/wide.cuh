// Products of N-limb integers, in 2N limbs.
#pragma once
#include "integer.cuh"

// A sum of products of limbs.
//
// A wide multiply-add works on an aligned pair of registers. So products that start at an even limb
// and those that start at an odd one go to separate accumulators, and each row is two carry chains.
template <int N> struct ProductRows {
    u32 part[2][2 * N] = {};

    // Adds a[j]·factor at limb row + j, for every other j from `first` on. Rows must come in
    // ascending order, which leaves the limbs above the chain too small to overflow.
    DEVICE void add_alternate(CarryChain chain, int row, const Integer<N> &a, u32 factor, int first) {
        u32 *sum = part[(row + first) % 2] + row;
        UNROLL for (int j = 0; j < N; j++)
            if (j >= first && (j - first) % 2 == 0) chain.mad(sum[j], sum[j + 1], a[j], factor);
        if (first % 2 == 0) sum[N] = chain.add(sum[N], 0);
    }

    // Adds a·factor at limb `row`. `odd` may bring a carry into the limb above that.
    DEVICE void add_row(CarryChain odd, int row, const Integer<N> &a, u32 factor) {
        add_alternate(odd, row, a, factor, 1);
        add_alternate(CarryChain(), row, a, factor, 0);
    }

    // COUNT limbs of the sum from limb `first` on, with no carry from the limbs below.
    template <int COUNT> DEVICE Integer<COUNT> limbs(int first) const {
        Integer<COUNT> sum;
        CarryChain chain;
        UNROLL for (int i = 0; i < COUNT; i++) sum[i] = chain.add(part[0][first + i], part[1][first + i]);
        return sum;
    }
};

// A sum of products of limbs, built one diagonal at a time. Diagonal d of a·b is every a[j + d]·b[j].
//
// The shortest come first, so a diagonal ends in a pair of limbs that only those of the same d have
// reached. It carries nothing out while the top limbs in their last products add up to less than 2^32.
template <int N> class ProductDiagonals {
    ProductRows<N> rows;
    // One chain runs through all diagonals of an accumulator. Given one for each, the assembler would
    // interleave more of them than it has carry flags.
    CarryChain chain;

public:
    // The d of each step: the odd ones, and then the even ones.
    DEVICE int start(int step) {
        if (step == N / 2) chain = CarryChain();
        return step < N / 2 ? N - 1 - 2 * step : 2 * N - 2 - 2 * step;
    }

    DEVICE void add(int d, const Integer<N> &a, const Integer<N> &b, bool may_carry) {
        u32 *sum = rows.part[d % 2] + d;
        UNROLL for (int j = 0; j < N; j++)
            if (j + d < N) chain.mad(sum[2 * j], sum[2 * j + 1], a[j + d], b[j]);
        if (may_carry && d > 0) sum[2 * (N - d)] = chain.add(sum[2 * (N - d)], 0);
    }

    // Both diagonals of a², for an a whose top bit is free. a[j] is multiplied by twice the limbs above it.
    DEVICE void add_square(int d, const Integer<N> &a, bool may_carry) {
        Integer<N> twice;
        UNROLL for (int i = 0; i < N; i++) twice[i] = __funnelshift_l(d > 1 && i > 0 ? a[i - 1] : 0, a[i], 1);
        add(d, d > 0 ? twice : a, a, may_carry);
    }

    DEVICE Integer<2 * N> total() const {
        Integer<2 * N> sum{{rows.part[0][0]}};
        CarryChain merge;
        UNROLL for (int i = 1; i < 2 * N; i++) sum[i] = merge.add(rows.part[0][i], rows.part[1][i]);
        return sum;
    }
};

// a·b. Without FEW_SPARE_BITS, each factor must have its top bit free.
template <bool FEW_SPARE_BITS = false, int N> DEVICE Integer<2 * N> wide_product(const Integer<N> &a, const Integer<N> &b) {
    ProductDiagonals<N> sum;
    UNROLL for (int step = 0; step < N; step++) {
        const int d = sum.start(step);
        sum.add(d, a, b, false);
        if (d > 0) sum.add(d, b, a, FEW_SPARE_BITS);
    }
    return sum.total();
}

// a·b + x·y. Each factor has its top bit free, and without FEW_SPARE_BITS the next one too.
template <bool FEW_SPARE_BITS, int N>
DEVICE Integer<2 * N> wide_products(const Integer<N> &a, const Integer<N> &b, const Integer<N> &x, const Integer<N> &y) {
    ProductDiagonals<N> sum;
    UNROLL for (int step = 0; step < N; step++) {
        const int d = sum.start(step);
        sum.add(d, a, b, false);
        if (d > 0) sum.add(d, b, a, false);
        sum.add(d, x, y, FEW_SPARE_BITS);
        if (d > 0) sum.add(d, y, x, FEW_SPARE_BITS);
    }
    return sum.total();
}

// a·b + x², with free bits as for `wide_products`.
template <bool FEW_SPARE_BITS, int N>
DEVICE Integer<2 * N> wide_product_and_square(const Integer<N> &a, const Integer<N> &b, const Integer<N> &x) {
    ProductDiagonals<N> sum;
    UNROLL for (int step = 0; step < N; step++) {
        const int d = sum.start(step);
        sum.add(d, a, b, false);
        if (d > 0) sum.add(d, b, a, false);
        sum.add_square(d, x, FEW_SPARE_BITS);
    }
    return sum.total();
}

// a², for an a whose top bit is free.
template <int N> DEVICE Integer<2 * N> wide_square(const Integer<N> &a) {
    ProductDiagonals<N> sum;
    UNROLL for (int step = 0; step < N; step++) sum.add_square(sum.start(step), a, false);
    return sum.total();
}

// a² + b², with free bits as for `wide_products`.
template <bool FEW_SPARE_BITS, int N> DEVICE Integer<2 * N> wide_squares(const Integer<N> &a, const Integer<N> &b) {
    ProductDiagonals<N> sum;
    UNROLL for (int step = 0; step < N; step++) {
        const int d = sum.start(step);
        sum.add_square(d, a, false);
        sum.add_square(d, b, FEW_SPARE_BITS);
    }
    return sum.total();
}

// An addition of points in each lane of a warp, for products that need the whole warp, as those on the tensor cores do.
#pragma once
#include "point.cuh"

// Which points of an addition have zz = zzz = 1, unless they are infinity. Each spares four products.
struct AffineTerms {
    bool sum, term;
};

template <class F> DEVICE_CALL void add_alone(Xyzz<F> *sum, const Xyzz<F> *term) { sum->add(*term); }

// Adds `*term` to the sum, unless it is null. Either point may be infinity, and they may be equal or opposite.
//
// All lanes must call it together, with the same `affine`. They all go through the general formula, and those for which it
// is wrong keep nothing of it. Each coordinate is read only where it is needed, which leaves the products their registers.
template <class F, class Math> DEVICE void add_by_warp(const Math &math, Xyzz<F> &sum, const Xyzz<F> *term, AffineTerms affine = {}) {
    bool adds = term && !term->is_infinity();
    if (adds && sum.is_infinity()) sum = *term, adds = false;
    if (!for_whole_warp(adds)) return;
    const auto read = [&](const Xyzz<F> *point, F Xyzz<F>::*coordinate) {
        F value{};
        if (adds) value = point->*coordinate;
        __syncwarp();
        return value;
    };
    const auto times_of_sum = [&](const F &value, F Xyzz<F>::*z) { return affine.sum ? value : math.mul(value, read(&sum, z)); };
    const auto times_of_term = [&](const F &value, F Xyzz<F>::*z) { return affine.term ? value : math.mul(value, read(term, z)); };
    constexpr auto X = &Xyzz<F>::x, Y = &Xyzz<F>::y, ZZ = &Xyzz<F>::zz, ZZZ = &Xyzz<F>::zzz;

    const F u = times_of_term(read(&sum, X), ZZ), dx = times_of_sum(read(term, X), ZZ) - u;
    const bool has_same_x = adds && dx.is_zero();
    adds &= !has_same_x;
    const F dx2 = math.square(dx), q = math.mul(u, dx2), dx3 = math.mul(dx, dx2);
    const F zz = times_of_term(times_of_sum(dx2, ZZ), ZZ);
    if (adds) sum.zz = zz;
    const F s = times_of_term(read(&sum, Y), ZZZ), dy = times_of_sum(read(term, Y), ZZZ) - s;
    const F zzz = times_of_term(times_of_sum(dx3, ZZZ), ZZZ);
    if (adds) sum.zzz = zzz;
    __syncwarp();
    const F x = math.square(dy) - dx3 - q.twice();
    if (adds) sum.x = x;
    __syncwarp();
    const F y = math.mul_sub_mul(dy, q - x, s, dx3);
    if (adds) sum.y = y;
    if (has_same_x) add_alone(&sum, term);
}

// The sum of the terms 0 … count − 1, each a pointer as for `add_by_warp`. `affine` is whether they all have z = 1.
// It asks for each term a step ahead, since finding one may wait for memory.
template <class F, class Math, class Term> DEVICE Xyzz<F> sum_by_warp(const Math &math, u32 count, bool affine, Term term) {
    Xyzz<F> sum = Xyzz<F>::infinity();
    const Xyzz<F> *next = count > 0 ? term(0) : nullptr;
    NO_UNROLL for (u32 i = 0; for_whole_warp(i < count); i++) {
        const Xyzz<F> *now = next;
        next = i + 1 < count ? term(i + 1) : nullptr;
        add_by_warp(math, sum, now, {affine && i <= 1, affine});
    }
    return sum;
}

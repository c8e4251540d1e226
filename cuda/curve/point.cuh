// Points of y² = x³ + b over a field F, which is an Fp or an Fp2. No formula needs b.
// Such a curve of odd order has no point with y = 0.
#pragma once
#include "../field/lane.cuh"

template <class F> using CompactMathOf = CompactMath<typename F::Params>;

// Infinity is (0, 0).
template <class F> struct Affine {
    F x, y;

    DEVICE bool is_infinity() const { return y.is_zero(); }
};

// The point (x/z², y/z³). Infinity has z = 0.
template <class F> struct Jacobian {
    F x, y, z;

    static DEVICE Jacobian from(const Affine<F> &p) { return {p.x, p.y, p.is_infinity() ? F::zero() : F::one()}; }

    template <class Math> DEVICE Jacobian twice(const Math &math) const {
        F xx = math.square(x), yy = math.square(y).twice(), slope = xx.twice() + xx;
        F shift = math.mul(x, yy).twice(), new_x = math.square(slope) - shift.twice();
        return {new_x, math.mul(slope, shift - new_x) - math.square(yy).twice(), math.mul(y, z).twice()};
    }
};

// The point (x/zz, y/zzz), with zz³ = zzz². Infinity has zz = 0.
template <class F> struct Xyzz {
    F x, y, zz, zzz;

    static DEVICE Xyzz infinity() { return {}; }

    static DEVICE Xyzz from(const Affine<F> &p) {
        F z = p.is_infinity() ? F::zero() : F::one();
        return {p.x, p.y, z, z};
    }

    DEVICE bool is_infinity() const { return zz.is_zero(); }

    // With canonical coordinates, as the host needs them.
    DEVICE Jacobian<F> to_jacobian() const {
        CompactMathOf<F> math{};
        return {math.mul(x, zz).canonical(), math.mul(y, zzz).canonical(), zz.canonical()};
    }

    // Adds a point with another x, given the differences of the coordinates over this point's denominators:
    // dx = x₂·zz − x and dy = y₂·zzz − y. Neither point may be infinity, and `dx` may not be 0.
    template <class Math> DEVICE void add_distinct(const Math &math, const F &dx, const F &dy) {
        F dx2 = math.square(dx);
        zz = math.mul(zz, dx2);
        F dx3 = math.mul(dx, dx2), scaled_x = math.mul(x, dx2);
        zzz = math.mul(zzz, dx3);
        x = math.square(dy) - dx3 - scaled_x.twice();
        y = math.mul_sub_mul(dy, scaled_x - x, y, dx3);
    }

    // The complete addition: either point may be infinity, and they may be equal or opposite.
    DEVICE void add(const Xyzz &other) {
        CompactMathOf<F> math{};
        if (other.is_infinity()) return;
        if (is_infinity()) {
            *this = other;
            return;
        }
        F other_x = math.mul(other.x, zz), other_y = math.mul(other.y, zzz);
        *this = {math.mul(x, other.zz), math.mul(y, other.zzz), math.mul(zz, other.zz), math.mul(zzz, other.zzz)};
        add_by_differences(other_x - x, other_y - y);
    }

    // The complete mixed addition.
    DEVICE void add(const Affine<F> &other) {
        CompactMathOf<F> math{};
        if (other.is_infinity()) return;
        if (is_infinity()) *this = from(other);
        else add_by_differences(math.mul(other.x, zz) - x, math.mul(other.y, zzz) - y);
    }

private:
    DEVICE void add_by_differences(const F &dx, const F &dy) {
        CompactMathOf<F> math{};
        if (!dx.is_zero()) add_distinct(math, dx, dy);
        else if (dy.is_zero()) double_in_place(math);
        else *this = infinity();
    }

    template <class Math> DEVICE void double_in_place(const Math &math) {
        F dx = y.twice(), dx2 = math.square(dx), dx3 = math.mul(dx, dx2);
        F xx = math.square(x), dy = xx.twice() + xx, scaled_x = math.mul(x, dx2);
        x = math.square(dy) - scaled_x.twice();
        y = math.mul_sub_mul(dy, scaled_x - x, y, dx3);
        zz = math.mul(zz, dx2);
        zzz = math.mul(zzz, dx3);
    }
};

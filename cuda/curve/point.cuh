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

    // Adds the point that lies `run` and `rise` away, when both are put over this point's
    // denominators. Neither point may be infinity, and `run` may not be 0.
    template <class Math> DEVICE void add_chord(const Math &math, const F &run, const F &rise) {
        F run2 = math.square(run);
        zz = math.mul(zz, run2);
        F run3 = math.mul(run, run2), scaled_x = math.mul(x, run2);
        zzz = math.mul(zzz, run3);
        x = math.square(rise) - run3 - scaled_x.twice();
        y = math.cross(rise, scaled_x - x, y, run3);
    }

    // Adds any point.
    DEVICE void add(const Xyzz &other) {
        CompactMathOf<F> math{};
        if (other.is_infinity()) return;
        if (is_infinity()) {
            *this = other;
            return;
        }
        F other_x = math.mul(other.x, zz), other_y = math.mul(other.y, zzz);
        *this = {math.mul(x, other.zz), math.mul(y, other.zzz), math.mul(zz, other.zz), math.mul(zzz, other.zzz)};
        add_aligned(other_x - x, other_y - y);
    }

    // Adds any point.
    DEVICE void add(const Affine<F> &other) {
        CompactMathOf<F> math{};
        if (other.is_infinity()) return;
        if (is_infinity()) *this = from(other);
        else add_aligned(math.mul(other.x, zz) - x, math.mul(other.y, zzz) - y);
    }

private:
    DEVICE void add_aligned(const F &run, const F &rise) {
        CompactMathOf<F> math{};
        if (!run.is_zero()) add_chord(math, run, rise);
        else if (rise.is_zero()) add_tangent(math);
        else *this = infinity();
    }

    template <class Math> DEVICE void add_tangent(const Math &math) {
        F run = y.twice(), run2 = math.square(run), run3 = math.mul(run, run2);
        F xx = math.square(x), rise = xx.twice() + xx, scaled_x = math.mul(x, run2);
        x = math.square(rise) - scaled_x.twice();
        y = math.cross(rise, scaled_x - x, y, run3);
        zz = math.mul(zz, run2);
        zzz = math.mul(zzz, run3);
    }
};

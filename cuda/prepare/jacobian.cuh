// The formulas in Jacobian coordinates that preparing a key needs. None uses the curve's b, so a point (X, Y, Z) may
// also be taken as the affine point (X, Y) of another curve, if the result's z is multiplied by Z afterwards.
#pragma once
#include "../curve/point.cuh"

// −2p, which takes fewer additions of field elements than 2p.
template <class F, class Math> DEVICE Jacobian<F> minus_twice(const Jacobian<F> &p, const Math &math) {
    const F z = math.mul(p.y, p.z), yy = math.square(p.y), xx = math.square(p.x), shift = math.mul(p.x, yy);
    const F slope = xx + xx.half(), x = math.square(slope) - shift - shift;
    return {x, math.mul_add_square(slope, x - shift, yy), z};
}

// p += q if `wanted`, for points that are finite and differ in x. The products run either way.
template <class F, class Math> DEVICE void add_distinct_if(bool wanted, Jacobian<F> &p, const Affine<F> &q, const Math &math) {
    const F zz = math.square(p.z), dx = math.mul(q.x, zz) - p.x, dy = math.mul(q.y, math.mul(zz, p.z)) - p.y;
    p.z.value = select(wanted, math.mul(p.z, dx).value, p.z.value);
    const F dx2 = math.square(dx), dx3 = math.mul(dx, dx2), scaled_x = math.mul(p.x, dx2);
    p.x.value = select(wanted, (math.square(dy) - dx3 - scaled_x - scaled_x).value, p.x.value);
    p.y.value = select(wanted, math.mul_sub_mul(dy, scaled_x - p.x, p.y, dx3).value, p.y.value);
}

// Meloni's co-Z addition, of two points that have the same z and differ in x: p += q, and q gets the new z too.
// It returns the new z over the old.
template <class F, class Math> DEVICE F add_with_same_z(Affine<F> &p, Affine<F> &q, const Math &math) {
    const F dx = p.x - q.x, dy = p.y - q.y, dx2 = math.square(dx), scaled_x = math.mul(p.x, dx2);
    q.x = math.mul(q.x, dx2);
    q.y = math.mul(q.y, scaled_x - q.x);
    p.x = math.square(dy) - q.x - scaled_x;
    p.y = math.mul(dy, q.x - p.x) - q.y;
    return dx;
}

template <class F> DEVICE Xyzz<F> to_xyzz(const Jacobian<F> &p) {
    const CompactMathOf<F> math{};
    const F zz = math.square(p.z);
    return {p.x, p.y, zz, math.mul(zz, p.z)};
}

// The complete addition.
template <class F> DEVICE_CALL void add_in_memory(Jacobian<F> *to, const Jacobian<F> *other) {
    Xyzz<F> sum = to_xyzz(*to);
    sum.add(to_xyzz(*other));
    *to = sum.to_jacobian();
}

// Turns any two points into their sum and their difference, which share all but two products each.
template <class F> DEVICE void add_and_subtract(Jacobian<F> *low, Jacobian<F> *high) {
    const CompactMathOf<F> math{};
    const Xyzz<F> p = to_xyzz(*low), q = to_xyzz(*high);
    const F x = math.mul(p.x, q.zz), dx = math.mul(q.x, p.zz) - x, z = math.mul(math.mul(low->z, high->z), dx);
    if (z.is_zero()) {
        const Jacobian<F> opposite{high->x, -high->y, high->z}, other = *high;
        *high = *low;
        add_in_memory(low, &other), add_in_memory(high, &opposite);
        return;
    }
    const F y = math.mul(p.y, q.zzz), other_y = math.mul(q.y, p.zzz);
    const F dx2 = math.square(dx), dx3 = math.mul(dx, dx2), scaled_x = math.mul(x, dx2), scaled_y = math.mul(y, dx3);
    const auto with_slope = [&](const F &dy) {
        const F new_x = math.square(dy) - dx3 - scaled_x.twice();
        return Jacobian<F>{new_x, math.mul(dy, scaled_x - new_x) - scaled_y, z};
    };
    *low = with_slope(other_y - y), *high = with_slope(-other_y - y);
}

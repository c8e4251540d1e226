// An addition of points that a team of neighbouring lanes shares. It is for trees of additions, whose upper levels have
// too few to fill the card, so that only their latency counts.
//
// Each lane takes one element of the base field: four lanes make a team in G1, and eight in G2. The 14 products of an
// addition in XYZZ coordinates then take four rounds:
//
//     lane      x              y              zz             zzz
//     round 1   u = x₁·zz₂     s = y₁·zzz₂    zz₁·x₂         zzz₁·y₂
//     round 2   dx²            dy²            zz₁·zz₂        zzz₁·zzz₂
//     round 3   q = u·dx²                     dx³
//     round 4   s·dx³          dy·(q − x₃)    zz₁·zz₂·dx²    zzz₁·zzz₂·dx³
//
// Here dx = zz₁·x₂ − u and dy = zzz₁·y₂ − s. The sum has x₃ = dy² − dx³ − 2q and y₃ = dy·(q − x₃) − s·dx³, and its zz and zzz
// are those of the last round.
#pragma once
#include "point.cuh"

// F is the field of the coordinates. All lanes of a warp must call each method together.
template <class F> class Team {
    using Element = Fp<typename F::Params>;
    static constexpr u32 PARTS = sizeof(F) / sizeof(Element);
    enum Coordinate : u32 { X, Y, ZZ, ZZZ };

public:
    static constexpr u32 LANES = 4 * PARTS;

    // Adds `*from` to `*to`, unless they are the same place. Either may be infinity, and they may be equal or opposite.
    static DEVICE void add(Xyzz<F> *to, const Xyzz<F> *from) {
        if (!for_whole_warp(to != from)) return;
        const u32 own = coordinate();
        const bool is_z = own >= ZZ;
        Element first{}, second{}, crossed{};
        if (to != from) first = part(to, own), second = part(from, own), crossed = part(from, own ^ ZZ);
        // Lanes write parts that others read.
        __syncwarp();
        const bool to_is_infinity = is_zero(first, ZZ), from_is_infinity = is_zero(second, ZZ);
        if (to_is_infinity && !from_is_infinity) part(to, own) = second;
        const bool adds = !to_is_infinity && !from_is_infinity;
        if (!for_whole_warp(adds)) return;

        const Element scaled = mul(first, crossed);
        // −dx, −dy, dx and dy. For opposite points dx is 0, which makes zz₃ 0 as it should be.
        Element difference = scaled - of(scaled, own ^ ZZ);
        const bool doubles = is_zero(difference, X) & is_zero(difference, Y) & adds;
        if (for_whole_warp(doubles)) difference = choose(doubles, tangent(scaled), difference);

        const Element square = mul(choose(is_z, first, difference), choose(is_z, second, difference));
        const Element s_or_dx2 = of(choose(own == X, square, scaled), own == X ? Y : X);
        const Element cube = mul(choose(own == X, scaled, difference), choose(own == X, square, s_or_dx2));
        const Element q = of(cube, X), dx3 = of(cube, ZZ);
        // A doubling has x₃ = dy² − 2q.
        Element x3 = square - q.twice();
        if (!doubles) x3 = x3 - dx3;
        if (adds && own == Y) part(to, X) = x3;

        const Element left = choose(own == X, s_or_dx2, choose(own == Y, difference, square));
        Element last = mul(left, choose(own == Y, x3 - q, choose(own == ZZ, s_or_dx2, dx3)));
        const Element s_dx3 = of(last, X);
        if (own == Y) last = last - s_dx3;
        if (adds && own != X) part(to, own) = last;
    }

private:
    static DEVICE u32 coordinate() { return lane_index() % LANES / PARTS; }

    // This lane's element of a point's coordinate.
    static DEVICE Element &part(Xyzz<F> *point, u32 coordinate) {
        return reinterpret_cast<Element *>(point)[PARTS * coordinate + lane_index() % PARTS];
    }

    static DEVICE Element part(const Xyzz<F> *point, u32 coordinate) { return part(const_cast<Xyzz<F> *>(point), coordinate); }

    static DEVICE Element choose(bool first, const Element &a, const Element &b) { return {select(first, a.value, b.value)}; }

    static DEVICE u32 first_lane(u32 coordinate) { return lane_index() / LANES * LANES + PARTS * coordinate; }

    // The value that the lanes of that coordinate hold.
    static DEVICE Element of(const Element &value, u32 coordinate) {
        return shuffle(value, first_lane(coordinate) + lane_index() % PARTS);
    }

    // Whether the value that the lanes of that coordinate hold is 0.
    static DEVICE bool is_zero(const Element &value, u32 coordinate) {
        return (__ballot_sync(ALL_LANES, !value.is_zero()) >> first_lane(coordinate)) % (1 << PARTS) == 0;
    }

    // In Fp2, one lane of a pair computes a₀b₀ − a₁b₁, and the other a₀b₁ + a₁b₀.
    static DEVICE Element mul(const Element &a, const Element &b) {
        const LaneMath<typename F::Params> math{};
        if constexpr (PARTS == 1) {
            return math.mul(a, b);
        } else {
            const bool is_real = lane_index() % 2 == 0;
            const Element other_a = shuffle(a, lane_index() ^ 1), other_b = shuffle(b, lane_index() ^ 1);
            return math.mul_sub_mul(choose(is_real, a, other_a), b, choose(is_real, other_a, -a), other_b);
        }
    }

    // What takes the place of the differences for equal points: the tangent has dx = 2s and dy = 3u².
    static DEVICE Element tangent(const Element &scaled) {
        const Element u = of(scaled, X), s = of(scaled, Y), uu = mul(u, u);
        return choose(coordinate() == Y, -(uu.twice() + uu), s.twice());
    }
};

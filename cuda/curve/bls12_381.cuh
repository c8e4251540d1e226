// The fields of BLS12-381.
#pragma once
#include "../field/integer.cuh"

namespace bls12_381 {

struct Base {
    static constexpr int LIMBS = 12, BITS = 381;
    static constexpr bool LAZY = true;

    static CONSTEXPR Integer<LIMBS> modulus() {
        return {{0xffffaaab, 0xb9feffff, 0xb153ffff, 0x1eabfffe, 0xf6b0f624, 0x6730d2a0,
                 0xf38512bf, 0x64774b84, 0x434bacd7, 0x4b1ba7b6, 0x397fe69a, 0x1a0111ea}};
    }

    static CONSTEXPR Integer<LIMBS> one() {
        return {{0x0002fffd, 0x76090000, 0xc40c0002, 0xebf4000b, 0x53c758ba, 0x5f489857,
                 0x70525745, 0x77ce5853, 0xa256ec6d, 0x5c071a97, 0xfa80e493, 0x15f65ec3}};
    }

    static CONSTEXPR Integer<LIMBS> radix_cubed() {
        return {{0xd94ca1e0, 0xed48ac6b, 0x03a7adf8, 0x315f831e, 0x615e29dd, 0x9a53352a,
                 0x921e1761, 0x34c04e5e, 0x65724728, 0x2512d435, 0x91755d4d, 0x0aa63460}};
    }
};

struct Scalar {
    static constexpr int LIMBS = 8, BITS = 255;
    static constexpr bool LAZY = false;

    static CONSTEXPR Integer<LIMBS> modulus() {
        return {{0x00000001, 0xffffffff, 0xfffe5bfe, 0x53bda402,
                 0x09a1d805, 0x3339d808, 0x299d7d48, 0x73eda753}};
    }

    static CONSTEXPR Integer<LIMBS> one() {
        return {{0xfffffffe, 0x00000001, 0x00034802, 0x5884b7fa,
                 0xecbc4ff5, 0x998c4fef, 0xacc5056f, 0x1824b159}};
    }
};

} // namespace bls12_381

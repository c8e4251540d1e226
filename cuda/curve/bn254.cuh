// The fields of BN254.
#pragma once
#include "../field/integer.cuh"

namespace bn254 {

struct Base {
    static constexpr int LIMBS = 8, BITS = 254;
    static constexpr bool LAZY = true;

    static CONSTEXPR Integer<LIMBS> modulus() {
        return {{0xd87cfd47, 0x3c208c16, 0x6871ca8d, 0x97816a91,
                 0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72}};
    }

    static CONSTEXPR Integer<LIMBS> one() {
        return {{0xc58f0d9d, 0xd35d438d, 0xf5c70b3d, 0x0a78eb28,
                 0x7879462c, 0x666ea36f, 0x9a07df2f, 0x0e0a77c1}};
    }

    static CONSTEXPR Integer<LIMBS> radix_cubed() {
        return {{0xda1530df, 0xb1cd6daf, 0xa7283db6, 0x62f210e6,
                 0x0ada0afb, 0xef7f0b0c, 0x2d592544, 0x20fd6e90}};
    }
};

struct Scalar {
    static constexpr int LIMBS = 8, BITS = 254;
    static constexpr bool LAZY = true;

    static CONSTEXPR Integer<LIMBS> modulus() {
        return {{0xf0000001, 0x43e1f593, 0x79b97091, 0x2833e848,
                 0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72}};
    }

    static CONSTEXPR Integer<LIMBS> one() {
        return {{0x4ffffffb, 0xac96341c, 0x9f60cd29, 0x36fc7695,
                 0x7879462e, 0x666ea36f, 0x9a07df2f, 0x0e0a77c1}};
    }
};

} // namespace bn254

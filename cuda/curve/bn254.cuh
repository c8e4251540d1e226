// The fields of BN254, and its endomorphism.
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

// On G1, (x, y) → (βx, −y) multiplies by a sixth root of unity ρ, and a + bρ ≡ 0 modulo r = a² + ab + b².
struct Endomorphism {
    // In Montgomery form.
    static CONSTEXPR Integer<8> beta() {
        return {{0x13e80b9c, 0x3350c88e, 0xdb5e56b9, 0x7dce557c,
                 0xb615564a, 0x6001b4b8, 0x020217e0, 0x2682e617}};
    }

    static CONSTEXPR Integer<8> a() { return {{0x7d4f1128, 0x8211bbeb, 0xeeb859fc, 0x6f4d8248}}; }
    static CONSTEXPR Integer<8> b() { return {{0x94d213e3, 0x89d32568}}; }

    // These two are times 2^352, rounded down.
    static CONSTEXPR Integer<8> a_plus_b_over_r() {
        return {{0x163b4843, 0xd5e495cc, 0x149d540f, 0x00ff6565,
                 0x5398fd03, 0xa773d2d2, 0x4ccef014, 0x00000002}};
    }

    static CONSTEXPR Integer<8> b_over_r() {
        return {{0x8fa7d32d, 0x773a6ef2, 0x6eb9c714, 0xc7e0b3d7,
                 0xd91d232e, 0x00000002, 0x00000000, 0x00000000}};
    }
};

} // namespace bn254

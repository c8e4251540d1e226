// The fields of BLS12-381, and its endomorphism.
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

// On G1, (x, y) → (βx, −y) multiplies by a sixth root of unity ρ, and a + bρ ≡ 0 modulo r = a² + ab + b².
struct Endomorphism {
    // In Montgomery form.
    static CONSTEXPR Integer<12> beta() {
        return {{0x798a64e8, 0x30f1361b, 0x7ece5a2a, 0xf3b8ddab, 0xc61577f7, 0x16a8ca3a,
                 0x74fd029b, 0xc26a2ff8, 0x60701c6e, 0x3636b766, 0x241b6160, 0x051ba4ab}};
    }

    static CONSTEXPR Integer<8> a() { return {{1}}; }
    static CONSTEXPR Integer<8> b() { return {{0xffffffff, 0x00000000, 0x0001a402, 0xac45a401}}; }

    // These two are times 2^352, rounded down.
    static CONSTEXPR Integer<8> a_plus_b_over_r() {
        return {{0xda5e4f8d, 0x268bf7a3, 0x389f49a7, 0xf6cfee30,
                 0x63f6e522, 0xe01faadd, 0x7c6becf1, 0x00000001}};
    }

    static CONSTEXPR Integer<8> b_over_r() {
        return {{0xa1a872d6, 0x27adc027, 0x034eb4b9, 0xf6cfee2e,
                 0x63f6e522, 0xe01faadd, 0x7c6becf1, 0x00000001}};
    }
};

} // namespace bls12_381

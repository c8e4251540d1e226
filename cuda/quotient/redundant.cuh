// Elements of the scalar field in a redundant form, in which the tensor cores multiply them by a constant with no
// integer multiplication and no reduction.
//
// Four neighbouring lanes share an element. Lane q holds a signed 96-bit part v_q, and the element is Σ v_q·2^(64q).
// Sums and differences go part by part. Each of the element's 48 bytes b_k has a weight u_k, so that for a constant w
//
//     element·w ≡ Σ b_k · (u_k·w mod p).
//
// That is a product of byte matrices. `mma` hands lane q the column sums for bytes 8q to 8q + 7 of the result, and
// those add up to its new part, which is below 2^78. So no lane needs another's values.
//
// A part stays within ±2^87, so its top byte is 0 or 255. With the weight −2^88/255, that byte is the sign.
#pragma once
#include "../field/factor.cuh"

// A warp's elements: lane 4g + q holds part q of elements g and g + 8.
constexpr u32 WARP_ELEMENTS = 16;

struct Part {
    u32 word[3];

    DEVICE Part operator+(const Part &other) const {
        Part sum;
        CarryChain chain;
        UNROLL for (int i = 0; i < 3; i++) sum.word[i] = chain.add(word[i], other.word[i]);
        return sum;
    }

    DEVICE Part operator-(const Part &other) const {
        Part difference;
        CarryChain chain;
        UNROLL for (int i = 0; i < 3; i++) difference.word[i] = chain.sub(word[i], other.word[i]);
        return difference;
    }

    // Σ sums[i]·2^(8i), for sums below 2^22.
    static DEVICE Part from_columns(const u32 (&sums)[8]) {
        u32 pairs[4];
        UNROLL for (int i = 0; i < 4; i++) pairs[i] = sums[2 * i] + __funnelshift_l(sums[2 * i], sums[2 * i + 1], 8);
        const u32 shifted[3] = {pairs[1] << 16, __funnelshift_l(pairs[1], pairs[3], 16), pairs[3] >> 16};
        return Part{{pairs[0], pairs[2], 0}} + Part{{shifted[0], shifted[1], shifted[2]}};
    }
};

// A lane's parts of a warp's elements.
struct Redundant {
    Part part[2];

    // From WARP_ELEMENTS consecutive elements.
    template <class P> static DEVICE Redundant load(const Fp<P> *elements) {
        Redundant loaded;
        UNROLL for (int half = 0; half < 2; half++) {
            const Integer<2> limbs = reinterpret_cast<const Integer<2> *>(elements)[WARP * half + lane_index()];
            loaded.part[half] = {{limbs[0], limbs[1], 0}};
        }
        return loaded;
    }

    DEVICE Redundant operator+(const Redundant &other) const { return {{part[0] + other.part[0], part[1] + other.part[1]}}; }
    DEVICE Redundant operator-(const Redundant &other) const { return {{part[0] - other.part[0], part[1] - other.part[1]}}; }
};

// A warp's elements in shared memory, where one lane can read all four parts of one.
struct SharedRedundant {
    // Word q of vec[i][e] is word i of element e's part q.
    Vec4 vec[3][WARP_ELEMENTS];

    DEVICE u32 &own_word(int half, int i) { return vec[i][8 * half + lane_index() / 4].word[lane_index() % 4]; }

    DEVICE void set(const Redundant &elements) {
        UNROLL for (int i = 0; i < 6; i++) own_word(i / 3, i % 3) = elements.part[i / 3].word[i % 3];
    }

    DEVICE Redundant get() {
        Redundant elements;
        UNROLL for (int i = 0; i < 6; i++) elements.part[i / 3].word[i % 3] = own_word(i / 3, i % 3);
        return elements;
    }

    // One element in the usual form, by a Barrett reduction. Its parts must be within ±2^83.
    template <class P> DEVICE Fp<P> reduced(u32 element) const {
        static_assert(P::LIMBS == 8 && P::BITS >= 254, "the bounds below need a modulus above 2^253");
        const Vec4 low = vec[0][element], middle = vec[1][element], high = vec[2][element];
        // The value, in nine limbs of two's complement. A part's third word overlaps the next part.
        ProductRows<8> rows;
        u32 *value = rows.part[0];
        value[0] = low.word[0], value[1] = middle.word[0];
        CarryChain chain;
        int sign = 0;
        UNROLL for (int q = 1; q <= 4; q++) {
            const int overlap = int(high.word[q - 1]) + sign;
            sign = overlap >> 31;
            value[2 * q] = chain.add(q < 4 ? low.word[q] : 0, overlap);
            if (q < 4) value[2 * q + 1] = chain.add(middle.word[q], sign);
        }
        // `top` is within ±2^28, so top·RECIPROCAL/2^32 is within 1/8 of value/p. Less 1/8 and rounded down, it leaves
        // a remainder below 1.25p.
        constexpr int RECIPROCAL = (1ull << 56) / P::modulus()[7];
        const int top = __funnelshift_r(value[7], value[8], 24);
        const int quotient = multiply_add(top, RECIPROCAL, -(1 << 29)) >> 32;
        // Modulo 2^256, value − quotient·p = value − 2^23·p + (2^23 − quotient)·p, whose last factor is positive.
        constexpr Integer<8> offset = Fp<P>::shifted_modulus(23);
        // p is odd, so the lowest limb is not 0, and the negation carries no further.
        UNROLL for (int i = 0; i < 8; i++) rows.part[1][i] = ~offset[i] + (i == 0);
        rows.add_row(CarryChain(), 0, P::modulus(), (1 << 23) - quotient);
        return Fp<P>::from_below_2p(rows.template limbs<8>(0));
    }
};

// A constant w as the bytes of u_k·w mod p for each weight u_k, in the order in which lanes load `mma` fragments.
struct ConstantMatrix {
    static constexpr u32 WEIGHTS = 48;
    Vec4 vec[3][WARP];

    // The word that has byte `byte` of the four products for the weights of word `word` of part q.
    DEVICE u32 &at(u32 q, u32 word, u32 byte) {
        const u32 tile = byte % 8 / 2, lane = 4 * (byte / 8 * 2 + byte % 2) + q, index = word < 2 ? 2 * tile + word : 8 + tile;
        return vec[index / 4][lane].word[index % 4];
    }

    // Fills in the products for one word of one part, given its four weights as plain integers.
    template <class P> DEVICE void fill(u32 q, u32 word, const Fp<P> *weights, const FixedFactor<P> &constant) {
        Integer<8> products[4];
        UNROLL for (int k = 0; k < 4; k++) products[k] = constant.times(weights[k]).canonical().value;
        UNROLL for (u32 byte = 0; byte < 32; byte++) {
            u32 bytes = 0;
            UNROLL for (int k = 0; k < 4; k++) bytes |= (products[k][byte / 4] >> 8 * (byte % 4) & 0xff) << 8 * k;
            at(q, word, byte) = bytes;
        }
    }
};

// Multiplies by a constant. All lanes of a warp must use it together.
class ConstantMultiplier {
#ifndef EMULATED
    Vec4 fragments[3];

    DEVICE void column_sums(const Redundant &a, u32 (&sums)[2][8]) const {
        const u32 *first = a.part[0].word, *second = a.part[1].word;
        UNROLL for (int tile = 0; tile < 4; tile++) {
            u32 *upper = sums[0] + 2 * tile, *lower = sums[1] + 2 * tile;
            const u32 *b = fragments[tile / 2].word + tile % 2 * 2;
            asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {0, 0, 0, 0};"
                : "=r"(upper[0]), "=r"(upper[1]), "=r"(lower[0]), "=r"(lower[1])
                : "r"(first[0]), "r"(second[0]), "r"(first[1]), "r"(second[1]), "r"(b[0]), "r"(b[1]));
            asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
                : "r"(first[2]), "r"(second[2]), "r"(fragments[2].word[tile]));
        }
    }

public:
    DEVICE ConstantMultiplier(const ConstantMatrix &matrix) {
        UNROLL for (int i = 0; i < 3; i++) fragments[i] = matrix.vec[i][lane_index()];
    }
#else
    ConstantMatrix &matrix;

    void column_sums(const Redundant &a, u32 (&sums)[2][8]) const {
        const u32 q = lane_index() % 4;
        u32 rows[2][12], column[12];
        for (int i = 0; i < 6; i++) {
            const u32 *of_group = warp_exchange(a.part[i / 3].word[i % 3]) + lane_index() - q;
            for (int from = 0; from < 4; from++) rows[i / 3][3 * from + i % 3] = of_group[from];
        }
        for (int byte = 0; byte < 8; byte++) {
            for (int i = 0; i < 12; i++) column[i] = matrix.at(i / 3, i % 3, 8 * q + byte);
            for (int half = 0; half < 2; half++) sums[half][byte] = dot_bytes<48>(rows[half], column);
        }
    }

public:
    ConstantMultiplier(const ConstantMatrix &matrix) : matrix(const_cast<ConstantMatrix &>(matrix)) {}
#endif

    DEVICE Redundant times(const Redundant &a) const {
        u32 sums[2][8];
        column_sums(a, sums);
        return {{Part::from_columns(sums[0]), Part::from_columns(sums[1])}};
    }
};

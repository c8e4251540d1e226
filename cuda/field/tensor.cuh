// Field products whose Montgomery reductions run on the tensor cores, a whole warp at a time.
//
// Half of the multiplications in a field product are by the modulus, which is a constant. Let t have
// the bytes t_k in its low N − 1 limbs, and the rest be t_high. With D = 2^(32(N − 1)),
//
//     t/D ≡ t_high + Σ t_k · (2^(8k)/D mod p).
//
// For 32 lanes that sum is one product of byte matrices. It is only 14 bits longer than p, so one
// ordinary Montgomery step finishes the division by R. That leaves N multiplications in place of N².
#pragma once
#include "byte_matrix.cuh"
#include "product.cuh"

// The constant matrix. Column k holds the bytes of 2^(8k)/D mod p. Its rows are so ordered that each
// lane receives N consecutive bytes of the sum: row 8j + 2q + e is byte Nq + 2j + e.
// With 8 limbs it is two bytes further on, cyclically, which suits `add_by_pairs`.
template <class P> struct ReductionMatrix {
    static constexpr int N = P::LIMBS;
    ByteRow row[4 * N];

    CONSTEXPR ReductionMatrix() : row{} {
        Integer<N> power{{1}};
        for (int k = 4 * (N - 1) - 1; k >= 0; k--) {
            power = divided_by_256(power);
            for (int byte = 0; byte < 4 * N; byte++) {
                int from = (byte + (N == 8 ? 2 : 0)) % (4 * N);
                u32 value = power[from / 4] >> 8 * (from % 4) & 0xff;
                int index = byte % N / 2 * 8 + byte / N * 2 + byte % 2;
                row[index].vec[k / 16].word[k / 4 % 4] |= value << 8 * (k % 4);
            }
        }
    }

private:
    static CONSTEXPR Integer<N> divided_by_256(Integer<N> a) {
        const Integer<N> p = P::modulus();
        u64 multiple = a[0] * Fp<P>::montgomery_factor() & 0xff, sum = a[0] + multiple * p[0];
        for (int i = 0; i < N; i++) {
            u64 next = (sum >> 32) + (i + 1 < N ? a[i + 1] + multiple * p[i + 1] : 0);
            a[i] = u32(sum) >> 8 | u32(next) << 24;
            sum = next;
        }
        return a;
    }
};

template <class P> __device__ const ReductionMatrix<P> REDUCTION_MATRIX{};

// All lanes of a warp must reduce together, in a block whose threads made their reducers together.
// BY_HALVES is as for `ByteProduct::multiply`.
template <class P, bool BY_HALVES> struct TensorReducer {
    using Params = P;
    static constexpr int N = P::LIMBS;
    using Scratch = typename ByteProduct<N>::Scratch;
    ByteProduct<N> byte_product;

    DEVICE TensorReducer(Scratch &scratch) : byte_product(REDUCTION_MATRIX<P>.row, scratch) {}

    DEVICE Fp<P> multiply(const Fp<P> &a, const Fp<P> &b) const { return reduce(wide_product(a.value, b.value)); }

    DEVICE Fp<P> reduce(const typename Fp<P>::Wide &t) const {
        constexpr u32 factor = Fp<P>::montgomery_factor();
        ProductRows<N> rows;
        UNROLL for (int i = 0; i <= N; i++) rows.part[0][i] = t[N - 1 + i];
        if constexpr (N == 8) add_by_pairs(t, rows);
        else add_by_quarters(t, rows);
        const u32 multiple = rows.part[0][0] * factor;
        UNROLL for (int first = 0; first < 2; first++) rows.add_alternate(CarryChain(), 0, P::modulus(), multiple, first);
        return Fp<P>::from_below_2p(rows.template limbs<N>(1));
    }

private:
    using Sums = u32[N / 2][2];

    // Two sums of bytes as one, below 2^30. A plain shift would become a multiply-add, on the busiest pipe.
    static DEVICE u32 combine_pair(const u32 (&pair)[2]) { return pair[0] + __funnelshift_l(pair[0], pair[1], 8); }

    // Adds Σ t_k · (2^(8k)/D mod p). A lane carries its sums into a quarter of the limbs, and an overflow.
    DEVICE void add_by_quarters(const typename Fp<P>::Wide &t, ProductRows<N> &rows) const {
        constexpr int PART = N / 4;
        const auto carry = [](const Sums &sum) {
            Vec4 part{};
            u32 below = 0;
            CarryChain chain;
            UNROLL for (int i = 0; i < PART; i++) {
                u32 low = combine_pair(sum[2 * i]), high = combine_pair(sum[2 * i + 1]);
                part.word[i] = chain.add(low, __funnelshift_l(below, high, 16));
                below = high;
            }
            part.word[PART] = chain.add(below >> 16, 0);
            return part;
        };
        Vec4 parts[4];
        byte_product.template multiply<BY_HALVES>(t.limb, carry, parts);
        CarryChain chain;
        UNROLL for (int i = 0; i <= N; i++)
            rows.part[0][i] = chain.add(rows.part[0][i], i < N ? parts[i / PART].word[i % PART] : 0);
        UNROLL for (int q = 0; q < 4; q++) rows.part[1][PART * (q + 1)] = parts[q].word[PART];
    }

    // `add_by_quarters` for 8 limbs, where a lane's four combined sums fit a vector uncarried. The two that start at a limb
    // arrive as a pair of the odd accumulator, and a multiply-add takes each of the others. Lane 3 has limb 0
    // in the place of limb 8.
    DEVICE void add_by_pairs(const typename Fp<P>::Wide &t, ProductRows<N> &rows) const {
        const auto pack = [](const Sums &sum) {
            return Vec4{{combine_pair(sum[1]), combine_pair(sum[3]), combine_pair(sum[0]), combine_pair(sum[2])}};
        };
        Vec4 parts[4];
        byte_product.template multiply<BY_HALVES>(t.limb, pack, parts);
        u32 *even = rows.part[0], *odd = rows.part[1];
        UNROLL for (int i = 0; i < 7; i++) odd[i + 1] = parts[i / 2].word[i % 2];
        CarryChain lowest, chain;
        even[0] = lowest.add(even[0], parts[3].word[1]);
        UNROLL for (int q = 0; q < 4; q++)
            (q == 0 ? lowest : CarryChain()).mad(odd[2 * q + 1], odd[2 * q + 2], parts[q].word[3], 1 << 16);
        UNROLL for (int q = 0; q < 4; q++) chain.mad(even[2 * q], even[2 * q + 1], parts[q].word[2], 1 << 16);
        even[8] = chain.add(even[8], 0);
    }
};

// Made from its warp's `Scratch`.
template <class P, bool BY_HALVES = false> using WarpMath = Products<TensorReducer<P, BY_HALVES>>;

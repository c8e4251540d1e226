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
#include "product.cuh"

// A row of either matrix: 48 bytes, a stride at which shared memory has no bank conflicts.
struct ByteRow {
    Quad quad[3];
};

// The constant matrix. Column k holds the bytes of 2^(8k)/D mod p. Its rows are so ordered that each
// lane receives N consecutive bytes of the sum: row 8j + 2q + e is byte Nq + 2j + e.
template <class P> struct FoldMatrix {
    static constexpr int N = P::LIMBS;
    ByteRow row[4 * N];

    CONSTEXPR FoldMatrix() : row{} {
        Integer<N> power{{1}};
        for (int k = 4 * (N - 1) - 1; k >= 0; k--) {
            power = over_256(power);
            for (int byte = 0; byte < 4 * N; byte++) {
                u32 value = power[byte / 4] >> 8 * (byte % 4) & 0xff;
                int index = byte % N / 2 * 8 + byte / N * 2 + byte % 2;
                row[index].quad[k / 16].word[k / 4 % 4] |= value << 8 * (k % 4);
            }
        }
    }

private:
    static CONSTEXPR Integer<N> over_256(Integer<N> a) {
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

template <class P> __device__ const FoldMatrix<P> FOLD_MATRIX{};

// A lane's share of the product of 32 rows with the constant matrix, as the tensor cores deal it out:
// sum[i][j][e] is row 8i + lane/4 times the matrix's row 8j + 2(lane%4) + e.
template <int N> struct ByteSums {
    u32 sum[4][N / 2][2];
};

#ifndef EMULATED
// Four tiles of 8 rows by 16 bytes. Each lane names one row, and gets one word of each tile.
DEVICE Quad load_tiles(const Quad *row) {
    Quad tiles;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tiles.word[0]), "=r"(tiles.word[1]), "=r"(tiles.word[2]), "=r"(tiles.word[3])
                 : "r"(u32(__cvta_generic_to_shared(row))) : "memory");
    return tiles;
}

template <int N> DEVICE ByteSums<N> multiply_bytes(const ByteRow *rows, const ByteRow *matrix) {
    static_assert(N == 8 || N == 12, "a row is 32 bytes, or 32 and 16");
    const u32 lane = lane_index();
    Quad head[2], tail;
    UNROLL for (int half = 0; half < 2; half++) head[half] = load_tiles(&rows[16 * half + lane % 16].quad[lane / 16]);
    if (N == 12) tail = load_tiles(&rows[lane].quad[2]);
    ByteSums<N> out;
    UNROLL for (int j = 0; j < N / 2; j++) {
        const Quad b = load_tiles(&matrix[8 * j + lane % 8].quad[lesser(lane / 8, 2u)]);
        UNROLL for (int half = 0; half < 2; half++) {
            u32 *upper = out.sum[2 * half][j], *lower = out.sum[2 * half + 1][j];
            const u32 *a = head[half].word;
            asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 "
                         "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {0, 0, 0, 0};"
                         : "=r"(upper[0]), "=r"(upper[1]), "=r"(lower[0]), "=r"(lower[1])
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b.word[0]), "r"(b.word[1]));
            if (N == 12)
                asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 "
                             "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                             : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
                             : "r"(tail.word[2 * half]), "r"(tail.word[2 * half + 1]), "r"(b.word[2]));
        }
    }
    return out;
}
#else
template <int N> DEVICE ByteSums<N> multiply_bytes(const ByteRow *rows, const ByteRow *matrix) {
    const u32 lane = lane_index();
    ByteSums<N> out;
    for (int i = 0; i < 4; i++)
        for (int n = 0; n < N; n++)
            out.sum[i][n / 2][n % 2] =
                dot_bytes<4 * N>(&rows[8 * i + lane / 4], &matrix[n / 2 * 8 + lane % 4 * 2 + n % 2]);
    return out;
}
#endif

// All lanes of a warp must call `reduce` together, in a block of THREADS threads that has called `start`.
template <class P, int THREADS> struct TensorReducer {
    using Params = P;
    static constexpr int N = P::LIMBS;

    static DEVICE void start() {
        for (u32 i = threadIdx.x; i < 4 * N; i += THREADS) shared().matrix[i] = FOLD_MATRIX<P>.row[i];
        __syncthreads();
    }

    DEVICE Fp<P> reduce(const typename Fp<P>::Wide &t) const {
        const u32 lane = lane_index();
        Exchange &exchange = shared().exchange[threadIdx.x / WARP];
        UNROLL for (int i = 0; i < PART; i++)
            exchange.rows[lane].quad[i] = {{t[4 * i], t[4 * i + 1], t[4 * i + 2], t[4 * i + 3]}};
        __syncwarp();
        const ByteSums<N> sums = multiply_bytes<N>(exchange.rows, shared().matrix);
        UNROLL for (int i = 0; i < 4; i++) exchange.parts[lane % 4][8 * i + lane / 4] = carry_bytes(sums.sum[i]);
        __syncwarp();
        Quad parts[4];
        UNROLL for (int q = 0; q < 4; q++) parts[q] = exchange.parts[q][lane];
        return finish(t, parts);
    }

private:
    // The limbs in a quarter of the sum.
    static constexpr int PART = N / 4;

    struct Exchange {
        ByteRow rows[WARP];
        // The two spare columns put the four quarters of a sum in different banks.
        Quad parts[4][WARP + 2];
    };

    struct Shared {
        ByteRow matrix[4 * N];
        Exchange exchange[THREADS / WARP];
    };

    static DEVICE Shared &shared() {
        __shared__ Shared memory;
        return memory;
    }

    // Turns N sums of weight 1, 2^8, 2^16, … into PART limbs and an overflow. Each is below 2^22.
    static DEVICE Quad carry_bytes(const u32 (&sum)[N / 2][2]) {
        Quad part{};
        u32 below = 0;
        Chain chain;
        UNROLL for (int i = 0; i < PART; i++) {
            u32 low = join(sum[2 * i]), high = join(sum[2 * i + 1]);
            part.word[i] = chain.add(low, __funnelshift_l(below, high, 16));
            below = high;
        }
        part.word[PART] = chain.add(below >> 16, 0);
        return part;
    }

    // A plain shift would become a multiply-add, on the pipe that is already the busiest.
    static DEVICE u32 join(const u32 (&pair)[2]) {
        return pair[0] + __funnelshift_l(pair[0], pair[1], 8);
    }

    // Adds the quarters to t_high, and divides by 2^32.
    static DEVICE Fp<P> finish(const typename Fp<P>::Wide &t, const Quad (&parts)[4]) {
        constexpr u32 factor = Fp<P>::montgomery_factor();
        Rows<N> rows;
        Chain chain;
        UNROLL for (int i = 0; i < N; i++) rows.part[0][i] = chain.add(t[N - 1 + i], parts[i / PART].word[i % PART]);
        rows.part[0][N] = chain.add(t[2 * N - 1], 0);
        UNROLL for (int q = 0; q < 4; q++) rows.part[1][PART * (q + 1)] = parts[q].word[PART];
        rows.add(0, P::modulus(), rows.part[0][0] * factor);
        return Fp<P>::from_loose(rows.template limbs<N>(1));
    }
};

template <class P, int THREADS> using WarpMath = Products<TensorReducer<P, THREADS>>;

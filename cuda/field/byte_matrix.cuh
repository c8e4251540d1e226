// The tensor cores' product of a row of bytes from each lane with a constant matrix of bytes.
#pragma once
#include "../platform.cuh"

// Up to 48 bytes.
struct ByteRow {
    Vec4 vec[3];
};

// A lane's share of the product, in the layout of `mma`'s output fragments: sum[i][j][e] is the row of lane
// 8i + lane/4 times the matrix's row 8j + 2(lane%4) + e.
template <int N> struct ByteSums {
    u32 sum[4][N / 2][2];
};

// Multiplies rows of N words, and returns each row's sums to its own lane, through shared memory.
// All lanes of a warp must use it together.
template <int N> class ByteProduct {
    static_assert(N == 8 || N == 12, "a row is 32 bytes, or 32 and 16");
    // A warp's shared memory has the first two vectors of 16 rows, those of the others, and any third ones.
    // Then come four lines for exchanging results, each padded by two vectors against bank conflicts.
    static constexpr int THIRD_VECTORS = 64, EXCHANGE = N == 8 ? 64 : 112, LINE = WARP + 2;

    static CONSTEXPR int row_start(int lane) { return lane / 16 * 32 + lane % 16; }
    static CONSTEXPR int vec_offset(int vec) { return vec < 2 ? 16 * vec : THIRD_VECTORS; }

    SharedPointer own_row, lane_base, exchange;
#ifndef EMULATED
    // A lane's `mma` fragments of the matrix: in registers if it is small.
    u32 fragment[N == 8 ? N : 1];
    SharedPointer fragments;
#else
    const ByteRow *matrix;
#endif

public:
    // What each warp needs in shared memory.
    struct Scratch {
        Vec4 vec[EXCHANGE + 4 * LINE];
    };

    // All threads of the block must make theirs together. The matrix has 4N rows.
    DEVICE ByteProduct(const ByteRow *matrix, Scratch &scratch) {
        const u32 lane = lane_index();
        own_row = SharedPointer::from(&scratch.vec[row_start(lane)]);
        lane_base = SharedPointer::from(&scratch.vec[lane]);
        exchange = SharedPointer::from(&scratch.vec[EXCHANGE + lane % 4 * LINE + lane / 4]);
#ifndef EMULATED
        const auto fragment_word = [&](u32 j, u32 vec) { return matrix[8 * j + lane / 4].vec[vec].word[lane % 4]; };
        if constexpr (N == 8) {
            UNROLL for (int i = 0; i < N; i++) fragment[i] = fragment_word(i / 2, i % 2);
        } else {
            __shared__ Vec4 all[N / 2][WARP];
            for (u32 j = threadIdx.x / WARP; j < N / 2; j += blockDim.x / WARP)
                all[j][lane] = {{fragment_word(j, 0), fragment_word(j, 1), fragment_word(j, 2)}};
            __syncthreads();
            fragments = SharedPointer::from(&all[0][lane]);
        }
#else
        this->matrix = matrix;
#endif
    }

    // `pack` makes a vector of the N sums that a lane gets of a row. parts[q] is that of lanes with lane%4 = q.
    // The rows are two `mma` tiles of 16. BY_HALVES finishes one before the other, with half the sums in registers.
    template <bool BY_HALVES, class Pack> DEVICE void multiply(const u32 *row, Pack pack, Vec4 (&parts)[4]) const {
        UNROLL for (int i = 0; i < N / 4; i++)
            own_row.set(vec_offset(i), {{row[4 * i], row[4 * i + 1], row[4 * i + 2], row[4 * i + 3]}});
        __syncwarp();
        constexpr int AT_ONCE = BY_HALVES ? 1 : 2;
        UNROLL for (int half = 0; half < 2; half += AT_ONCE) {
            const ByteSums<N> sums = multiply_rows(half, half + AT_ONCE);
            UNROLL for (int i = 2 * half; i < 2 * (half + AT_ONCE); i++) exchange.set(8 * i, pack(sums.sum[i]));
            __syncwarp();
        }
        UNROLL for (int q = 0; q < 4; q++) parts[q] = lane_base.get(EXCHANGE + q * LINE);
    }

private:
#ifndef EMULATED
    // Four tiles of 8 vectors, by `ldmatrix`. Each lane names one vector, and gets one word of each tile.
    static DEVICE Vec4 load_tiles(SharedPointer vectors, int index) {
        Vec4 tiles;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(tiles.word[0]), "=r"(tiles.word[1]), "=r"(tiles.word[2]), "=r"(tiles.word[3])
                     : "r"(vectors.address + 16 * index) : "memory");
        return tiles;
    }

    DEVICE ByteSums<N> multiply_rows(int first_half, int end_half) const {
        Vec4 head[2], tail;
        UNROLL for (int half = first_half; half < end_half; half++) head[half] = load_tiles(lane_base, 32 * half);
        if (N == 12) tail = load_tiles(own_row, THIRD_VECTORS);
        ByteSums<N> out;
        UNROLL for (int j = 0; j < N / 2; j++) {
            Vec4 b;
            if constexpr (N == 8) b = {{fragment[2 * j], fragment[2 * j + 1]}};
            else b = fragments.get(WARP * j);
            UNROLL for (int half = first_half; half < end_half; half++) {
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
    ByteSums<N> multiply_rows(int first_half, int end_half) const {
        const int lane = lane_index();
        ByteSums<N> out;
        for (int i = 2 * first_half; i < 2 * end_half; i++) {
            ByteRow row;
            for (int vec = 0; vec < N / 4; vec++)
                row.vec[vec] = lane_base.get(row_start(8 * i + lane / 4) + vec_offset(vec) - lane);
            for (int n = 0; n < N; n++)
                out.sum[i][n / 2][n % 2] = dot_bytes<4 * N>(&row, &matrix[n / 2 * 8 + lane % 4 * 2 + n % 2]);
        }
        return out;
    }
#endif
};

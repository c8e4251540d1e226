// The first stages of the transform in ntt.cuh, on the tensor cores.
//
// In those stages many butterflies share a twiddle, which repays keeping the twiddle as a matrix of 1.5 KiB.
// A pass does six stages on a tile of 64 rows of WARP_ELEMENTS adjacent columns, in two rounds of radix 8. In a round
// each warp has eight rows in its registers. Values stay in redundant form until the pass ends.
#pragma once
#include "ntt.cuh"
#include "redundant.cuh"

constexpr u32 ROUND_STAGES = 3, ROUND_ROWS = 1 << ROUND_STAGES, TENSOR_NTT_THREADS = ROUND_ROWS * WARP;

template <class P> struct TensorNttArgs {
    // As in `NttArgs`.
    Fp<P> *data;
    // Matrix k + 1 is twiddle k, except that twiddle 0 is there as −1 for the inverse transform, and as 1 in matrix 0.
    const ConstantMatrix *matrices;
    u32 log_domain;
    // The pass covers six stages from `first_stage` on, and leaves out the first `skipped` of them, at most three.
    u32 first_stage, skipped;
    u32 on_coset;
    // As in `NttArgs`.
    const Fp<P> *source;
    Weights<P> weights;
};

// Three stages on the eight rows of one block of the first of them, whose twiddle is number `first_twiddle`.
template <bool INVERSE>
DEVICE void ntt_round(Redundant (&rows)[ROUND_ROWS], const ConstantMatrix *matrices, u32 first_twiddle, u32 skipped) {
    UNROLL for (u32 step = 0; step < ROUND_STAGES; step++) {
        const u32 stage = INVERSE ? ROUND_STAGES - 1 - step : step, gap = ROUND_ROWS / 2 >> stage;
        if (stage < skipped) continue;
        UNROLL for (u32 block = 0; block < 1u << stage; block++) {
            const u32 k = (first_twiddle << stage) + block;
            const ConstantMultiplier twiddle(matrices[INVERSE ? mirrored(k) + 1 : k + (k != 0)]);
            UNROLL for (u32 i = 2 * gap * block; i < 2 * gap * block + gap; i++) {
                const Redundant low = rows[i], high = INVERSE ? rows[i + gap] : twiddle.times(rows[i + gap]);
                rows[i] = low + high;
                rows[i + gap] = INVERSE ? twiddle.times(high - low) : low - high;
            }
        }
    }
}

// One block for each tile. A product is below 2^78 in each part, and at most five sums double it, so parts stay
// within the ±2^83 that the reduction allows.
template <bool INVERSE, class P> DEVICE void tensor_ntt_pass(const TensorNttArgs<P> &args) {
    __shared__ SharedRedundant tile[ROUND_ROWS * ROUND_ROWS];
    const u32 stride_bits = args.log_domain - args.first_stage - 2 * ROUND_STAGES, warp = threadIdx.x / WARP;
    const u64 first_column = u64(blockIdx.x) * WARP_ELEMENTS;
    const u32 group = first_column >> stride_bits, block = group & ((1u << args.first_stage) - 1);
    const u64 start = (u64(group) << (stride_bits + 2 * ROUND_STAGES)) + (first_column & ((1u << stride_bits) - 1));
    const u32 first_twiddle = (args.on_coset << args.first_stage) + block;

    // The earlier three stages pair rows that are a multiple of 8 apart, and the later three rows within a run of 8.
    Redundant rows[ROUND_ROWS];
    const auto row = [&](bool earlier, u32 i) { return earlier ? warp + ROUND_ROWS * i : ROUND_ROWS * warp + i; };
    const auto round = [&](bool earlier) {
        if (earlier) ntt_round<INVERSE>(rows, args.matrices, first_twiddle, args.skipped);
        else ntt_round<INVERSE>(rows, args.matrices, ROUND_ROWS * first_twiddle + warp, 0);
        UNROLL for (u32 i = 0; i < ROUND_ROWS; i++) tile[row(earlier, i)].set(rows[i]);
    };
    UNROLL for (u32 i = 0; i < ROUND_ROWS; i++) rows[i] = Redundant::load(args.source + start + (row(!INVERSE, i) << stride_bits));
    round(!INVERSE);
    __syncthreads();
    UNROLL for (u32 i = 0; i < ROUND_ROWS; i++) rows[i] = tile[row(INVERSE, i)].get();
    round(INVERSE);
    __syncwarp();

    // Each lane finishes one column of every second row.
    constexpr u32 OUTPUTS = ROUND_ROWS * WARP_ELEMENTS / WARP;
    const u32 column = lane_index() % WARP_ELEMENTS;
    const auto own_row = [&](u32 i) { return row(INVERSE, 2 * i + lane_index() / WARP_ELEMENTS); };
    const auto index = [&](u32 i) { return start + (own_row(i) << stride_bits) + column; };
    const auto value = [&](u32 i) { return tile[own_row(i)].template reduced<P>(column); };
    if (INVERSE && args.weights.factors) {
        typename Weights<P>::Loaded loaded[OUTPUTS];
        UNROLL for (u32 i = 0; i < OUTPUTS; i++) loaded[i] = args.weights.load(index(i));
        UNROLL for (u32 i = 0; i < OUTPUTS; i++) args.weights.store(args.data, index(i), value(i), loaded[i]);
    } else {
        UNROLL for (u32 i = 0; i < OUTPUTS; i++) args.data[index(i)] = value(i);
    }
}

template <class P> struct MatrixArgs {
    ConstantMatrix *matrices;
    const FixedFactor<P> *twiddles;
    // The weight of each byte of a redundant element, part by part, as a plain integer.
    const Fp<P> *weights;
    u32 count;
};

// One thread for each four weights of each matrix.
template <class P> DEVICE void make_twiddle_matrices(const MatrixArgs<P> &args) {
    constexpr u32 WORDS = ConstantMatrix::WEIGHTS / 4;
    const u32 k = thread_index() / WORDS, word = thread_index() % WORDS;
    if (k >= args.count) return;
    const FixedFactor<P> constant = k == 1 ? FixedFactor<P>::of(-Fp<P>::one()) : args.twiddles[k - (k != 0)];
    args.matrices[k].fill(word / 3, word % 3, args.weights + 4 * word, constant);
}

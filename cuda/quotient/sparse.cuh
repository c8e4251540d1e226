// The sparse products a = Aw and b = Bw, as plain integers: in bit-reversed order, or for a prepared key in natural order.
#pragma once
#include "../field/lane.cuh"
#include "../witness.cuh"

// A row with more terms than this gets a warp of its own.
constexpr u32 SHORT_ROW = 16;

// A block of a matrix's rows. Its arrays start at `first_row` and `first_term`.
template <class P> struct SparseArgs {
    const u64 *row_offsets;
    const u32 *wires, *coefficients;
    // The dictionary as plain integers, and in Montgomery form.
    const Fp<P> *plain, *montgomery;
    const u32 *long_rows;
    Witness witness;
    Fp<P> *out;
    u64 first_term;
    // It writes `outputs` values, of which those past its `rows` are 0.
    u32 first_row, rows, outputs, long_row_count, log_domain;
    u32 reversed;
    // The terms of lower wires are left out.
    u32 first_wire;
};

// The sum of the terms first, first + step, … below `end`.
template <class P> DEVICE Fp<P> sum_terms(const SparseArgs<P> &args, u64 first, u64 end, u32 step) {
    Fp<P> sum = Fp<P>::zero();
    for (u64 term = first; term < end; term += step) {
        const u32 wire = args.wires[term], coefficient = args.coefficients[term];
        if (wire < args.first_wire) continue;
        if (args.witness.is_one(wire)) sum = sum + args.plain[coefficient];
        else if (args.witness.wide.contains(wire))
            sum = sum + args.montgomery[coefficient] * Fp<P>{args.witness.values[args.witness.wide.rank(wire)]};
    }
    return sum;
}

// One warp for each long row, and then one thread for each output.
template <class P> DEVICE void sparse_product(const SparseArgs<P> &args) {
    const u32 warp = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP, lane = lane_index();
    const bool shared = warp < args.long_row_count;
    u32 row = shared ? args.long_rows[warp] : (warp - args.long_row_count) * WARP + lane;
    if (!shared && args.reversed && args.outputs >> args.log_domain) row = index_for_reversal(row, args.log_domain);
    if (row >= args.outputs) return;
    const u64 first = args.row_offsets[min_of(row, args.rows)] - args.first_term;
    const u64 end = args.row_offsets[min_of(row + 1, args.rows)] - args.first_term;
    if (!shared && end - first > SHORT_ROW) return;
    Fp<P> sum = sum_terms(args, first + (shared ? lane : 0), end, shared ? WARP : 1);
    if (shared) {
        NO_UNROLL for (u32 step = WARP / 2; step > 0; step /= 2) sum = sum + shuffle(sum, lane + step);
    }
    row += args.first_row;
    if (!shared || lane == 0) args.out[args.reversed ? reverse_bits(row, args.log_domain) : row] = sum;
}

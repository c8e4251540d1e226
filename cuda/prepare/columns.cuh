// Adds Σⱼ M[j][w]·P[j] to the point of each wire w, for one block of a matrix's terms at a time.
//
// Each term is multiplied alone. The products of one wire are then summed up a binary tree over the terms, sorted by
// wire, so a column of any length is spread over the device.
#pragma once
#include "vector.cuh"

struct TermJobsArgs {
    Batch batch;
    Order order;
    // Of each term of the block.
    const u32 *rows, *coefficients;
    const Integer<8> *dictionary;
};

// Product i is that of the block's term i.
DEVICE void term_jobs(const TermJobsArgs &args) {
    args.batch.fill([&](u32 i) { return Job{args.dictionary[args.coefficients[i]], args.order.position(args.rows[i]), i}; });
}

struct alignas(8) SortedTerm {
    u32 product, wire;
};

template <class F> struct ColumnArgs {
    const SortedTerm *terms;
    Jacobian<F> *products;
    // One for each wire.
    Jacobian<F> *sums;
    u32 count;
    // For `merge_terms`: the halves of a node have 2^level terms.
    u32 level;
};

// Where a wire's terms cross the middle of a node, adds the sum of those on the right to the first of those on the left.
// One thread for each node.
template <class F> DEVICE void merge_terms(const ColumnArgs<F> &args) {
    const u64 middle = (2 * u64(thread_index()) + 1) << args.level;
    if (middle >= args.count) return;
    const SortedTerm right = args.terms[middle];
    if (args.terms[middle - 1].wire != right.wire) return;
    u32 first = middle - 1;
    NO_UNROLL for (u32 step = (1u << args.level) / 2; step > 0; step /= 2)
        if (args.terms[first - step].wire == right.wire) first -= step;
    add_in_memory(args.products + args.terms[first].product, args.products + right.product);
}

// Adds each wire's first product to its point. One thread for each term.
template <class F> DEVICE void add_columns(const ColumnArgs<F> &args) {
    const u32 i = thread_index();
    if (i < args.count && (i == 0 || args.terms[i - 1].wire != args.terms[i].wire))
        add_in_memory(args.sums + args.terms[i].wire, args.products + args.terms[i].product);
}

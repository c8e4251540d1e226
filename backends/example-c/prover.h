// The arithmetic that plugin.c puts together. A function that returns false has run out of memory.

#ifndef PROVER_H
#define PROVER_H

#include <blst.h>
#include <proofrack.h>
#include <stdbool.h>

// Writes one scalar for each point of H. `values` holds every wire's, and `out` has room for the domain.
bool quotient(const ProofrackKey *key, const blst_scalar *values, blst_scalar *out);

// The points of a query, in the encoding that the ABI and blst share.
typedef struct {
    uint64_t *limbs;
    uint64_t count;
    // Point k takes the scalar of the k-th set bit, or with no bitmap scalar k.
    const uint64_t *bitmap;
} Query;

// Each adds the sum of scalars times points to `total`.
bool add_sum_g1(blst_p1 *total, const Query *query, const blst_scalar *scalars);
bool add_sum_g2(blst_p2 *total, const Query *query, const blst_scalar *scalars);

static inline bool has_bit(const uint64_t *bitmap, uint64_t index) {
    return bitmap[index / 64] >> (index % 64) & 1;
}

#endif

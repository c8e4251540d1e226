// Sums of points, by blst's Pippenger.

#include "prover.h"

#include <stdlib.h>
#include <string.h>

enum { SCALAR_BITS = 255 };

// The terms that add something. blst takes them as two lists of pointers.
typedef struct {
    const void **points;
    const byte **scalars;
    size_t count;
    limb_t *scratch;
} Terms;

static bool is_zero(const void *bytes, size_t size) {
    static const blst_p2_affine zeros;
    return memcmp(bytes, &zeros, size) == 0;
}

// Infinity must be left out: for a few points blst inverts all of their multiples together.
static bool gather(Terms *terms, const Query *query, const blst_scalar *scalars, size_t point_bytes,
                   size_t (*scratch_bytes)(size_t)) {
    *terms = (Terms){.points = calloc(query->count + 1, sizeof *terms->points),
                     .scalars = calloc(query->count + 1, sizeof *terms->scalars)};
    if (!terms->points || !terms->scalars) return false;
    for (uint64_t index = 0, wire = 0; index < query->count; index++, wire++) {
        while (query->bitmap && !has_bit(query->bitmap, wire)) wire++;
        const byte *point = (const byte *)query->limbs + index * point_bytes;
        if (is_zero(point, point_bytes) || is_zero(&scalars[wire], sizeof *scalars)) continue;
        terms->points[terms->count] = point;
        terms->scalars[terms->count++] = scalars[wire].b;
    }
    return (terms->scratch = malloc(scratch_bytes(terms->count + 1))) != NULL;
}

static void release(Terms *terms) {
    free(terms->points);
    free(terms->scalars);
    free(terms->scratch);
}

bool add_sum_g1(blst_p1 *total, const Query *query, const blst_scalar *scalars) {
    Terms terms;
    bool done = gather(&terms, query, scalars, sizeof(blst_p1_affine), blst_p1s_mult_pippenger_scratch_sizeof);
    if (done && terms.count > 0) {
        blst_p1 sum;
        const blst_p1_affine *const *points = (const blst_p1_affine *const *)terms.points;
        blst_p1s_mult_pippenger(&sum, points, terms.count, terms.scalars, SCALAR_BITS, terms.scratch);
        blst_p1_add_or_double(total, total, &sum);
    }
    release(&terms);
    return done;
}

bool add_sum_g2(blst_p2 *total, const Query *query, const blst_scalar *scalars) {
    Terms terms;
    bool done = gather(&terms, query, scalars, sizeof(blst_p2_affine), blst_p2s_mult_pippenger_scratch_sizeof);
    if (done && terms.count > 0) {
        blst_p2 sum;
        const blst_p2_affine *const *points = (const blst_p2_affine *const *)terms.points;
        blst_p2s_mult_pippenger(&sum, points, terms.count, terms.scalars, SCALAR_BITS, terms.scratch);
        blst_p2_add_or_double(total, total, &sum);
    }
    release(&terms);
    return done;
}

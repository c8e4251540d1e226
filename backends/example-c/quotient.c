// The scalars of the H query, as the header defines them.

#include "prover.h"

#include <stdlib.h>

static blst_fr from_limbs(const uint64_t limbs[4]) {
    blst_fr value;
    blst_fr_from_uint64(&value, limbs);
    return value;
}

static blst_fr from_integer(uint64_t integer) {
    return from_limbs((uint64_t[4]){integer});
}

static blst_fr inverse(blst_fr value) {
    blst_fr_inverse(&value, &value);
    return value;
}

// `value` to the power 2^times.
static blst_fr squared(blst_fr value, uint32_t times) {
    while (times--) blst_fr_sqr(&value, &value);
    return value;
}

// Adds each row times the wires' values to `out`.
static void evaluate(const ProofrackKey *key, const ProofrackMatrix *matrix, const blst_scalar *values,
                     blst_fr *out) {
    for (uint64_t row = 0; row < key->rows; row++) {
        for (uint64_t term = matrix->row_offsets[row]; term < matrix->row_offsets[row + 1]; term++) {
            blst_fr value, coefficient = from_limbs(key->coefficients[matrix->coefficients[term]].limbs);
            blst_fr_from_scalar(&value, &values[matrix->wires[term]]);
            blst_fr_mul(&value, &value, &coefficient);
            blst_fr_add(&out[row], &out[row], &value);
        }
    }
}

static void reverse_bit_order(blst_fr *items, size_t n) {
    for (size_t index = 1, mirror = 0; index < n; index++) {
        // Adds 1 to `mirror`, carrying from the top bit down.
        size_t bit = n / 2;
        for (; mirror & bit; bit /= 2) mirror ^= bit;
        mirror |= bit;
        if (index < mirror) {
            blst_fr item = items[index];
            items[index] = items[mirror];
            items[mirror] = item;
        }
    }
}

// Turns the coefficients of p into p(root⁰), p(root¹), …, both in natural order.
static void transform(blst_fr *items, uint32_t log_n, blst_fr root) {
    size_t n = (size_t)1 << log_n;
    reverse_bit_order(items, n);
    for (uint32_t level = 0; level < log_n; level++) {
        size_t half = (size_t)1 << level;
        blst_fr step = squared(root, log_n - 1 - level), twiddle = from_integer(1), product;
        for (size_t offset = 0; offset < half; offset++) {
            for (size_t low = offset; low < n; low += 2 * half) {
                blst_fr_mul(&product, &items[low + half], &twiddle);
                blst_fr_sub(&items[low + half], &items[low], &product);
                blst_fr_add(&items[low], &items[low], &product);
            }
            blst_fr_mul(&twiddle, &twiddle, &step);
        }
    }
}

// Turns p(ω⁰), p(ω¹), … into the coefficients of factor·p(shift·x).
static void interpolate(const ProofrackKey *key, blst_fr *items, blst_fr factor, blst_fr shift) {
    size_t n = (size_t)1 << key->log_domain;
    blst_fr over_n = inverse(from_integer(n));
    transform(items, key->log_domain, inverse(from_limbs(key->root_of_unity.limbs)));
    blst_fr_mul(&factor, &factor, &over_n);
    for (size_t degree = 0; degree < n; degree++) {
        blst_fr_mul(&items[degree], &items[degree], &factor);
        blst_fr_mul(&factor, &factor, &shift);
    }
}

bool quotient(const ProofrackKey *key, const blst_scalar *values, blst_scalar *out) {
    size_t n = (size_t)1 << key->log_domain;
    blst_fr *a = calloc(3 * n, sizeof *a);
    if (!a) return false;
    blst_fr *b = a + n, *c = b + n, one = from_integer(1), shift = from_limbs(key->coset_shift.limbs);

    evaluate(key, &key->a, values, a);
    evaluate(key, &key->b, values, b);
    for (size_t i = 0; i < n; i++) blst_fr_mul(&c[i], &a[i], &b[i]);

    // On the domain a·b − c is 0, so it is worked out on the coset.
    for (blst_fr *items = a; items <= c; items += n) {
        interpolate(key, items, one, shift);
        transform(items, key->log_domain, from_limbs(key->root_of_unity.limbs));
    }
    for (size_t i = 0; i < n; i++) {
        blst_fr_mul(&a[i], &a[i], &b[i]);
        blst_fr_sub(&a[i], &a[i], &c[i]);
    }

    // All over the coset, xⁿ − 1 has one value.
    if (key->quotient_form == PROOFRACK_QUOTIENT_MONOMIAL) {
        blst_fr vanishing = squared(shift, key->log_domain);
        blst_fr_sub(&vanishing, &vanishing, &one);
        interpolate(key, a, inverse(vanishing), inverse(shift));
    }
    for (size_t i = 0; i < n; i++) blst_scalar_from_fr(&out[i], &a[i]);
    free(a);
    return true;
}

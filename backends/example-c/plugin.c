// The plugin's table, and Groth16 with r = s = 0.

#define _POSIX_C_SOURCE 200809L

#include "prover.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CONCURRENCY = 4 };

// The header leaves these two structs for the plugin to define.
struct ProofrackOpenBackend {
    // A proof runs on its caller's thread, so it takes one of the budget's.
    sem_t free_threads;
};

struct ProofrackLoadedKey {
    const ProofrackKey *key;
    Query h, l, a, b;
};

static ProofrackStatus out_of_memory(ProofrackMessage *message) {
    snprintf(message->text, sizeof message->text, "out of host memory");
    return PROOFRACK_STATUS_OUT_OF_MEMORY;
}

static void describe(ProofrackDescription *description) {
    description->name = "example-c";
    description->version = "1.0";
    description->capabilities = PROOFRACK_CAPABILITY_CANCELLATION | PROOFRACK_CAPABILITY_DEVICE_CHOICE |
                                PROOFRACK_CAPABILITY_THREAD_BUDGET;
    description->curves = PROOFRACK_CURVE_BLS12_381;
    description->quotient_forms = PROOFRACK_QUOTIENT_MONOMIAL | PROOFRACK_QUOTIENT_COSET_LAGRANGE;
    description->max_log_domain = 32;
    description->concurrency = CONCURRENCY;
}

static ProofrackStatus open_backend(const ProofrackHost *host, ProofrackOpenBackend **backend,
                                    ProofrackMessage *message) {
    if (host->option_count > 0) {
        snprintf(message->text, sizeof message->text, "unknown option `%s`", host->options[0].name);
        return PROOFRACK_STATUS_BAD_INPUT;
    }
    if (!(*backend = malloc(sizeof **backend))) return out_of_memory(message);
    sem_init(&(*backend)->free_threads, 0, host->threads < CONCURRENCY ? host->threads : CONCURRENCY);
    return PROOFRACK_STATUS_OK;
}

static void close_backend(ProofrackOpenBackend *backend) {
    sem_destroy(&backend->free_threads);
    free(backend);
}

static ProofrackStatus read_query(const ProofrackKey *key, ProofrackQueryId id, ProofrackWireSet wires,
                                  Query *query, ProofrackMessage *message) {
    size_t point_bytes = id == PROOFRACK_QUERY_B_G2 ? sizeof(blst_p2_affine) : sizeof(blst_p1_affine);
    // One more than is needed, because `calloc` may answer a request for nothing with null.
    *query = (Query){calloc(wires.count + 1, point_bytes), wires.count, wires.bitmap};
    if (!query->limbs) return out_of_memory(message);
    return key->read_points(key->context, id, 0, query->count, query->limbs, message);
}

static void drop_key(ProofrackOpenBackend *backend, ProofrackLoadedKey *loaded) {
    (void)backend;
    free(loaded->h.limbs);
    free(loaded->l.limbs);
    free(loaded->a.limbs);
    free(loaded->b.limbs);
    free(loaded);
}

static ProofrackStatus load_key(ProofrackOpenBackend *backend, const ProofrackKey *key,
                                const ProofrackCall *call, ProofrackLoadedKey **out,
                                ProofrackMessage *message) {
    (void)call;
    ProofrackLoadedKey *loaded = *out = calloc(1, sizeof *loaded);
    if (!loaded) return out_of_memory(message);
    loaded->key = key;
    uint64_t n = (uint64_t)1 << key->log_domain;
    ProofrackWireSet h = {NULL, key->quotient_form == PROOFRACK_QUOTIENT_MONOMIAL ? n - 1 : n};
    ProofrackStatus status = read_query(key, PROOFRACK_QUERY_H, h, &loaded->h, message);
    if (!status) status = read_query(key, PROOFRACK_QUERY_L, key->l_wires, &loaded->l, message);
    if (!status) status = read_query(key, PROOFRACK_QUERY_A, key->a_wires, &loaded->a, message);
    if (!status) status = read_query(key, PROOFRACK_QUERY_B_G2, key->b_wires, &loaded->b, message);
    if (status) drop_key(backend, loaded);
    return status;
}

// Writes every wire's value into zeroed memory.
static void expand(const ProofrackWitness *witness, blst_scalar *values) {
    const ProofrackScalar *next = witness->values;
    for (uint64_t wire = 0; wire < witness->wires; wire++) {
        if (has_bit(witness->wide, wire)) blst_scalar_from_uint64(&values[wire], (next++)->limbs);
        if (has_bit(witness->ones, wire)) values[wire].b[0] = 1;
    }
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// The phases of one call, which follow one another.
typedef struct {
    const ProofrackCall *call;
    ProofrackMessage *message;
    uint64_t start_ns;
    ProofrackStatus status;
} Phases;

// Reports the phase that has just run, and says whether to go on.
static bool ended(Phases *phases, const char *name, bool had_memory) {
    const ProofrackCall *call = phases->call;
    uint64_t end_ns = now_ns();
    call->span(call->context, name, PROOFRACK_LANE_CPU, phases->start_ns, end_ns);
    phases->start_ns = end_ns;
    if (call->should_stop(call->context)) phases->status = PROOFRACK_STATUS_CANCELLED;
    if (!had_memory) phases->status = out_of_memory(phases->message);
    return phases->status == PROOFRACK_STATUS_OK;
}

static ProofrackStatus prove(ProofrackOpenBackend *backend, ProofrackLoadedKey *loaded,
                             const ProofrackWitness *witness, const ProofrackCall *call,
                             const ProofrackProof *proof, ProofrackMessage *message) {
    while (sem_wait(&backend->free_threads) != 0 && errno == EINTR) {}
    const ProofrackKey *key = loaded->key;
    Phases phases = {call, message, now_ns(), PROOFRACK_STATUS_OK};
    blst_scalar *values = calloc(key->wires, sizeof *values);
    blst_scalar *h = calloc((size_t)1 << key->log_domain, sizeof *h);
    if (values) expand(witness, values);

    blst_p1 a, c;
    blst_p2 b;
    blst_p1_from_affine(&a, (const blst_p1_affine *)key->alpha_g1);
    blst_p2_from_affine(&b, (const blst_p2_affine *)key->beta_g2);
    memset(&c, 0, sizeof c);
    if (ended(&phases, "expand", values && h) &&
        ended(&phases, "quotient", quotient(key, values, h)) &&
        ended(&phases, "msm H", add_sum_g1(&c, &loaded->h, h)) &&
        ended(&phases, "msm L", add_sum_g1(&c, &loaded->l, values)) &&
        ended(&phases, "msm A", add_sum_g1(&a, &loaded->a, values)) &&
        ended(&phases, "msm B", add_sum_g2(&b, &loaded->b, values))) {
        blst_p1_to_affine((blst_p1_affine *)proof->a, &a);
        blst_p2_to_affine((blst_p2_affine *)proof->b, &b);
        blst_p1_to_affine((blst_p1_affine *)proof->c, &c);
    }
    free(values);
    free(h);
    sem_post(&backend->free_threads);
    return phases.status;
}

static const ProofrackExtension *extension(const char *name) {
    (void)name;
    return NULL;
}

const ProofrackPlugin *proofrack_plugin(uint32_t host_abi_version) {
    static const ProofrackPlugin table = {
        .abi_version = PROOFRACK_ABI_VERSION,
        .table_bytes = sizeof(ProofrackPlugin),
        .describe = describe,
        .open = open_backend,
        .close = close_backend,
        .load_key = load_key,
        .drop_key = drop_key,
        .prove = prove,
        .extension = extension,
    };
    (void)host_abi_version;
    return &table;
}

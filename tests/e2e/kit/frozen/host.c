// The smallest host of version 1, which offers no extension. Never edit this file or the header beside it.
//
// usage: host LIBRARY LIMBS...   The limbs, in hex, are those of a point in G1 and one in G2, on BLS12-381.
//
// It proves w·w for w = 5, with a key in which every point is one of those two, and prints the proof's limbs.
// On the domain {1, −1}, a = 3 + 2x and b = (5 + 5x)/2, so h = 5. A is 1 + 1 + 5 times the point, B is 1 + 5
// times, and C is 5 + 5 times.

#include "proofrack.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { G1_LIMBS = 12, G2_LIMBS = 24 };

static uint64_t points[G1_LIMBS + G2_LIMBS];

static ProofrackStatus read_points(const ProofrackHostContext *context, ProofrackQueryId query, uint64_t first,
                                   uint64_t count, uint64_t *out, ProofrackMessage *message) {
    size_t limbs = query == PROOFRACK_QUERY_B_G2 ? G2_LIMBS : G1_LIMBS;
    for (; count--; out += limbs) memcpy(out, limbs == G1_LIMBS ? points : points + G1_LIMBS, 8 * limbs);
    return PROOFRACK_STATUS_OK;
}

static void log_line(uint32_t level, const char *text) {}
static void span(const ProofrackHostContext *context, const char *name, uint32_t lane, uint64_t a, uint64_t b) {}
static uint32_t never(const ProofrackHostContext *context) { return 0; }
static const ProofrackExtension *no_host_table(const char *name) { return NULL; }
static const ProofrackExtension *no_table(const ProofrackHostContext *context, const char *name) { return NULL; }

int main(int argc, char **argv) {
    void *library = argc == 2 + G1_LIMBS + G2_LIMBS ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) return 2;
    for (int limb = 0; limb < G1_LIMBS + G2_LIMBS; limb++) points[limb] = strtoull(argv[2 + limb], NULL, 16);
    const ProofrackPlugin *plugin = ((ProofrackEntry)dlsym(library, "proofrack_plugin"))(PROOFRACK_ABI_VERSION);
    if (plugin->abi_version != PROOFRACK_ABI_VERSION || plugin->table_bytes != sizeof *plugin) return 3;

    const uint64_t wire_0 = 1, wire_1 = 2, both = 3;
    const ProofrackScalar one = {{1}}, five = {{5}};
    const ProofrackKey key = {
        .curve = PROOFRACK_CURVE_BLS12_381, .quotient_form = PROOFRACK_QUOTIENT_MONOMIAL,
        .log_domain = 1, .inputs = 1, .wires = 2, .rows = 2,
        .root_of_unity = {{0xffffffff00000000, 0x53bda402fffe5bfe, 0x3339d80809a1d805, 0x73eda753299d7d48}},
        .coset_shift = {{0x0001000000000000, 0xec03000276030000, 0x8d51ccce760304d0, 0}},
        .alpha_g1 = points, .beta_g1 = points, .delta_g1 = points,
        .beta_g2 = points + G1_LIMBS, .delta_g2 = points + G1_LIMBS,
        .coefficients = &one, .coefficient_count = 1,
        .a = {(uint64_t[]){0, 1, 2}, (uint32_t[]){1, 0}, (uint32_t[]){0, 0}},
        .b = {(uint64_t[]){0, 1, 1}, (uint32_t[]){1}, (uint32_t[]){0}},
        .l_wires = {&wire_1, 1}, .a_wires = {&both, 2}, .b_wires = {&wire_1, 1},
        .read_points = read_points, .extension = no_table,
    };
    const ProofrackHost host = {.threads = 1, .log = log_line, .extension = no_host_table};
    const ProofrackCall call = {.should_stop = never, .span = span, .extension = no_table};
    const ProofrackWitness witness = {.wires = 2, .ones = &wire_0, .wide = &wire_1, .values = &five, .value_count = 1};
    uint64_t limbs[2 * G1_LIMBS + G2_LIMBS];
    const ProofrackProof proof = {limbs, limbs + G1_LIMBS, limbs + G1_LIMBS + G2_LIMBS};

    ProofrackOpenBackend *backend;
    ProofrackLoadedKey *loaded;
    ProofrackMessage message = {{0}};
    if (plugin->open(&host, &backend, &message) || plugin->load_key(backend, &key, &call, &loaded, &message) ||
        plugin->prove(backend, loaded, &witness, &call, &proof, &message)) {
        fprintf(stderr, "%s\n", message.text);
        return 1;
    }
    plugin->drop_key(backend, loaded);
    plugin->close(backend);
    for (size_t limb = 0; limb < sizeof limbs / 8; limb++) printf("%" PRIx64 " ", limbs[limb]);
    return 0;
}

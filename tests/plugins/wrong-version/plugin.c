/* A plugin from the future. Its version comes from a library that it finds through $ORIGIN. */

#include <stdint.h>

uint32_t vendor_abi_version(void);

const void *proofrack_plugin(uint32_t host_abi_version) {
    static uint32_t table[1];
    (void)host_abi_version;
    table[0] = vendor_abi_version();
    return table;
}

/* The library that plugin.c depends on. */

#include <stdint.h>

uint32_t vendor_abi_version(void) { return 99; }

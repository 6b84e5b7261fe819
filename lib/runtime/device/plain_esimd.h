/* Lets a device with no vector back end run the esimd kernels that tirc wrote. */
#ifndef TIRC_RUNTIME_DEVICE_PLAIN_ESIMD_H
#define TIRC_RUNTIME_DEVICE_PLAIN_ESIMD_H

#include <stddef.h>

/* A copy of a SPIR-V module, for the caller to free, in which they are ordinary kernels with the
 * same instructions. Updates `size`. NULL if there is no memory. */
void *copy_with_plain_esimd(const void *module, size_t *size);

#endif

/* A C twin works on the host's own memory. */
#include "twin.h"

void *twin_memory(void *host, __attribute__((unused)) size_t bytes)
{
    return host;
}

void twin_send(__attribute__((unused)) void *memory, __attribute__((unused)) const void *host,
               __attribute__((unused)) size_t bytes)
{
}

void twin_fetch(__attribute__((unused)) void *memory, __attribute__((unused)) void *host,
                __attribute__((unused)) size_t bytes)
{
}

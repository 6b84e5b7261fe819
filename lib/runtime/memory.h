/* The memory behind `alloc`. */
#ifndef TIRC_RUNTIME_MEMORY_H
#define TIRC_RUNTIME_MEMORY_H

#include "tirc/runtime.h"

/* Counts the elements of the buffer `name`. Fails on a negative dimension or an overflow. */
int buffer_measure(const char *name, size_t element_bytes, const int64_t *dimensions, size_t rank,
                   int64_t *elements, TircError *error);

/* Memory for the buffer `name`, aligned to 64 bytes, and its number of elements. Gives NULL after
 * an error: a negative dimension, a size that overflows, or no memory. */
void *buffer_allocate(const char *name, size_t element_bytes, const int64_t *dimensions,
                      size_t rank, int64_t *elements, TircError *error);

/* Takes NULL too. */
void buffer_release(void *memory);

#endif

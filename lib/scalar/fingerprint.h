/* The PTX in a host module ends with a comment that holds a hash of the rest, by which a device
 * knows code that it has built without reading all of it in each call. */
#ifndef TIRC_SCALAR_FINGERPRINT_H
#define TIRC_SCALAR_FINGERPRINT_H

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#define FINGERPRINT_MARK "// tirc fingerprint "
#define FINGERPRINT_FORMAT FINGERPRINT_MARK "%016" PRIx64 "\n"

/* 64-bit FNV-1a. */
static inline uint64_t fingerprint_of(const char *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
    return hash;
}

/* Where that comment starts, or 0 if there is none. */
static inline size_t fingerprint_start(const char *bytes, size_t size)
{
    size_t mark = strlen(FINGERPRINT_MARK), line = mark + 2 * sizeof(uint64_t) + 1;
    bool has_one = size >= line && memcmp(bytes + size - line, FINGERPRINT_MARK, mark) == 0;
    return has_one ? size - line : 0;
}

#endif

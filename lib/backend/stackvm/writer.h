/* Builds the bytes of a .svm file. */
#ifndef TIRC_BACKEND_STACKVM_WRITER_H
#define TIRC_BACKEND_STACKVM_WRITER_H

#include "runtime/vm/format.h"
#include "support/map.h"

/* Start one as `SvmWriter writer = {.arena = arena}`. */
typedef struct SvmWriter {
    Arena *arena;
    VEC(const char *) strings;
    Map string_numbers;
    VEC(Signature) externs;
    VEC(SvmFunction) functions;
    DeviceCode device_code;
    const Source *included;
} SvmWriter;

/* The string's number in the file. */
uint64_t svm_intern(SvmWriter *writer, const char *string);

void svm_write(SvmWriter *writer, const char *source_name, uint32_t entry, Text *out);

#endif

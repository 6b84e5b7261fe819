/* SPIRV-Tools. It needs libstdc++, so it is a library of its own, opened only when needed, that
 * exports this table. */
#ifndef TIRC_BACKEND_SPIRV_PLUGIN_H
#define TIRC_BACKEND_SPIRV_PLUGIN_H

#include "scalar/spirv_header.h"
#include "support/text.h"

#include <stdint.h>

#define SPIRV_PLUGIN_FILE "libtirc-spirv.so"
#define SPIRV_PLUGIN_SYMBOL "tirc_spirv_plugin"

/* What a word of a module is. */
typedef enum WordRole {
    WORD_OTHER,
    WORD_RESULT, /* the id that its instruction defines */
    WORD_USE     /* any other id, the result's type included */
} WordRole;

/* Words are in the host's byte order. Each function gives NULL, or else what is wrong with the
 * module, in the arena. Call them under arena_protect. */
typedef struct SpirvPlugin {
    /* Puts a WordRole for each id in `roles`, which has a byte for each word. */
    const char *(*parse)(Arena *arena, const uint32_t *words, size_t count, uint8_t *roles);
    const char *(*validate)(Arena *arena, const uint32_t *words, size_t count);
    const char *(*disassemble)(const uint32_t *words, size_t count, Text *out);
} SpirvPlugin;

#endif

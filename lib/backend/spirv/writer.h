/* Puts together the words of a SPIR-V module, in any order. */
#ifndef TIRC_BACKEND_SPIRV_WRITER_H
#define TIRC_BACKEND_SPIRV_WRITER_H

#include "support/map.h"
#include "support/text.h"

#include <spirv/unified1/spirv.h>

typedef uint32_t Id;

typedef struct Operands {
    size_t count;
    const uint32_t *words;
} Operands;

#define OPERANDS(...) \
    ((Operands){sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), (uint32_t[]){__VA_ARGS__}})
#define NO_OPERANDS ((Operands){0})

/* In the module's order. */
typedef enum Part {
    PART_CAPABILITIES,
    PART_EXTENSIONS,
    PART_IMPORTS,
    PART_MEMORY_MODEL,
    PART_ENTRY_POINTS,
    PART_MODES,
    PART_NAMES,
    PART_DECORATIONS,
    PART_GLOBALS,      /* types, constants and variables */
    PART_DECLARATIONS, /* of imported functions */
    PART_FUNCTIONS,
    PART_BODY, /* of the function being written, whose variables must all come before it */
    PART_COUNT
} Part;

/* Start one as `SpirvWriter writer = {.arena = arena}`. */
typedef struct SpirvWriter {
    Arena *arena;
    Text parts[PART_COUNT];
    Map known; /* the instructions that must not be repeated */
    Id last_id;
    unsigned minor_version; /* that an instruction needs, if more than the usual */
} SpirvWriter;

static inline Id spv_new_id(SpirvWriter *writer)
{
    return ++writer->last_id;
}

Operands spv_join(SpirvWriter *writer, Operands first, Operands second);

/* `before`, and then the string. */
Operands spv_with_text(SpirvWriter *writer, Operands before, const char *text);

void spv_put(SpirvWriter *writer, Part part, SpvOp op, Operands operands);

/* For an instruction with a result, which these give. `type` is 0 if it has none. spv_unique gives
 * the earlier result of an equal instruction, if there was one. */
Id spv_define(SpirvWriter *writer, Part part, SpvOp op, Id type, Operands operands);
Id spv_unique(SpirvWriter *writer, Part part, SpvOp op, Id type, Operands operands);

/* Both may be repeated. */
void spv_need(SpirvWriter *writer, SpvCapability capability);
void spv_need_extension(SpirvWriter *writer, const char *name);

/* A device's compiler makes symbols of the names of functions and global variables, and a kernel's
 * overrides its entry point's. So a name that is very long is left out, rather than cut. */
void spv_name(SpirvWriter *writer, Id id, const char *name);

/* The operands are the target, the decoration, and its own. */
void spv_decorate(SpirvWriter *writer, Operands operands);

/* Moves PART_BODY to the end of PART_FUNCTIONS, and ends the function. */
void spv_end_function(SpirvWriter *writer);

void spv_finish(SpirvWriter *writer, Text *out);

#endif

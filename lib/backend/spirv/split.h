/* Sorts any SPIR-V module into an SPMD and an ESIMD half, in linear time. docs/splitting.md has the
 * rules. Call everything here under arena_protect. */
#ifndef TIRC_BACKEND_SPIRV_SPLIT_H
#define TIRC_BACKEND_SPIRV_SPLIT_H

#include "backend/spirv/plugin.h"
#include "support/diagnostics.h"

enum {
    MAX_SPIRV_BYTES = 1 << 30
};

/* Each is a bit, so that they make sets. */
typedef enum Half {
    HALF_SPMD = 1,
    HALF_ESIMD = 2,
    BOTH_HALVES = HALF_SPMD | HALF_ESIMD
} Half;

typedef VEC(uint32_t) SpirvWords;
typedef struct Split Split;

/* Whether the bytes start as SPIR-V does, in either byte order. */
bool spirv_recognizes(const void *bytes, size_t length);

/* Puts a module of `length` bytes in the host's byte order, in place. Gives false after a
 * diagnostic if it is no module, or stops within an instruction. */
bool spirv_prepare(uint32_t *words, size_t length, Diagnostics *diagnostics);

/* Reports what the plugin said of a module that it could not parse. */
void spirv_report_unreadable(const char *problem, Diagnostics *diagnostics);

/* Decides what goes where, or gives NULL after a diagnostic. What only stands in the way of
 * writing the halves is reported with the severity `obstacles`. The words must outlive the plan. */
Split *split_plan(const SpirvPlugin *plugin, const uint32_t *words, size_t count,
                  Severity obstacles, Diagnostics *diagnostics);

/* Whether the half defines any function. */
bool split_has(const Split *split, Half half);

/* "spmd", "esimd" or "both". */
const char *half_name(Half half);

/* Replaces what `out` holds, so that one buffer can serve each half in turn. */
void split_write(const Split *split, Half half, SpirvWords *out);

/* The manifest, a JSON object. `members` has more of them, each after a comma. */
void split_manifest(const Split *split, const char *members, Text *out);

#endif

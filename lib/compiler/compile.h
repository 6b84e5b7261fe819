/* Source text in, a module or an artifact out. Nothing here prints or exits. */
#ifndef TIRC_COMPILER_COMPILE_H
#define TIRC_COMPILER_COMPILE_H

#include "backend/spirv/split.h"
#include "compiler/installed.h"
#include "ir/device_module.h"
#include "transform/pipeline.h"

typedef enum Emit {
    EMIT_TIR,
    EMIT_SVM,
    EMIT_SVM_ASM,
    EMIT_LLVM,
    EMIT_ASM,
    EMIT_OBJ,
    EMIT_SPIRV,
    EMIT_SPIRV_ASM,
    EMIT_PTX,
    EMIT_MANIFEST,
    EMIT_SO, /* the artifact is the object to link */
    EMIT_HEADER,
    EMIT_NOTHING /* stop at the module */
} Emit;

static inline bool emit_is_for_device(Emit emit)
{
    return emit >= EMIT_SPIRV && emit <= EMIT_MANIFEST;
}

typedef struct Compilation {
    Source source;     /* the other files get chained to it */
    Sources schedules; /* files of scripts; a later script replaces an earlier one */
    const Pipeline *pipeline;
    bool skips_passes; /* leaves the module as it was written, which no back end takes */
    const char *entry; /* NULL for the last function */
    Emit emit;
    bool splits;                       /* the artifact is then the manifest of `split` */
    const struct TircOptions *options; /* needed only to emit native code */

    Diagnostics diagnostics;
    Text log; /* what --print-after and --time-passes ask for */
    Module *module;
    VEC(Function *) written; /* the source's functions, whatever the passes add or remove */
    DeviceModule *device;    /* NULL unless the pipeline has a device and lowers */
    const Target *gpu;       /* what that is for */
    Text device_code;        /* its SPIR-V or PTX; empty if it has no kernel */
    const Split *split;
    Text artifact;
} Compilation;

/* Fills the second half from the first. Returns false after an error in the diagnostics. */
bool compile(Arena *arena, Compilation *compilation);

/* After that: the script that each function was given, or that the optimizer wrote for it. */
void print_schedules(const Compilation *compilation, Text *out);

#endif

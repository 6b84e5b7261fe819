/* What lies behind the public TircCompilation, for the driver's options that need more of it. */
#ifndef TIRC_COMPILER_API_H
#define TIRC_COMPILER_API_H

#include "compiler/options.h"

/* The deepest programs fit the usual stack. Where there is less, tirc works on one of its own. */
enum {
    USUAL_STACK_BYTES = 8 << 20,
    OWN_STACK_BYTES = 32 << 20
};

struct TircCompilation {
    Arena own_arena;
    TircOptions options;
    Pipeline pipeline;
    Compilation job;
    TircDiagnostic *diagnostics; /* those of the job */
    Text report;

    const LlvmPlugin *plugin;
    Jit *jit;
};

#endif

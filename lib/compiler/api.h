/* What lies behind the public TircCompilation, for the driver's options that need more of it. */
#ifndef TIRC_COMPILER_API_H
#define TIRC_COMPILER_API_H

#include "compiler/options.h"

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

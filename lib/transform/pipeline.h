/* The pass manager: makes a list of passes from the user's options, and runs it. */
#ifndef TIRC_TRANSFORM_PIPELINE_H
#define TIRC_TRANSFORM_PIPELINE_H

#include "transform/pass.h"

/* Sees each pass start, and then the module that it leaves, if that is sound. Either function may
 * be NULL. */
typedef struct PassObserver {
    void (*before)(void *context, const Pass *pass);
    void (*after)(void *context, const Pass *pass, const Module *module, bool changed);
    void *context;
} PassObserver;

typedef struct PipelineOptions {
    const char *passes;      /* "a,b{option=1}", or NULL for the target's -O level */
    const char *disabled;    /* "a,b", or NULL */
    const char *print_after; /* "a,b", or NULL */
    bool print_after_all;
    bool time_passes;
    bool remarks;
    bool lower; /* end in low IR, by adding the checks and the lowering that are missing */
    bool runs;  /* the result will be run, lowered or not, so no check may be lost */
    PassObserver observer;
} PipelineOptions;

/* For compiling a file again: the same passes, with no remarks and no log. */
static inline PipelineOptions pipeline_options_quiet(const PipelineOptions *options)
{
    return (PipelineOptions){options->passes, options->disabled, .observer = options->observer};
}

typedef struct PipelineStep {
    const Pass *pass;
    int64_t options[MAX_PASS_OPTIONS];
    bool print;
} PipelineStep;

typedef VEC(PipelineStep) PipelineSteps;

typedef struct Pipeline {
    PipelineSteps steps;
    PipelineOptions options;
    const Target *target;
    /* NULL unless launches run on a device. Then `whole` comes first, on all of the module;
     * `device` lowers its kernels; and the steps above are for what is left to the host. */
    const struct Pipeline *whole, *device;
    const struct Pipeline *for_cpu_device; /* NULL, or for a second copy in the same .svm file */
} Pipeline;

/* Returns NULL, or what is wrong with the options: a usage error. */
const char *pipeline_build(Arena *arena, const PipelineOptions *options, const Target *target,
                           Pipeline *pipeline);

/* The same, for a `host` whose launches run on `gpu`. */
const char *pipeline_build_for_device(Arena *arena, const PipelineOptions *options,
                                      const Target *host, const Target *gpu, Pipeline *pipeline);

/* Runs the passes, and the verifier after each. Printed IR and times go to `log`. Returns false
 * after an error in `diagnostics`. Call it under arena_protect. */
bool pipeline_run(const Pipeline *pipeline, Module *module, Diagnostics *diagnostics, Text *log);

/* Every pass with its options, and the passes of each -O level. */
void pipeline_list_passes(Text *out);

#endif

/* The options that say how to compile, as the command line and the C API both spell them. */
#ifndef TIRC_COMPILER_OPTIONS_H
#define TIRC_COMPILER_OPTIONS_H

#include "compiler/compile.h"
#include "tirc/compiler.h"

struct TircOptions {
    Arena *arena;
    /* The driver's, which it built to check the options. With one, tirc_compile also works in the
     * arena above, and on the caller's own text. */
    const Pipeline *lent_pipeline;
    Emit emit;         /* EMIT_NOTHING if not given */
    const char *entry; /* NULL if not given, as are the other strings */
    Sources schedules;
    bool splits;

    PipelineOptions pipeline;
    DeviceKind device; /* where launches run */
    const char *triple, *cpu;
    VEC(const char *) other_cpus; /* those after the first of --mcpu=a,b,c */
    const Chip *chip;             /* if --mcpu names a GPU */
    unsigned optimization;
    unsigned vector_bits; /* 0 for the target's */
    FpMode fp;
    bool order_wins;
    bool unchecked;
    bool debug_lines;
    unsigned threads; /* what native code is to use by default; 0 for all CPUs */
};

TircOptions options_default(Arena *arena);

/* Each of these gives NULL, or what is wrong with the options: a usage error. */

/* Takes one word, such as "-O3", "--unchecked" or "--fp=strict", and keeps pointers into it. */
const char *options_add(TircOptions *options, const char *word);

/* Draws what follows from the options together, once all are given. */
const char *options_settle(TircOptions *options);

/* `kind` is the host's. */
const char *options_build_pipeline(const TircOptions *options, TargetKind kind, bool lower,
                                   Pipeline *pipeline);

/* The pipeline that `emit` needs. */
const char *options_pipeline_to_emit(const TircOptions *options, Pipeline *pipeline);

/* Finds `word` in a list that NULL ends. */
const char *option_choose(Arena *arena, const char *option, const char *word,
                          const char *const *choices, unsigned *position);
const char *option_number(Arena *arena, const char *option, const char *word, uint64_t least,
                          uint64_t most, uint64_t *number);

const char *emit_name(Emit emit);
const char *emit_extension(Emit emit);
const char *fp_mode_name(FpMode mode);

/* What the path's extension says, or else EMIT_TIR. `path` may be NULL. */
Emit emit_for_path(const char *path);

#endif

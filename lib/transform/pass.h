/* What a pass is, and the list of them. */
#ifndef TIRC_TRANSFORM_PASS_H
#define TIRC_TRANSFORM_PASS_H

#include "ir/target.h"
#include "ir/walk.h"

enum {
    MAX_PASS_OPTIONS = 6
};

/* An option is a number, or one of some words, whose position is then its value. */
typedef struct PassOption {
    const char *name;
    const char *summary;
    int64_t fallback;
    const char *words; /* "a|b|c", or NULL for a number */
    int64_t least, greatest;
    bool power_of_two;
} PassOption;

typedef struct PassRun {
    Module *ir;
    const Target *target;
    Diagnostics *diagnostics;
    bool remarks;
    const int64_t *options; /* in the order of Pass.options */
    struct Overview *overview;
} PassRun;

/* These survey the module once in a pass, when first asked, and know of no newer function. */
const Map *module_traits(const PassRun *run);                      /* see find_traits */
bool is_device_code(const PassRun *run, const Function *function); /* work-items may run it */

typedef struct Pass {
    const char *name;
    const char *summary;
    /* Returns the function's new body. Callees are run before their callers, recursion aside.
     * NULL if `finish` does all. */
    const Node *(*run)(const PassRun *run, const Function *function);
    void (*finish)(const PassRun *run); /* NULL, or what to do to the module after that */
    PassOption options[MAX_PASS_OPTIONS];
} Pass;

/* Where a loop's request was made: at a schedule's step, or at the loop. */
static inline Span request_span(const Node *loop)
{
    const Node *flag = loop_attribute(loop, "optional");
    return flag ? flag->span : loop->span;
}

/* Whether the loop promises that its iterations do not race, which a pass must keep true. */
static inline bool promises_no_races(const Node *loop)
{
    return loop_attribute(loop, "independent") || loop_attribute(loop, "threads");
}

/* Each is defined in the file of its name, or in the folder of its parts. */
// clang-format off
#define PASSES(X) \
    X(lower_blocks) \
    X(lower_views) \
    X(sequence) \
    X(schedule) \
    X(fuse_loops) \
    X(autoschedule) \
    X(offload) \
    X(fuse) \
    X(remap) \
    X(host_checks) \
    X(check_subscripts) \
    X(inline) \
    X(lower_launches) \
    X(prepare_kernels) \
    X(place_buffers) \
    X(lower_esimd) \
    X(lower_kernels) \
    X(simplify) \
    X(bounds) \
    X(cse) \
    X(hoist) \
    X(dce) \
    X(contract) \
    X(parallel) \
    X(vectorize) \
    X(unroll) \
    X(devectorize) \
    X(transpose_lanes) \
    X(flatten) \
    X(predicate) \
    X(widen_halves) \
    X(expand_math) \
    X(expand_division) \
    X(expand_atomics) \
    X(legalize)
// clang-format on

#define X(name) extern const Pass pass_##name;
PASSES(X)
#undef X

#endif

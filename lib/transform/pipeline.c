/* Chooses the passes to run. */
#include "transform/pipeline.h"

#include "transform/pass_list.h"

typedef struct OptimizationLevel {
    const char *optimize; /* on high IR */
    const char *polish;   /* on low IR, before a back end */
} OptimizationLevel;

/* Every level takes up the loops' requests. */
// clang-format off
static const OptimizationLevel levels[] = {
    {"sequence,check-subscripts,schedule,inline{limit=0},offload{auto=0},lower-launches,"
     "parallel,unroll{auto=0},vectorize{auto=0}",
     ""},
    {"sequence,check-subscripts,schedule,inline{limit=40},offload{auto=0},lower-launches,simplify,"
     "parallel,unroll{auto=0},bounds,vectorize{auto=0},simplify,dce",
     "simplify,cse,hoist,dce"},
    {"sequence,check-subscripts,schedule,fuse-loops,autoschedule,dce,"
     "inline,offload{auto=0},fuse{divide=no},remap,"
     "lower-launches,simplify,parallel,unroll,simplify,bounds,dce,vectorize,simplify,"
     "transpose-lanes,dce",
     "simplify,contract,cse,hoist,dce"},
    {"sequence,check-subscripts,schedule,fuse-loops,autoschedule,dce,"
     "inline{limit=4000},offload{auto=0},fuse{divide=no},remap,"
     "lower-launches,simplify,parallel,unroll,simplify,bounds,dce,vectorize,simplify,bounds,"
     "transpose-lanes,dce",
     "simplify,contract,cse,hoist,cse,dce"},
};
// clang-format on

static const char lowering[] = "lower-launches,sequence,predicate,legalize,expand-atomics,"
                               "widen-halves,expand-math,expand-division,sequence";

/* With a device, these run on the whole module, and then on its kernels once they are lowered. */
// clang-format off
static const OptimizationLevel device_levels[] = {
    {"sequence,check-subscripts,schedule,fuse-loops,"
     "inline{limit=0},parallel,unroll{auto=0},offload,"
     "host-checks,vectorize{auto=0}",
     ""},
    {"sequence,check-subscripts,schedule,fuse-loops,"
     "inline{limit=40},simplify,parallel,unroll{auto=0},offload,"
     "host-checks,simplify,bounds,vectorize{auto=0},simplify,dce",
     "simplify,cse,hoist,dce"},
    {"sequence,check-subscripts,schedule,fuse-loops,"
     "inline,simplify,parallel,unroll{auto=0},offload,simplify,"
     "fuse{divide=no},remap,host-checks,simplify,unroll,simplify,bounds,vectorize,simplify,dce",
     "simplify,contract,cse,hoist,dce"},
    {"sequence,check-subscripts,schedule,fuse-loops,"
     "inline{limit=4000},simplify,parallel,unroll{auto=0},offload,simplify,"
     "fuse{divide=no},remap,host-checks,simplify,unroll,simplify,bounds,vectorize,simplify,dce",
     "simplify,contract,cse,hoist,cse,dce"},
};
// clang-format on

/* What the whole module needs before its kernels can be taken from it. */
static const char separating[] =
    "check-subscripts,offload,remap,host-checks,prepare-kernels,place-buffers";

static const char device_lowering[] =
    "lower-kernels,sequence,predicate,legalize,expand-atomics,"
    "widen-halves,expand-math,lower-esimd,expand-division,sequence";

static bool has_pass(const PipelineSteps *steps, const Pass *pass)
{
    VEC_EACH(step, steps)
        if (step->pass == pass)
            return true;
    return false;
}

typedef struct Builder {
    Arena *arena;
    Pipeline *pipeline;
    PipelineSteps disabled;
    bool is_checked; /* by an earlier pipeline */
} Builder;

static const char *add_passes(Builder *builder, const char *list, bool required)
{
    PipelineSteps *steps = &builder->pipeline->steps;
    PipelineSteps listed = {0};
    const char *error = read_steps(builder->arena, list, &listed);
    VEC_EACH(step, &listed) {
        if (!required && has_pass(&builder->disabled, step->pass))
            continue;
        /* No other pass knows schedule blocks. */
        if (steps->count == 0 && step->pass != &pass_lower_blocks)
            VEC_PUSH(builder->arena, steps, (PipelineStep){.pass = &pass_lower_blocks});
        /* Nor views. */
        if (step->pass != &pass_lower_blocks && step->pass != &pass_lower_views &&
            !has_pass(steps, &pass_lower_views))
            VEC_PUSH(builder->arena, steps, (PipelineStep){.pass = &pass_lower_views});
        bool runs_once = step->pass == &pass_check_subscripts || step->pass == &pass_offload ||
                         step->pass == &pass_host_checks;
        if (required && runs_once && has_pass(steps, step->pass))
            continue;
        /* Once subscripts are flat, it is too late to check each against its dimension. */
        bool must_follow_checks = step->pass == &pass_flatten || step->pass == &pass_predicate;
        /* And once loops are tiled, a device's host can no longer test them. */
        must_follow_checks |=
            step->pass == &pass_offload && builder->pipeline->target->kind == TARGET_GPU;
        const PipelineOptions *options = &builder->pipeline->options;
        if (must_follow_checks && !builder->is_checked && (options->lower || options->runs) &&
            !has_pass(steps, &pass_check_subscripts))
            VEC_PUSH(builder->arena, steps, (PipelineStep){.pass = &pass_check_subscripts});
        VEC_PUSH(builder->arena, steps, *step);
    }
    return error;
}

/* The lists of one pipeline, in order. Only `required` cannot be disabled. */
typedef struct Recipe {
    const char *first, *required, *last;
    bool is_checked;
} Recipe;

static const char *build(Arena *arena, const PipelineOptions *options, const Target *target,
                         Recipe recipe, Pipeline *pipeline)
{
    *pipeline = (Pipeline){.options = *options, .target = target};
    Builder builder = {.arena = arena, .pipeline = pipeline, .is_checked = recipe.is_checked};
    PipelineSteps printed = {0};
    const char *error = read_steps(arena, options->disabled, &builder.disabled);
    if (!error)
        error = read_steps(arena, options->print_after, &printed);
    if (!error)
        error = add_passes(&builder, recipe.first, false);
    if (!error && options->lower)
        error = add_passes(&builder, recipe.required, true);
    if (!error && options->lower && !options->passes)
        error = add_passes(&builder, recipe.last, false);
    VEC_EACH(step, &pipeline->steps)
        step->print = options->print_after_all || has_pass(&printed, step->pass);
    return error;
}

const char *pipeline_build(Arena *arena, const PipelineOptions *options, const Target *target,
                           Pipeline *pipeline)
{
    const OptimizationLevel *level = &levels[target->optimization];
    Recipe recipe = {options->passes ? options->passes : level->optimize, lowering, level->polish,
                     false};
    return build(arena, options, target, recipe, pipeline);
}

const char *pipeline_build_for_device(Arena *arena, const PipelineOptions *options,
                                      const Target *host, const Target *gpu, Pipeline *pipeline)
{
    const OptimizationLevel *level = &device_levels[gpu->optimization];
    Pipeline *whole = ARENA_NEW(arena, Pipeline, 1);
    Recipe recipe = {options->passes ? options->passes : level->optimize, separating, NULL, false};
    const char *error = build(arena, options, gpu, recipe, whole);
    if (error)
        return error;
    whole->options.lower = false;

    /* The rest is made of lists that are known to be right. */
    Pipeline *device = ARENA_NEW(arena, Pipeline, 1);
    build(arena, options, gpu, (Recipe){NULL, device_lowering, level->polish, true}, device);
    PipelineOptions rest = *options;
    rest.passes = options->passes ? "" : NULL;
    pipeline_build(arena, &rest, host, pipeline);
    pipeline->whole = whole;
    pipeline->device = device;
    return NULL;
}

void pipeline_list_passes(Text *out)
{
    describe_passes(out);
    text_printf(out, "\nlowering, before any back end: %s\n", lowering);
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        text_printf(out, "-O%zu: %s%s%s\n", i, levels[i].optimize,
                    *levels[i].polish ? "\n     after lowering: " : "", levels[i].polish);
}

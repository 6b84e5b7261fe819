/* Chooses the steps that keep temporaries out of memory: inline, fuse, compute_at and shrink. */
#include "transform/fuse_loops/fuse_loops.h"

#include "ir/print.h"

#include <string.h>

/* What it is worth, for each f32, to be rid of a temporary. One that could be cut down to rows
 * stays in the cache. A whole one does not, and its pages are fresh in every call. */
enum {
    WORTH_OF_ROWS = 2,
    WORTH_OF_WHOLE = 16,
    CACHED_BYTES = 48 << 10,
    SHORTEST_ROW = 16,    /* that is worth a loop of its own */
    LARGEST_READER = 1500 /* nodes */
};

void remark(const Planner *planner, Span span, const char *format, ...)
{
    if (!planner->run->remarks)
        return;
    va_list arguments;
    va_start(arguments, format);
    vdiagnose(planner->run->diagnostics, SEVERITY_REMARK, span, format, arguments);
    va_end(arguments);
}

void remark_refusal(const Planner *planner, Span span, const char *what)
{
    const Diagnostics *refusals = planner->scheduler->diagnostics;
    const Diagnostic *end = refusals->list.items + refusals->list.count;
    const Diagnostic *refusal = end - 1;
    while (refusal->severity == SEVERITY_NOTE)
        refusal--;
    remark(planner, span, "did not %s%s", what, strchr(refusal->message, ':'));
    for (const Diagnostic *note = refusal + 1; note < end; note++)
        diagnose(planner->run->diagnostics, SEVERITY_NOTE, note->span, "%s", note->message);
}

/* What one walk learns of a temporary, which spares most steps that would be refused. */
typedef struct Usage {
    const Node *alloc;
    size_t stores;
    bool is_loaded;
    bool is_requested; /* it is stored in a loop that is to be vectorized or unrolled */
} Usage;

typedef struct Census {
    Arena *arena;
    Map usages;
    VEC(Usage *) stored; /* in the order of their first stores */
} Census;

static void take_census(Census *census, const Node *node, bool is_requested)
{
    if (node->op == OP_ALLOC)
        map_put(census->arena, &census->usages, node->var,
                arena_copy(census->arena, &(Usage){.alloc = node}, 1, sizeof(Usage)));
    is_requested |= node->op == OP_FOR && node->choice > LOOP_PARALLEL;
    EACH_OPERAND(operand, node)
        take_census(census, *operand, is_requested);
    Usage *usage = node_is_access(node) ? map_get(&census->usages, node->args[0]->var) : NULL;
    if (usage && node->op == OP_LOAD) {
        usage->is_loaded = true;
    } else if (usage) {
        usage->is_requested |= is_requested;
        if (usage->stores++ == 0)
            VEC_PUSH(census->arena, &census->stored, usage);
    }
}

static double typical_bytes(const Planner *planner, const Node *alloc)
{
    double bytes = kind_bytes(alloc->var->type.kind);
    EACH_OPERAND(extent, alloc)
        bytes *= typical_value(planner, *extent);
    return bytes;
}

static bool has_large_reader(const Node *node, const Var *buffer)
{
    if (node->size <= LARGEST_READER)
        return false;
    if (node->op == OP_FOR && !node_has(node->args[1], EFFECT_LOOPS))
        return node_uses(node, buffer);
    EACH_OPERAND(operand, node)
        if (has_large_reader(*operand, buffer))
            return true;
    return false;
}

/* Keeps the step if it adds no more than `worth` to the price. */
static bool take_if_it_pays(Planner *planner, const Primitive *primitive, const Var *buffer,
                            double worth)
{
    Scheduler *scheduler = planner->scheduler;
    Checkpoint before = scheduler_checkpoint(scheduler);
    if (take_step(scheduler, primitive, REQUEST({.var = buffer})) &&
        price_of(planner, scheduler->body) <= price_of(planner, before.body) + worth)
        return true;
    scheduler_restore(scheduler, before);
    return false;
}

static void try_inline(Planner *planner, Usage *usage, double worth)
{
    const Var *buffer = usage->alloc->var;
    if (usage->is_requested || !usage->is_loaded || map_get(&planner->placed, buffer) ||
        has_large_reader(planner->scheduler->body, buffer) ||
        !take_if_it_pays(planner, &primitive_inline, buffer,
                         worth * typical_bytes(planner, usage->alloc) / sizeof(float)))
        return;
    usage->alloc = NULL;
    remark(planner, buffer->span, "inlined '%s' where it is read", buffer->name);
}

static void try_shrink(Planner *planner, Usage *usage)
{
    Scheduler *scheduler = planner->scheduler;
    const Var *buffer = usage->alloc->var;
    Checkpoint before = scheduler_checkpoint(scheduler);
    if (!take_if_it_pays(planner, &primitive_shrink, buffer,
                         WORTH_OF_ROWS * typical_bytes(planner, usage->alloc) / sizeof(float)))
        return;
    const Node *alloc = site_of(scheduler, buffer).node;
    if (alloc && planner->run->target->kind == TARGET_GPU) {
        scheduler_restore(scheduler, before);
        return;
    }
    map_put(planner->ir->arena, &planner->placed, buffer, buffer);
    Text shape = {.arena = planner->ir->arena};
    for (size_t d = 0; alloc && planner->run->remarks && d < alloc->count; d++)
        text_printf(&shape, "%s%s%s", d ? ", " : "[", print_expression(shape.arena, alloc->args[d]),
                    d + 1 == alloc->count ? "]" : "");
    remark(planner, buffer->span, "shrank '%s' to %s", buffer->name,
           alloc ? text_string(&shape) : "a scalar");
}

/* Loops that run once, as over a dimension that a reduction keeps, only hide how nests line up. */
static bool drop_single_trips(void *context, const Node *node)
{
    Planner *planner = context;
    if (node->op == OP_FOR && node->choice == LOOP_PLAIN && runs_at_most(planner, node, 1))
        take_step(planner->scheduler, &primitive_unroll, REQUEST({.var = loop_var(node)}));
    return node_has(node, EFFECT_LOOPS);
}

/* A reshape reads through quotients and remainders, which no vector unit is quick at. */
static bool unflatten_loops(void *context, const Node *node)
{
    Planner *planner = context;
    const Node *length = node->op == OP_FOR ? find_row_length(planner->ir, node) : NULL;
    bool divides = length && typical_value(planner, length) >= SHORTEST_ROW;
    for (const Var *loop = divides ? loop_var(node) : NULL; loop;) {
        const Request *done =
            take_step(planner->scheduler, &primitive_unflatten, REQUEST({.var = loop}));
        loop = done ? done->results[0] : NULL;
    }
    return node_has(node, EFFECT_LOOPS);
}

static void plan_piece(Scheduler *scheduler, void *freedoms)
{
    const PassRun *run = scheduler->run;
    Planner planner = {run, run->ir, scheduler, .facts = facts_new(run->ir, scheduler->function),
                       .freedoms = freedoms};
    walk(scheduler->body, unflatten_loops, &planner);
    Census census = {.arena = run->ir->arena};
    take_census(&census, scheduler->body, false);
    size_t count = census.stored.count < MOST_STAGES ? census.stored.count : MOST_STAGES;
    Usage **usages = count ? census.stored.items + (census.stored.count - count) : NULL;
    if (count > 0) {
        walk(scheduler->body, drop_single_trips, &planner);
        price_of(&planner, scheduler->body);
    }
    /* Consumers come first, so that it is known how often a formula would be evaluated. */
    for (size_t i = count; i-- > 0;)
        try_inline(&planner, usages[i], WORTH_OF_ROWS);
    group_nests(&planner, scheduler->body);
    for (size_t i = 0; i < count; i++)
        if (usages[i]->alloc)
            try_shrink(&planner, usages[i]);
    for (size_t i = count; i-- > 0;) {
        const Node *alloc = usages[i]->alloc;
        if (alloc && typical_bytes(&planner, alloc) > CACHED_BYTES)
            try_inline(&planner, usages[i], WORTH_OF_WHOLE);
    }
}

static const Node *run_fuse_loops(const PassRun *run, const Function *function)
{
    if (!is_left_to_optimizer(run, function))
        return function->body;
    return schedule_in_pieces(scheduler_open(run, function),
                              &(Piecework){NESTS_TO_FUSE, MOST_STAGES, plan_piece, &(Map){0}});
}

const Pass pass_fuse_loops = {
    .name = "fuse-loops",
    .summary = "join producers to their consumers, and remove or shrink temporaries",
    .run = run_fuse_loops,
};

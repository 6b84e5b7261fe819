/* The optimizer: tiles and reorders each nest, then chooses loops for vector lanes and for threads.
 * It changes nothing but through schedule steps, so each choice is proved and can be printed. */
#include "transform/optimize/optimizer.h"

#include "analysis/reduction.h"
#include "transform/jumps.h"

typedef struct Optimizer {
    Scheduler *scheduler;
    Map done; /* loops */
    int nests_left;
} Optimizer;

static void remark(const Optimizer *optimizer, const Node *loop, const char *what)
{
    const PassRun *run = optimizer->scheduler->run;
    if (run->remarks)
        diagnose(run->diagnostics, SEVERITY_REMARK, loop->span, "%s the loop over '%s'", what,
                 loop_var(loop)->name);
}

/* Passes on the last refusal since there were `earlier` diagnostics, with its notes. */
static void explain_refusal(const Optimizer *optimizer, const Node *loop, size_t earlier)
{
    const PassRun *run = optimizer->scheduler->run;
    const Diagnostics *refusals = optimizer->scheduler->diagnostics;
    size_t first = refusals->list.count;
    for (size_t i = earlier; i < refusals->list.count; i++)
        first = refusals->list.items[i].severity == SEVERITY_ERROR ? i : first;
    for (size_t i = first; i < refusals->list.count && run->remarks; i++) {
        const Diagnostic *said = &refusals->list.items[i];
        if (i == first)
            diagnose(run->diagnostics, SEVERITY_REMARK, loop->span,
                     "left the loops around '%s' as they are: %s", loop_var(loop)->name,
                     said->message);
        else
            diagnose(run->diagnostics, SEVERITY_NOTE, said->span, "%s", said->message);
    }
}

static bool is_new_inner_loop(const void *done, const Node *node)
{
    return node->op == OP_FOR && !node_has(node->args[1], EFFECT_LOOPS) &&
           !map_get(done, loop_var(node));
}

static bool is_new_nest(const void *done, const Node *node)
{
    return node->op == OP_FOR && node_find(node->args[1], is_new_inner_loop, done);
}

static void restructure_nests(Optimizer *optimizer)
{
    static const struct {
        const Var *(*apply)(const Nest *nest);
        const char *remark;
    } strategies[] = {{tile_contraction, "tiled and packed the contraction around"},
                      {improve_locality, "made memory be walked in rows around"}};
    Scheduler *scheduler = optimizer->scheduler;
    Arena *arena = scheduler->ir->arena;
    for (int left = MOST_NESTS; left > 0; left--) {
        const Node *outer = node_find(scheduler->body, is_new_nest, &optimizer->done);
        if (!outer)
            return;
        const Node *loop = node_find(outer->args[1], is_new_inner_loop, &optimizer->done);
        map_put(arena, &optimizer->done, loop_var(loop), loop);
        Nest nest = nest_at(scheduler, loop_var(loop));
        nest.done = &optimizer->done;
        Checkpoint before = scheduler_checkpoint(scheduler);
        for (size_t i = 0; i < COUNT_OF(strategies); i++) {
            size_t refusals = scheduler->diagnostics->list.count;
            const Var *finished = strategies[i].apply(&nest);
            if (finished) {
                collect_declarations(arena, site_of(scheduler, finished).node, &optimizer->done);
                remark(optimizer, loop, strategies[i].remark);
                break;
            }
            explain_refusal(optimizer, loop, refusals);
            scheduler_restore(scheduler, before);
        }
    }
}

static bool is_planned(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && has_plan(node);
}

/* Whether the loop's own iterations cannot share a vector: each needs the one before. */
static bool is_sequential(Module *ir, const Node *loop)
{
    return loop->op == OP_WHILE || find_exit(loop->args[1]) ||
           find_carried(ir, loop, false).conflict.earlier;
}

static bool is_open_to_lanes(const void *ir, const Node *node)
{
    return node->op == OP_FOR && !is_sequential((Module *)ir, node);
}

static bool would_gather(const void *context, const Node *node)
{
    const Nest *nest = context;
    return node_is_access(node) && pace_of(nest, node, loop_var(nest->site.node)) > PACE_CONTIGUOUS;
}

/* A loop around sequential loops takes the lanes that those cannot use, unless they would then
 * gather what they now read in a row. */
static bool suits_outer_lanes(Scheduler *scheduler, const Node *loop)
{
    const Node *body = loop->args[1];
    if (!node_has(body, EFFECT_LOOPS) || node_has(body, EFFECT_OPAQUE) ||
        loop->choice != LOOP_PLAIN || node_find(loop, is_planned, NULL) ||
        node_find(body, is_open_to_lanes, scheduler->ir))
        return false;
    Nest nest = nest_at(scheduler, loop_var(loop));
    EACH_OPERAND(statement, body)
        if (node_has(*statement, EFFECT_LOOPS) && node_find(*statement, would_gather, &nest))
            return false;
    return true;
}

static bool choose_lanes(void *context, const Node *node)
{
    Optimizer *optimizer = context;
    Scheduler *scheduler = optimizer->scheduler;
    if (node->op == OP_FOR && optimizer->nests_left > 0 && suits_outer_lanes(scheduler, node)) {
        optimizer->nests_left--;
        if (take_step(scheduler, &primitive_vectorize, REQUEST({.var = loop_var(node)})))
            return false;
    }
    return node_has(node, EFFECT_LOOPS);
}

static void optimize_piece(Scheduler *scheduler, void *context)
{
    (void)context;
    Optimizer optimizer = {scheduler, {0}, MOST_NESTS};
    restructure_nests(&optimizer);
    walk(scheduler->body, choose_lanes, &optimizer);
    choose_threads(scheduler);
}

static const Node *run_autoschedule(const PassRun *run, const Function *function)
{
    if (!is_left_to_optimizer(run, function))
        return function->body;
    return schedule_in_pieces(scheduler_open(run, function),
                              &(Piecework){FEW_NESTS, .work = optimize_piece});
}

const Pass pass_autoschedule = {
    .name = "autoschedule",
    .summary = "tile, pack, reorder and thread the loops of functions that have no schedule",
    .run = run_autoschedule,
    .options = {{"threads", "whether to give loops to threads; default 1", 1, NULL, 0, 1, false}},
};

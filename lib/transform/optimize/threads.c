/* Chooses the loops that threads share. The pass `parallel` adds the test of their sizes. */
#include "transform/optimize/optimizer.h"

#include "analysis/trips.h"
#include "transform/work.h"

enum {
    ENOUGH_WORK = 2 * CHUNK_WORK,
    DEEPEST_OFFER = 16, /* loops; each proof copies the rest of the nest */
    GUESSED_TRIPS = 32  /* few, since a wrong guess the other way makes small calls slow */
};

static bool asks_for_threads(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && ((node->choice == LOOP_PARALLEL && !loop_is_optional(node)) ||
                                  loop_attribute(node, "threads") || loop_attribute(node, "bind"));
}

static bool has_unknown_count(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_WHILE || (node->op == OP_RANGE && !node_is_pure(node));
}

/* An upper bound on the nodes that are evaluated, up to ENOUGH_WORK. */
static int64_t most_work(const Facts *facts, const Node *node)
{
    if (!node_has(node, EFFECT_LOOPS | EFFECT_OPAQUE))
        return node->size < ENOUGH_WORK ? node->size : ENOUGH_WORK;
    int64_t trips = node->op == OP_FOR ? most_trips(facts, node->args[0])
                                       : node->op != OP_WHILE && !node_calls(node);
    int64_t work = 0;
    EACH_OPERAND(operand, node)
        work += most_work(facts, *operand);
    return trips == 0 || trips > ENOUGH_WORK / (work + 1) ? ENOUGH_WORK : trips * work;
}

bool is_in_loop(const Scheduler *scheduler, const Var *loop)
{
    Site site = site_of(scheduler, loop);
    VEC_EACH(outer, &site.around)
        if (node_is_loop(*outer))
            return true;
    return false;
}

bool offer_to_threads(Scheduler *scheduler, const Var *loop)
{
    const PassRun *run = scheduler->run;
    if (run->target->kind != TARGET_CPU || !run->options[OPTION_THREADS])
        return true;
    Site site = site_of(scheduler, loop);
    /* An innermost loop that another repeats is most likely short, and would pay for each test. */
    if (most_work(site.facts, site.node) < ENOUGH_WORK ||
        (!node_has(site.node->args[1], EFFECT_LOOPS) && is_in_loop(scheduler, loop)))
        return true;
    Request *request = REQUEST({.var = loop}, {.number = GUESSED_TRIPS});
    request->count -= !node_find(site.node->args[1], has_unknown_count, NULL);
    /* Atomics would give another result on each run, and an extern may not expect threads. */
    return most_trips(site.facts, site.node->args[0]) != 1 && !node_has(site.node, EFFECT_OPAQUE) &&
           !node_find(site.node, asks_for_threads, NULL) &&
           take_step(scheduler, &primitive_parallel, request);
}

typedef struct Chooser {
    Scheduler *scheduler;
    int nests_left;
    int depth;
} Chooser;

static bool visit(void *context, const Node *node)
{
    Chooser *chooser = context;
    if (node->op != OP_FOR)
        return node_has(node, EFFECT_LOOPS);
    if (node->choice != LOOP_PLAIN || has_plan(node) || chooser->depth == DEEPEST_OFFER ||
        chooser->nests_left-- <= 0 || offer_to_threads(chooser->scheduler, loop_var(node)))
        return false;
    chooser->depth++;
    walk(node->args[1], visit, chooser);
    chooser->depth--;
    return false;
}

void choose_threads(Scheduler *scheduler)
{
    walk(scheduler->body, visit, &(Chooser){scheduler, MOST_NESTS, 0});
}

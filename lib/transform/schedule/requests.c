/* The steps that mark a loop for a later pass. What can be proved now is, so that the error is at
 * the step; the pass proves it again, since later steps may change the loop. */
#include "transform/schedule/scheduler.h"

#include "analysis/reduction.h"
#include "analysis/trips.h"
#include "ir/arith.h"
#include "transform/accumulators.h"
#include "transform/jumps.h"

#include <string.h>

enum {
    MOST_UNROLLED_COPIES = 1024
};

static bool mark(Scheduler *scheduler, const Site *site, LoopKind kind, const char *key,
                 const Node *value)
{
    Module *ir = scheduler->ir;
    const Node *loop = site->node;
    if (kind != LOOP_PLAIN && loop->choice != LOOP_PLAIN && loop->choice != kind)
        return refuse_step(scheduler, "the loop over '%s' has another request; split it first",
                           loop_var(loop)->name);
    loop = kind == LOOP_PLAIN ? loop : ir_loop_as(ir, loop, kind);
    loop = key ? ir_loop_with(ir, loop, key, value) : loop;
    /* The flag has the step's position, for any later error. */
    ir->span = scheduler->step->span;
    if (kind != LOOP_PLAIN && site->node->choice != kind)
        loop = ir_loop_with(ir, loop, "optional", ir_bool(ir, scheduler->step->is_tried));
    replace_site(scheduler, site, loop);
    return true;
}

/* With `lanes` as find_dependence takes them. */
static bool require_independent(Scheduler *scheduler, const Site *site, unsigned lanes,
                                bool *is_outright)
{
    Module *ir = scheduler->ir;
    const Node *loop = site->node;
    const char *name = loop_var(loop)->name;
    const Node *exit = find_exit(loop->args[1]);
    const Node *unknown = lanes ? NULL : find_unknown_effect(ir->arena, loop->args[1]);
    if (exit || unknown)
        return refuse_step_for(scheduler, exit ? exit : unknown, "in the loop over '%s', %s", name,
                               exit ? "a jump stops the later iterations"
                                    : "something has effects whose order must be kept");
    NodeList settled = {0};
    loop = ir_with_arg(ir, loop, 0, range_settle(ir, &settled, loop->args[0]));
    facts_learn(site->facts, ir_block_of(ir, &settled));
    Promoted promoted = promote_accumulators(site->facts, ir_loop_with(ir, loop, "threads", NULL));
    loop = promoted.loop;
    Conflict conflict = find_carried(ir, loop, scheduler->run->target->fp == FP_STRICT).conflict;
    Dependence found = {conflict, NULL};
    if (!conflict.earlier)
        found = find_dependence(site->facts, loop, lanes, scheduler->script->is_given);
    if (is_outright)
        *is_outright = !found.guard && promoted.after.count == 0;
    return !found.conflict.earlier || refuse_conflict(scheduler, loop, &found.conflict);
}

/* A loop that runs once becomes its body at once, so that later steps do not meet it. */
static bool dissolve(Scheduler *scheduler, const Site *site)
{
    Module *ir = scheduler->ir;
    const Node *range = site->node->args[0];
    const Node *body = site->node->args[1];
    if (!node_is_pure(range) || node_has(body, EFFECT_BREAKS))
        return false;
    Map values = {0};
    map_put(ir->arena, &values, range->var, range->args[0]);
    replace_site(scheduler, site, ir_close_scope(ir, ir_replace(ir, body, &values)));
    return true;
}

static bool apply_unroll(Scheduler *scheduler, Request *request)
{
    Site site = site_of(scheduler, request->operands[0].var);
    const Node *range = site.node->args[0];
    bool is_whole = request->count == 1;
    int64_t copies = is_whole ? most_trips(site.facts, range) : request->operands[1].number;
    if (copies == 0)
        return refuse_step(scheduler,
                           "the count of '%s' has no constant bound; give a number of copies",
                           range->var->name);
    if (copies > MOST_UNROLLED_COPIES)
        return refuse_step(scheduler, "it would make more than %d copies", MOST_UNROLLED_COPIES);
    is_whole &= constant_trips(site.facts, range) > 0;
    if (!is_whole &&
        (find_jump(site.node->args[1], OP_BREAK) || range_check_step(scheduler->ir, range)))
        return refuse_step(scheduler,
                           "the loop over '%s' has a `break`, or a step that is not a constant",
                           range->var->name);
    if (is_whole && copies == 1 && dissolve(scheduler, &site))
        return true;
    return mark(scheduler, &site, LOOP_UNROLL, "by",
                is_whole ? NULL : ir_index(scheduler->ir, copies));
}

const Primitive primitive_unroll = {"unroll", "ln?", "unroll(loop, copies)", 0, apply_unroll};

static bool apply_vectorize(Scheduler *scheduler, Request *request)
{
    Site site = site_of(scheduler, request->operands[0].var);
    int64_t lanes = request->count > 1 ? request->operands[1].number : 0;
    if (lanes && !lanes_are_valid(lanes))
        return refuse_step(scheduler, "the lanes are a power of two up to %d", MAX_LANES);
    if (lanes == 1)
        return mark(scheduler, &site, LOOP_PLAIN, "serial", ir_bool(scheduler->ir, true));
    /* The vectorizer would drop the request, and the optimizer would not try another loop. */
    if (scheduler->step->is_tried && node_has_vectors(site.node))
        return refuse_step(scheduler, "it has vectors already");
    return require_independent(scheduler, &site, 2, NULL) &&
           mark(scheduler, &site, LOOP_VECTORIZE, lanes ? "lanes" : NULL,
                ir_index(scheduler->ir, lanes));
}

const Primitive primitive_vectorize = {"vectorize", "ln?", "vectorize(loop, lanes)", 0,
                                       apply_vectorize};

static bool apply_parallel(Scheduler *scheduler, Request *request)
{
    Site site = site_of(scheduler, request->operands[0].var);
    bool is_outright = false;
    if (!require_independent(scheduler, &site, 0, &is_outright))
        return false;
    if (request->count > 1)
        site.node = ir_loop_with(scheduler->ir, site.node, "guess",
                                 ir_index(scheduler->ir, request->operands[1].number));
    /* The optimizer goes on to tile and pack the loop's inside, where the proof would get much
     * longer, and might fail. Its printed script must fare the same. */
    bool is_kept = is_outright && scheduler->step->is_tried && site.node->choice == LOOP_PLAIN;
    return mark(scheduler, &site, LOOP_PARALLEL, is_kept ? "independent" : NULL,
                ir_bool(scheduler->ir, true));
}

const Primitive primitive_parallel = {"parallel", "ln?", "parallel(loop, guessed trips)", 0,
                                      apply_parallel};

static bool apply_stream(Scheduler *scheduler, Request *request)
{
    Site site = site_of(scheduler, request->operands[0].var);
    return mark(scheduler, &site, LOOP_PLAIN, "stream", ir_bool(scheduler->ir, true));
}

const Primitive primitive_stream = {"stream", "l", "stream(loop)", 0, apply_stream};

/* Every work-group is as large as the first, so the last tile's spare work-items do nothing. */
static const Node *with_whole_tiles(const Facts *facts, const Node *loop)
{
    Module *ir = facts->ir;
    const Node *range = loop->args[0];
    int64_t most = most_trips(facts, range);
    if (!most || constant_trips(facts, range) || !node_is_pure(range))
        return loop;
    const Node *inside = ir_binary(ir, OP_LT, ir_ref(ir, range->var), range->args[1]);
    const Node *end = index_add(ir, range->args[0], index_scale(ir, range->args[2], most));
    loop = ir_with_arg(ir, loop, 1, ir_block(ir, NODES(ir_if(ir, inside, loop->args[1], NULL))));
    return ir_with_arg(ir, loop, 0, ir_with_arg(ir, range, 1, end));
}

static bool apply_bind(Scheduler *scheduler, Request *request)
{
    static const char *const ids[] = {"global_id", "group_id", "local_id"};
    const char *wanted = request->operands[1].text;
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(ids) * MAX_GRID_RANK; i++)
        is_known |= strcmp(wanted, arena_printf(scheduler->ir->arena, "%s(%zu)",
                                                ids[i / MAX_GRID_RANK], i % MAX_GRID_RANK)) == 0;
    if (!is_known)
        return refuse_step(scheduler, "a loop is bound to \"global_id(d)\", \"group_id(d)\" or "
                                      "\"local_id(d)\", with d from 0 to 2");
    Site site = site_of(scheduler, request->operands[0].var);
    if (!require_independent(scheduler, &site, 0, NULL))
        return false;
    site.node = with_whole_tiles(site.facts, site.node);
    return mark(scheduler, &site, LOOP_PLAIN, "bind", ir_string(scheduler->ir, wanted));
}

const Primitive primitive_bind = {"bind", "ls", "bind(loop, \"group_id(0)\")", 0, apply_bind};

/* The steps that change how many loops there are, and keep the order of the iterations. */
#include "transform/schedule/scheduler.h"

#include "analysis/prove.h"
#include "ir/arith.h"
#include "transform/schedule/nest.h"

/* The inner loop keeps the body and its variable, so all that was known of that variable holds. */
static const Var *split_loop(Scheduler *scheduler, const Var *var, int64_t factor, size_t result,
                             const char *suffix)
{
    Module *ir = scheduler->ir;
    Site site = site_of(scheduler, var);
    const Node *loop = site.node;
    const Node *jump = find_jump(loop->args[1], OP_BREAK);
    if (jump) {
        refuse_step_for(scheduler, jump, "a `break` would leave only the inner loop");
        return NULL;
    }
    ir->span = loop->span;
    NodeList out = {0};
    const Node *range = range_settle(ir, &out, loop->args[0]);
    const Node *step = range->args[2];
    if (step->op != OP_CONST || step->value > INT32_MAX) {
        refuse_step_for(scheduler, loop->args[0], "the step of '%s' is not a small constant",
                        var->name);
        return NULL;
    }
    const char *name =
        result_name(scheduler, result, arena_printf(ir->arena, "%s_%s", var->name, suffix));
    const Var *outer = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE);
    const Node *first = ir_ref(ir, outer);
    const Node *stride = index_scale(ir, step, factor);
    Poly extent = facts_difference(site.facts, range->args[1], range->args[0]);
    const Node *length = prove_multiple(site.facts, &extent, (int64_t)stride->value)
                             ? stride
                             : ir_binary(ir, OP_MIN, stride, index_sub(ir, range->args[1], first));
    const Node *tile = ir_with_args(ir, range, NODES(first, index_add(ir, first, length), step));
    const Node *inner = ir_with_arg(ir, loop, 0, tile);
    const Node *tiles = ir_for(ir, ir_range(ir, outer, range->args[0], range->args[1], stride),
                               loop->choice == LOOP_PARALLEL ? without_request(ir, inner) : inner);
    if (loop->choice == LOOP_PARALLEL)
        tiles = ir_loop_as(ir, tiles, LOOP_PARALLEL);
    if (loop->choice == LOOP_PARALLEL && loop_is_optional(loop))
        tiles = ir_loop_with(ir, tiles, "optional", loop_attribute(loop, "optional"));
    ir_emit(ir, &out, tiles);
    replace_site(scheduler, &site, ir_block_of(ir, &out));
    return outer;
}

/* Gives the loop a new variable, if the step names a result for it. */
static const Var *name_inner(Scheduler *scheduler, const Var *var, size_t result)
{
    if (result >= scheduler->step->results.count)
        return var;
    Module *ir = scheduler->ir;
    Site site = site_of(scheduler, var);
    Var *named = (Var *)ir_var_like(ir, var);
    named->name = result_name(scheduler, result, NULL);
    replace_site(scheduler, &site, loop_with_var(ir, site.node, named));
    return named;
}

static bool apply_split(Scheduler *scheduler, Request *request)
{
    const Var *var = request->operands[0].var;
    request->results[0] = split_loop(scheduler, var, request->operands[1].number, 0, "block");
    return request->results[0] && name_inner(scheduler, var, 1);
}

const Primitive primitive_split = {"split", "ln", "outer, inner = split(loop, factor)", 2,
                                   apply_split};

static bool apply_tile(Scheduler *scheduler, Request *request)
{
    const Var *order[4];
    if (!require_named_once(scheduler, request))
        return false;
    for (size_t i = 0; i < 2; i++) {
        const Var *var = request->operands[i].var;
        order[i] = request->results[i] =
            split_loop(scheduler, var, request->operands[2 + i].number, i, "tile");
        if (!order[i])
            return false;
        order[2 + i] = name_inner(scheduler, var, 2 + i);
    }
    return reorder_loops(scheduler, COUNT_OF(order), order);
}

const Primitive primitive_tile = {"tile", "llnn", "io, jo, ii, ji = tile(i, j, factor, factor)", 4,
                                  apply_tile};

/* The two loops, of which the second is directly in the first, as one over `var`. */
static bool collapse_pair(Scheduler *scheduler, const Var *first, const Var *second, const Var *var)
{
    Module *ir = scheduler->ir;
    Nesting nesting;
    if (!isolate_pair(scheduler, first, second, &nesting))
        return false;
    const Node *outer = nesting.outer.node;
    const Node *ranges[] = {outer->args[0], nesting.inner->args[0]};
    if (!node_is_pure(ranges[0]) || !node_is_pure(ranges[1]))
        return refuse_step(scheduler, "the bounds of '%s' or '%s' read memory or may fail",
                           first->name, second->name);
    ir->span = outer->span;
    const Node *counts[2];
    for (size_t i = 0; i < 2; i++)
        counts[i] = bounded_count(nesting.outer.facts, ranges[i]);
    const Node *ids[2];
    index_delinearize(ir, 2, ir_ref(ir, var), counts, ids);
    NodeList body = {0};
    for (size_t i = 0; i < 2; i++)
        ir_emit(
            ir, &body,
            ir_let(ir, ranges[i]->var,
                   index_add(ir, ranges[i]->args[0], index_mul(ir, ids[i], ranges[i]->args[2]))));
    ir_emit(ir, &body, wrap_in_steps(ir, &nesting.between, nesting.inner->args[1]));
    const Node *range =
        ir_range(ir, var, ir_index(ir, 0), index_mul(ir, counts[0], counts[1]), NULL);
    const Node *loop = ir_for(ir, range, ir_block_of(ir, &body));
    loop = ir_loop_with(ir, loop, "block", loop_attribute(nesting.inner, "block"));
    replace_site(scheduler, &nesting.outer, ir_block(ir, NODES(nesting.before, loop)));
    return true;
}

static bool apply_collapse(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    if (!require_named_once(scheduler, request))
        return false;
    Text stem = {.arena = ir->arena};
    for (size_t i = 0; i < request->count; i++)
        text_printf(&stem, i ? "_%s" : "%s", request->operands[i].var->name);
    const char *name = result_name(scheduler, 0, text_string(&stem));
    const Var *joined = request->operands[0].var;
    for (size_t i = 1; i < request->count; i++) {
        const Var *var = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE);
        if (!collapse_pair(scheduler, joined, request->operands[i].var, var))
            return false;
        joined = var;
    }
    request->results[0] = joined;
    return true;
}

const Primitive primitive_collapse = {"collapse", "lll*", "loop = collapse(outer, inner, ...)", 1,
                                      apply_collapse};

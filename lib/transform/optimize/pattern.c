/* Reads access patterns, and words steps, for the rest of the optimizer. */
#include "transform/optimize/optimizer.h"

#include "transform/schedule/temporary.h"

enum {
    SHORT_STRIDE = 4,
    MOST_NAMES_FOLLOWED = MAX_NODE_DEPTH / 12 /* which bounds the recursion */
};

static bool add_access(void *context, const Node *node)
{
    Nest *nest = context;
    if (node_is_access(node))
        VEC_PUSH(nest->scheduler->ir->arena, &nest->accesses, node);
    if (node->op == OP_LET) {
        map_put(nest->scheduler->ir->arena, &nest->values, node->var, node->args[0]);
        facts_learn(nest->site.facts, node);
    }
    return true;
}

Nest nest_at(Scheduler *scheduler, const Var *innermost)
{
    Arena *arena = scheduler->ir->arena;
    Nest nest = {scheduler, site_of(scheduler, innermost), .loops = {0}};
    VEC_EACH(param, &scheduler->function->params)
        map_put(arena, &nest.shapes, (*param)->var, *param);
    for (size_t i = 0; i < nest.site.around.count; i++) {
        const Node *node = nest.site.around.items[i];
        if (node->op == OP_FOR)
            VEC_PUSH(arena, &nest.loops, node);
        for (size_t k = 0; node->op == OP_BLOCK && k < nest.site.positions.items[i]; k++)
            if (node->args[k]->op == OP_LET && nest.loops.count > 0)
                map_put(arena, &nest.values, node->args[k]->var, node->args[k]->args[0]);
    }
    VEC_PUSH(arena, &nest.loops, nest.site.node);
    walk(nest.site.node->args[1], add_access, &nest);
    return nest;
}

static bool depends(const Nest *nest, const Node *node, const Var *var, Map *seen)
{
    if (node->op == OP_VAR && node->var != var) {
        const Node *value = map_get(seen, node->var) ? NULL : map_get(&nest->values, node->var);
        map_put(nest->scheduler->ir->arena, seen, node->var, node);
        return value && (seen->count > MOST_NAMES_FOLLOWED || depends(nest, value, var, seen));
    }
    EACH_OPERAND(operand, node)
        if (depends(nest, *operand, var, seen))
            return true;
    return node->op == OP_VAR;
}

bool nest_depends(const Nest *nest, const Node *expression, const Var *var)
{
    return depends(nest, expression, var, &(Map){0});
}

typedef struct Mover {
    const Nest *nest;
    const Var *loop;
} Mover;

static bool moves_with(const void *context, const Node *atom)
{
    const Mover *mover = context;
    return nest_depends(mover->nest, atom, mover->loop);
}

static Pace pace_in_dimension(const Nest *nest, const Node *subscript, const Var *loop,
                              bool is_dense)
{
    if (!nest_depends(nest, subscript, loop))
        return PACE_STILL;
    Poly poly = facts_poly(nest->site.facts, subscript);
    Poly slope;
    Poly rest;
    poly_split(&poly, ir_ref(nest->scheduler->ir, loop), &slope, &rest);
    Mover mover = {nest, loop};
    if (!rest.valid || poly_find(&rest, moves_with, &mover) ||
        poly_find(&slope, moves_with, &mover))
        return PACE_IRREGULAR;
    int64_t stride;
    bool is_short = poly_is_constant(&slope, &stride) && stride >= -1 && stride <= SHORT_STRIDE;
    return is_dense && is_short ? PACE_CONTIGUOUS : PACE_STRIDED;
}

/* The dimension whose stride is 1. Where the strides are free, the last one most likely is. */
static unsigned dense_dimension(const Nest *nest, const Var *buffer)
{
    const Node *shape = map_get(&nest->shapes, buffer);
    for (unsigned d = 0; shape && declaration_has_strides(shape) && d < buffer->rank; d++)
        if (node_is(shape->args[buffer->rank + d], 1))
            return d;
    return buffer->rank - 1U;
}

Pace pace_of(const Nest *nest, const Node *access, const Var *loop)
{
    const Var *buffer = access->args[0]->var;
    unsigned dense = dense_dimension(nest, buffer);
    Pace pace = PACE_STILL;
    for (unsigned d = 0; d < buffer->rank; d++) {
        Pace own = pace_in_dimension(nest, access->args[1 + d], loop, d == dense);
        pace = own > pace ? own : pace;
    }
    return pace;
}

bool holds_only(const Node *outer, const Node *inner)
{
    const Node *body = outer->args[1];
    for (size_t i = 0; i + 1 < body->count; i++)
        if (body->args[i]->op != OP_LET || body->args[i]->var->role != ROLE_VALUE)
            return false;
    return body->count > 0 && node_last(body) == inner;
}

bool has_plan(const Node *loop)
{
    return loop->choice == LOOP_VECTORIZE || loop->choice == LOOP_UNROLL ||
           loop->count > 2U + (loop_attribute(loop, "block") != NULL);
}

const Var *step_split(Scheduler *scheduler, const Var *loop, int64_t factor)
{
    const Request *split =
        take_step(scheduler, &primitive_split, REQUEST({.var = loop}, {.number = factor}));
    return split ? split->results[0] : NULL;
}

const Request *step_on_loops(Scheduler *scheduler, const Primitive *primitive,
                             const LoopList *loops)
{
    Operand *operands = ARENA_NEW(scheduler->ir->arena, Operand, loops->count);
    for (size_t i = 0; i < loops->count; i++)
        operands[i].var = loops->items[i];
    return take_step(scheduler, primitive, &(Request){loops->count, operands, {0}});
}

const Node *step_exempt(const Nest *nest, Request *request)
{
    if (!take_step(nest->scheduler, &primitive_exempt, request))
        return NULL;
    const Node *copy = site_of(nest->scheduler, request->results[0]).node;
    collect_declarations(nest->scheduler->ir->arena, copy, nest->done);
    return copy;
}

const Var *loop_that_stores(const Scheduler *scheduler, const Var *buffer)
{
    Site site = site_where(scheduler, stores_to, buffer);
    for (size_t i = site.around.count; i-- > 0;)
        if (site.around.items[i]->op == OP_FOR)
            return loop_var(site.around.items[i]);
    return NULL;
}

void add_loop(const Scheduler *scheduler, LoopList *loops, const Var *loop)
{
    if (loop)
        VEC_PUSH(scheduler->ir->arena, loops, loop);
}
